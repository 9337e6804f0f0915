import { Failure } from '../../../protocol/failure.ts';
import type { Result } from '../../../protocol/methods.ts';
import { canRetry } from '../../../protocol/task.ts';
import { Chat } from '../../agent/history/chat.ts';
import { reassignTaskFiles } from '../../agent/tools/task-files.ts';
import type { Copy } from '../../folders/copy.ts';
import { currentHead, dropRewoundHeads, hasCommittedSince, rewindHead } from '../../folders/git/work/heads.ts';
import {
  addCheckpoint,
  type CheckpointRoute,
  currentCheckpoint,
  findCheckpointRoute,
  findCurrentFailure,
  listCheckpoints,
  nextCheckpoint,
  type StoredCheckpoint,
  saveCurrentFailure,
  setCheckpointHolder,
} from '../../folders/history/checkpoints.ts';
import { advanceCopy, hasChangedSince, type RestoreResult, rewindCopy } from '../../folders/history/history.ts';
import { deleteSavedStates } from '../../folders/history/saved-states.ts';
import { ActionReader, reassignActions } from '../../gate/actions.ts';
import type { Database } from '../../store/database.ts';
import { addHolder, deleteTaskRow, getTask, hasTasksInTrashEntry } from '../../store/tables/tasks.ts';
import { addToTrash, deleteTrashEntry } from '../../store/tables/trash.ts';
import { nameRestored } from '../changes/listing.ts';

// The part of a rewind that happens in the database. Each rewound checkpoint's part of the chat goes to a holder in the
// trash, so that the rewind can itself be taken back.

export function findRoute(db: Database, task: string, number: number): CheckpointRoute {
  const route = findCheckpointRoute(listCheckpoints(db, task), number);
  if (!route) throw new Failure('not_found', `There is no checkpoint ${number}. "guesthouse checkpoints" lists them.`);
  return route;
}

/** Moves the part of a chat that comes after a position from a task to a holder, or back. */
function moveChat(db: Database, from: string, to: string, after: number): void {
  new Chat(db).reassign(from, to, after);
  reassignActions(db, from, to, after);
  reassignTaskFiles(db, from, to);
}

/** Whether anything has happened since the last checkpoint that a rewind would take back. */
function hasWorkedSinceCheckpoint(db: Database, task: string, copies: readonly Copy[]): boolean {
  const { number, position } = findRoute(db, task, currentCheckpoint(db, task)).fork;
  return (
    new Chat(db).lastPosition(task, ['user', 'assistant', 'reasoning', 'summary']) > position ||
    new ActionReader(db).lastPosition(task) > position ||
    copies.some((copy) => hasChangedSince(copy, number) || hasCommittedSince(copy, number))
  );
}

function describeRewound(back: readonly StoredCheckpoint[]): string {
  const [first, last] = [back[0], back.at(-1)] as [StoredCheckpoint, StoredCheckpoint];
  const numbers = first === last ? `Checkpoint ${first.number}` : `Checkpoints ${first.number} to ${last.number}`;
  return `${numbers}: ${first.title}`;
}

function goBack(
  db: Database,
  task: string,
  copies: readonly Copy[],
  { fork, back }: CheckpointRoute,
): [Copy, RestoreResult][] {
  if (back.length === 0) return [];
  const entry = addToTrash(db, task, 'rewind', describeRewound(back));
  const numbers = back.map(({ number }) => number);
  const moved = copies.map((copy): [Copy, RestoreResult] => [copy, rewindCopy(copy, fork.number, numbers, entry)]);
  for (const [index, { number }] of [...back.entries()].reverse()) {
    const holder = addHolder(db, entry);
    moveChat(db, task, holder, (back[index - 1] ?? fork).position);
    setCheckpointHolder(db, task, number, holder);
  }
  return moved;
}

function goForward(
  db: Database,
  task: string,
  copies: readonly Copy[],
  checkpoint: StoredCheckpoint,
): [Copy, RestoreResult][] {
  const { number, holder, trash } = checkpoint;
  if (holder === null || trash === null) return [];
  const moved = copies.map((copy): [Copy, RestoreResult] => [copy, advanceCopy(copy, number)]);
  moveChat(db, holder, task, -1);
  setCheckpointHolder(db, task, number, null);
  deleteTaskRow(db, holder);
  if (hasTasksInTrashEntry(db, trash)) db.emit({ type: 'trash/updated' });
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
    if (hasWorkedSinceCheckpoint(db, task, copies)) {
      const failure = canRetry(getTask(db, task)) && findCurrentFailure(db, task);
      addCheckpoint(db, task, 'Before the rewind');
      if (failure) saveCurrentFailure(db, task, failure);
    }
    const from = currentCheckpoint(db, task);
    const route = findRoute(db, task, number);
    const heads = new Map(copies.map((copy) => [copy, currentHead(copy)]));
    const { restored, held } = nameRestored(copies, () => [
      ...goBack(db, task, copies, route),
      ...route.forward.flatMap((each) => goForward(db, task, copies, each)),
    ]);
    for (const [copy, was] of heads) rewindHead(copy, was);
    return {
      restored,
      held: [...new Map(held.map((each) => [each.path, each])).values()],
      from,
    };
  });
}

/** The last of the checkpoints that an entry of the trash holds. */
export function findLastCheckpointIn(db: Database, task: string, entry: string): number {
  return listCheckpoints(db, task).findLast(({ trash }) => trash === entry)?.number ?? -1;
}

/** Deletes a rewind for good, and the rewound checkpoints that could only be reached through it. */
export function deleteRewind(db: Database, task: string, entry: string): void {
  db.transaction(() => {
    const next = nextCheckpoint(db, task);
    deleteTrashEntry(db, entry);
    const rest = listCheckpoints(db, task);
    for (const { number, holder, trash } of rest.filter((each) => !findCheckpointRoute(rest, each.number))) {
      if (holder === null || trash === null) continue;
      deleteSavedStates(db, trash, number);
      deleteTaskRow(db, holder);
      if (!hasTasksInTrashEntry(db, trash)) deleteTrashEntry(db, trash);
    }
    dropRewoundHeads(db, task, next);
    db.emit({ type: 'changes/updated', task });
  });
}
