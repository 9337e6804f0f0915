import { scriptIn } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Database } from '../../store/database.ts';
import { nextCheckpoint } from '../checkpoints.ts';
import type { Copy } from '../copy.ts';
import { runProgram } from '../guest/program.ts';

/** The checkpoint number of a reset that has yet to be made in the sandbox. */
const OWED = -1;

/** The task's own HEAD at a checkpoint of its line; null when it had made no commit and followed the host's. */
function headAt({ id, task, stores: { db } }: Copy, checkpoint: number): string | null {
  const sql = `SELECT head FROM heads WHERE owner = ? AND checkpoint BETWEEN 0 AND ?
    AND checkpoint NOT IN (SELECT number FROM checkpoints WHERE task = ? AND holder NOTNULL) ORDER BY checkpoint DESC LIMIT 1`;
  return db.get<{ head: string | null }>(sql, id, checkpoint, task)?.head ?? null;
}

/** The task's own HEAD now. */
export function currentHead(copy: Copy): string | null {
  return headAt(copy, Number.MAX_SAFE_INTEGER);
}

export function hasCommittedSince(copy: Copy, checkpoint: number): boolean {
  return currentHead(copy) !== headAt(copy, checkpoint);
}

function owed({ id, stores: { db } }: Copy): { head: string | null } | undefined {
  return db.get('SELECT head FROM heads WHERE owner = ? AND checkpoint = ?', id, OWED);
}

/** Notes where HEAD is in the sandbox, as of the checkpoint that comes next. */
export function recordHead(copy: Copy, seen: string | null): void {
  const head = seen === copy.facts.git?.commit ? null : seen;
  if (!copy.facts.git || owed(copy) || head === currentHead(copy)) return;
  const sql = 'INSERT OR REPLACE INTO heads SELECT ?, max(number) + 1, ? FROM checkpoints WHERE task = ?';
  copy.stores.db.run(sql, copy.id, head, copy.task);
}

/** After a rewind: moves HEAD from where it `was` to the new end of the line, as soon as the sandbox runs. Call it in a transaction. */
export function rewindHead(copy: Copy, was: string | null): void {
  const { db } = copy.stores;
  forgetStrayHeads(db, copy.task);
  if (was !== currentHead(copy)) copy.ledger.revision++;
  if (was !== currentHead(copy) || owed(copy))
    db.run('INSERT OR REPLACE INTO heads VALUES (?, ?, ?)', copy.id, OWED, currentHead(copy));
}

/** Drops the heads of checkpoints that do not exist, up to the one that comes next if `next` is kept. */
function forgetStrayHeads(db: Database, task: string, next = OWED): void {
  const sql = `DELETE FROM heads WHERE owner IN (SELECT id FROM copies WHERE task = ?1) AND checkpoint NOT IN (${OWED}, ?2)
    AND checkpoint NOT IN (SELECT number FROM checkpoints WHERE task = ?1)`;
  db.run(sql, task, next);
}

/** For a task that has lost rewound checkpoints, and whose next checkpoint would have had the number `next`. */
export function dropRewoundHeads(db: Database, task: string, next: number): void {
  forgetStrayHeads(db, task, next);
  // A commit made since the last checkpoint is noted under the number that comes next, which may now be a lower one.
  const sql =
    'UPDATE heads SET checkpoint = ? WHERE checkpoint = ? AND owner IN (SELECT id FROM copies WHERE task = ?)';
  db.run(sql, nextCheckpoint(db, task), next, task);
}

/** For a copy that is made anew. It gets the commits that were collected, with HEAD where it is meant to be. */
export function forgetUncollectedHeads({ id, stores: { db } }: Copy): void {
  db.run('DELETE FROM heads WHERE owner = ? AND checkpoint = ?', id, OWED);
  const sql = `UPDATE heads SET head = NULL
    WHERE owner = ?1 AND head NOT IN (SELECT id FROM commits WHERE owner = ?1 AND repository = '')`;
  db.run(sql, id);
}

export async function resetOwedHead(copy: Copy, sandbox: Sandbox, signal: AbortSignal): Promise<void> {
  const reset = owed(copy);
  if (!reset) return;
  await runProgram(sandbox, ['sh', scriptIn(sandbox, 'reset'), reset.head ?? copy.facts.git?.commit ?? ''], {
    cwd: copy.guestPath,
    limit: 1024 * 1024,
    failure: ['git_failed', `The commits in the copy of ${copy.folder.name} could not be rewound`],
    signal,
  });
  copy.stores.db.run('DELETE FROM heads WHERE owner = ? AND checkpoint = ?', copy.id, OWED);
}
