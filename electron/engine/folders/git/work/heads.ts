import { getGuestScriptPath } from '../../../sandbox/layout.ts';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import type { Database } from '../../../store/database.ts';
import type { Copy } from '../../copy.ts';
import { runGuestProgram } from '../../guest/program.ts';
import { nextCheckpoint } from '../../history/checkpoints.ts';

/** The pseudo checkpoint number under which a reset is stored until it has been made in the sandbox. */
const PENDING_RESET = -1;

/**
 * The task's own HEAD at a checkpoint of the active line. It is null when the task had no commit and followed the
 * host's HEAD.
 */
function headAt({ id, task, stores: { db } }: Copy, checkpoint: number): string | null {
  const sql = `SELECT head FROM heads WHERE owner = ? AND checkpoint BETWEEN 0 AND ?
    AND checkpoint NOT IN (SELECT number FROM checkpoints WHERE task = ? AND holder NOTNULL) ORDER BY checkpoint DESC LIMIT 1`;
  return db.value(sql, id, checkpoint, task) ?? null;
}

export function currentHead(copy: Copy): string | null {
  return headAt(copy, Number.MAX_SAFE_INTEGER);
}

export function hasCommittedSince(copy: Copy, checkpoint: number): boolean {
  return currentHead(copy) !== headAt(copy, checkpoint);
}

function findPendingReset({ id, stores: { db } }: Copy): { head: string | null } | undefined {
  return db.get('SELECT head FROM heads WHERE owner = ? AND checkpoint = ?', id, PENDING_RESET);
}

/** Records where HEAD is in the sandbox, under the number of the next checkpoint. */
export function recordHead(copy: Copy, seen: string | null): void {
  const head = seen === copy.facts.git?.commit ? null : seen;
  if (!copy.facts.git || findPendingReset(copy) || head === currentHead(copy)) return;
  const sql = 'INSERT OR REPLACE INTO heads SELECT ?, max(number) + 1, ? FROM checkpoints WHERE task = ?';
  copy.stores.db.run(sql, copy.id, head, copy.task);
}

/**
 * After a rewind, schedules a reset of HEAD from where it `was` to the new end of the active line. The reset is made as
 * soon as the sandbox runs. Call it in a transaction.
 */
export function rewindHead(copy: Copy, was: string | null): void {
  const { db } = copy.stores;
  forgetStrayHeads(db, copy.task);
  if (was !== currentHead(copy)) copy.ledger.revision++;
  if (was !== currentHead(copy) || findPendingReset(copy))
    db.run('INSERT OR REPLACE INTO heads VALUES (?, ?, ?)', copy.id, PENDING_RESET, currentHead(copy));
}

/** Deletes the heads of checkpoints that do not exist, except the head that is recorded under `next`. */
function forgetStrayHeads(db: Database, task: string, next = PENDING_RESET): void {
  const sql = `DELETE FROM heads WHERE owner IN (SELECT id FROM copies WHERE task = ?1) AND checkpoint NOT IN (${PENDING_RESET}, ?2)
    AND checkpoint NOT IN (SELECT number FROM checkpoints WHERE task = ?1)`;
  db.run(sql, task, next);
}

/**
 * Call this after a task has lost rewound checkpoints. `next` is the number that its next checkpoint would have had.
 */
export function dropRewoundHeads(db: Database, task: string, next: number): void {
  forgetStrayHeads(db, task, next);
  // A commit made since the last checkpoint is recorded under the next checkpoint's number, which may now be lower.
  const sql =
    'UPDATE heads SET checkpoint = ? WHERE checkpoint = ? AND owner IN (SELECT id FROM copies WHERE task = ?)';
  db.run(sql, nextCheckpoint(db, task), next, task);
}

/** Call this when a copy is recreated. It gets only the collected commits, with HEAD in place, so it needs no reset. */
export function forgetUncollectedHeads({ id, stores: { db } }: Copy): void {
  db.run('DELETE FROM heads WHERE owner = ? AND checkpoint = ?', id, PENDING_RESET);
  const sql = `UPDATE heads SET head = NULL
    WHERE owner = ?1 AND head NOT IN (SELECT id FROM commits WHERE owner = ?1 AND repository = '')`;
  db.run(sql, id);
}

export async function runPendingReset(copy: Copy, sandbox: Sandbox, signal: AbortSignal): Promise<void> {
  const reset = findPendingReset(copy);
  if (!reset) return;
  await runGuestProgram(
    sandbox,
    ['sh', getGuestScriptPath(sandbox, 'reset'), reset.head ?? copy.facts.git?.commit ?? ''],
    {
      cwd: copy.guestPath,
      limit: 1024 * 1024,
      failure: ['git_failed', `The commits in the copy of ${copy.folder.name} could not be rewound`],
      signal,
    },
  );
  copy.stores.db.run('DELETE FROM heads WHERE owner = ? AND checkpoint = ?', copy.id, PENDING_RESET);
}
