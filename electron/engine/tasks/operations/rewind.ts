import { Failure } from '../../../protocol/failure.ts';
import type { Result } from '../../../protocol/methods.ts';
import {
  addCheckpoint,
  checkpointsOf,
  currentCheckpoint,
  nextCheckpoint,
  type Route,
  routeTo,
  type StoredCheckpoint,
  setHolder,
} from '../../folders/checkpoints.ts';
import type { Copy } from '../../folders/copy.ts';
import { currentHead, dropRewoundHeads, hasCommittedSince, rewindHead } from '../../folders/git/heads.ts';
import { advanceCopy, hasChangedSince, type Moved, rewindCopy } from '../../folders/history.ts';
import { nameIn } from '../../folders/review.ts';
import type { Database } from '../../store/database.ts';
import { addHolder } from '../../store/tables/tasks.ts';
import { addToTrash, deleteTrashEntry } from '../../store/tables/trash.ts';

/** Applies stay in the chat, since the real folder stays as they left it. */
const CHAT_ROWS = { messages: 'TRUE', actions: "kind != 'apply'" };

export function routeOf(db: Database, task: string, number: number): Route {
  const route = routeTo(checkpointsOf(db, task), number);
  if (!route) throw new Failure('not_found', `There is no checkpoint ${number}. "guesthouse checkpoints" lists them.`);
  return route;
}

/** Hands the part of a chat that comes after a position to another row of `tasks`. */
function moveChat(db: Database, from: string, to: string, after: number): void {
  for (const [table, condition] of Object.entries(CHAT_ROWS))
    db.run(`UPDATE ${table} SET task = ? WHERE task = ? AND position > ? AND ${condition}`, to, from, after);
  const sql = `UPDATE handovers SET task = ?1 WHERE task = ?2 AND
    (message IN (SELECT id FROM messages WHERE task = ?1) OR action IN (SELECT id FROM actions WHERE task = ?1))`;
  db.run(sql, to, from);
}

/** Whether anything has happened since the last checkpoint that a rewind would take back. */
function hasWorkedSinceCheckpoint(db: Database, task: string, copies: readonly Copy[]): boolean {
  const { number, position } = routeOf(db, task, currentCheckpoint(db, task)).fork;
  const sql = `SELECT 1 FROM messages WHERE task = ?1 AND position > ?2 AND role NOT IN ('notice', 'error')
    UNION ALL SELECT 1 FROM actions WHERE task = ?1 AND position > ?2 AND ${CHAT_ROWS.actions}`;
  return (
    db.get(sql, task, position) !== undefined ||
    copies.some((copy) => hasChangedSince(copy, number) || hasCommittedSince(copy, number))
  );
}

function titleOf(back: readonly StoredCheckpoint[]): string {
  const [first, last] = [back[0], back.at(-1)] as [StoredCheckpoint, StoredCheckpoint];
  const numbers = first === last ? `Checkpoint ${first.number}` : `Checkpoints ${first.number} to ${last.number}`;
  return `${numbers}: ${first.title}`;
}

function goBack(db: Database, task: string, copies: readonly Copy[], { fork, back }: Route): [Copy, Moved][] {
  if (back.length === 0) return [];
  const entry = addToTrash(db, task, 'rewind', titleOf(back));
  const numbers = back.map(({ number }) => number);
  const moved = copies.map((copy): [Copy, Moved] => [copy, rewindCopy(copy, fork.number, numbers, entry)]);
  for (const [index, { number }] of [...back.entries()].reverse()) {
    const holder = addHolder(db, entry);
    moveChat(db, task, holder, (back[index - 1] ?? fork).position);
    setHolder(db, task, number, holder);
  }
  return moved;
}

function goForward(db: Database, task: string, copies: readonly Copy[], checkpoint: StoredCheckpoint): [Copy, Moved][] {
  const { number, holder, trash } = checkpoint;
  if (holder === null || trash === null) return [];
  const moved = copies.map((copy): [Copy, Moved] => [copy, advanceCopy(copy, number)]);
  moveChat(db, holder, task, -1);
  setHolder(db, task, number, null);
  db.run('DELETE FROM tasks WHERE id = ?', holder);
  if (db.get('SELECT 1 FROM tasks WHERE trash = ?', trash)) db.emit({ type: 'trash/updated' });
  else deleteTrashEntry(db, trash);
  return moved;
}

/** Takes a task's chat and its ledgers back or forward to a checkpoint. What they leave behind goes to the trash. */
export function moveToCheckpoint(
  db: Database,
  task: string,
  copies: readonly Copy[],
  number: number,
): Result<'checkpoint/rewind'> {
  return db.transaction(() => {
    if (hasWorkedSinceCheckpoint(db, task, copies)) addCheckpoint(db, task, 'Before the rewind');
    const from = currentCheckpoint(db, task);
    const route = routeOf(db, task, number);
    const heads = new Map(copies.map((copy) => [copy, currentHead(copy)]));
    const moves = [
      ...goBack(db, task, copies, route),
      ...route.forward.flatMap((each) => goForward(db, task, copies, each)),
    ];
    for (const [copy, was] of heads) rewindHead(copy, was);
    const restored = moves.flatMap(([copy, moved]) => moved.restored.map((path) => nameIn(copies, copy, path)));
    const held = moves.flatMap(([copy, moved]) =>
      moved.held.map(({ path, reason }) => ({ path: nameIn(copies, copy, path), reason })),
    );
    return {
      restored: [...new Set(restored)],
      held: [...new Map(held.map((each) => [each.path, each])).values()],
      from,
    };
  });
}

/** The last of the checkpoints that an entry of the trash holds. */
export function lastCheckpointIn(db: Database, task: string, entry: string): number {
  return checkpointsOf(db, task).findLast(({ trash }) => trash === entry)?.number ?? -1;
}

/** Deletes a rewind for good, and the rewound checkpoints that could only be reached through it. */
export function deleteRewind(db: Database, task: string, entry: string): void {
  db.transaction(() => {
    const next = nextCheckpoint(db, task);
    deleteTrashEntry(db, entry);
    const rest = checkpointsOf(db, task);
    for (const { number, holder, trash } of rest.filter((each) => !routeTo(rest, each.number))) {
      db.run('DELETE FROM trashed_paths WHERE trash = ? AND checkpoint = ?', trash, number);
      db.run('DELETE FROM tasks WHERE id = ?', holder);
      if (trash && !db.get('SELECT 1 FROM tasks WHERE trash = ?', trash)) deleteTrashEntry(db, trash);
    }
    dropRewoundHeads(db, task, next);
    db.emit({ type: 'changes/updated', task });
  });
}
