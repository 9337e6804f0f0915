import { TRASH_DAYS } from '../../../protocol/trash.ts';
import { isRunningDelegation } from '../../agent/loop/pause.ts';
import { deleteTaskRow, findTask, getTask, updateTask } from '../../store/tables/tasks.ts';
import { addToTrash } from '../../store/tables/trash.ts';
import { markEndingSeen } from '../../store/tables/turn-endings.ts';
import { deleteDirectory } from '../machine/directory.ts';
import type { Services } from '../services.ts';
import type { Task } from '../task.ts';
import { checkNothingIsLost, findUnsavedWork } from './unsaved-work.ts';

type RemovalServices = Pick<Services, 'db' | 'gate' | 'servers' | 'agent' | 'folders' | 'containers'>;

const REMOVED = 'The task was removed.';

/** Ends all that the task does, and runs `hide` in the transaction that takes it out of sight. */
async function closeTask({ db, gate }: RemovalServices, task: Task, collect: boolean, hide: () => void): Promise<void> {
  const { id, workspace } = task;
  await task.externalCalls.close('the task was removed');
  await task.turns.stop();
  await task.turns.leaveForNextEngine();
  await task.machine.retire(REMOVED, { collect });
  await workspace.withLock(async () => {
    if (!findTask(db, id)) return;
    // An apply that was cut off may have left temporary files in the real folder.
    await workspace.recoverWrites().catch(() => {});
    db.transaction(() => {
      // Paused subagents stay, so that a paused task can still be continued once it has been restored.
      for (const action of gate.actions.listOpen(id))
        if (!isRunningDelegation(action)) gate.abandon(action, 'cancelled', REMOVED);
      hide();
      task.markRemoved();
      db.emit({ type: 'task/removed', task: id });
      db.emit({ type: 'rules/updated' });
    });
  });
}

/** Moves a task to the trash. Without `yes`, it refuses if the task has work that exists nowhere else. */
export async function removeTask(services: RemovalServices, task: Task, yes: boolean): Promise<void> {
  const { db, gate, servers } = services;
  const { id } = task;
  await servers.closeIdleSessions(id);
  if (!task.isWorking) await services.agent.release(id);
  const title = getTask(db, id).title || 'Untitled task';
  if (!yes) {
    await task.reviewer.refresh();
    const heading = `The task "${title}" has work that is nowhere else. The trash keeps it for ${TRASH_DAYS} days at most`;
    checkNothingIsLost('removeTask', await findUnsavedWork(task), heading);
  }
  await closeTask(services, task, true, () => {
    // Nobody could see or revoke its permissions while it is in the trash.
    gate.revokeTaskPermissions(id, REMOVED);
    // If it is restored, its last turn is no news.
    markEndingSeen(db, id);
    updateTask(db, id, { trash: addToTrash(db, id, 'task', title) });
  });
}

/**
 * Deletes a task that never was the user's, without the trash: a draft, a set-up script's, or a schedule's run that could
 * not be sent its request. What the user deletes for good goes through `Trash.empty`.
 */
export async function deleteUnseenTask(services: RemovalServices, task: Task): Promise<void> {
  const { db, servers, folders, containers } = services;
  await servers.closeIdleSessions(task.id);
  await closeTask(services, task, false, () => deleteTaskRow(db, task.id));
  await deleteDirectory(task.disk.directory);
  folders.cleanSoon();
  containers.cleanUpSoon();
}
