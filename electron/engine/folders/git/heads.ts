import { scriptIn } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Copy } from '../copy.ts';
import { runProgram } from '../guest/program.ts';

/** The checkpoint number of a reset that has yet to be made in the sandbox. */
const OWED = -1;

/** The task's own HEAD at a checkpoint; null when it had made no commit and followed the host's. */
function headAt({ id, stores: { db } }: Copy, checkpoint: number): string | null {
  const sql = 'SELECT head FROM heads WHERE owner = ? AND checkpoint BETWEEN 0 AND ? ORDER BY checkpoint DESC LIMIT 1';
  return db.get<{ head: string | null }>(sql, id, checkpoint)?.head ?? null;
}

function owed({ id, stores: { db } }: Copy): { head: string | null } | undefined {
  return db.get('SELECT head FROM heads WHERE owner = ? AND checkpoint = ?', id, OWED);
}

/** Notes where HEAD is in the sandbox, as of the checkpoint that comes next. */
export function recordHead(copy: Copy, seen: string | null): void {
  const head = seen === copy.facts.git?.commit ? null : seen;
  if (!copy.facts.git || owed(copy) || head === headAt(copy, Number.MAX_SAFE_INTEGER)) return;
  const sql = 'INSERT OR REPLACE INTO heads SELECT ?, max(number) + 1, ? FROM checkpoints WHERE task = ?';
  copy.stores.db.run(sql, copy.id, head, copy.task);
}

/** Takes back the commits made since a checkpoint, as soon as the sandbox runs. Call it in a transaction. */
export function rewindHead(copy: Copy, checkpoint: number): void {
  const { db } = copy.stores;
  if (db.run('DELETE FROM heads WHERE owner = ? AND checkpoint > ?', copy.id, checkpoint) === 0) return;
  db.run('INSERT OR REPLACE INTO heads VALUES (?, ?, ?)', copy.id, OWED, headAt(copy, checkpoint));
}

/** For a copy that is made anew, without the old one's commits. */
export function forgetHeads(copy: Copy): void {
  copy.stores.db.run('DELETE FROM heads WHERE owner = ?', copy.id);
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

export function owesReset(copy: Copy): boolean {
  return owed(copy) !== undefined;
}
