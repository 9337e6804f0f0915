import { KEPT_UNCHANGED_RUNS, KEPT_UNSEEN_RUNS } from '../../protocol/schedules.ts';
import { MAIN_AGENT } from '../../protocol/task.ts';
import { listRuns, listUnchangedTasks, setRunUnchanged } from '../store/tables/schedule-runs.ts';
import { updateTask } from '../store/tables/tasks.ts';
import { listUnseenEndings } from '../store/tables/turn-endings.ts';
import { listLosses } from '../tasks/operations/losses.ts';
import { findUnsavedWork } from '../tasks/operations/unsaved-work.ts';
import type { Task } from '../tasks/task.ts';
import { findRunTask, type ScheduleServices } from './services.ts';

const ENDED = 'The run had ended.';
const SANDBOX_DELETED =
  'The sandbox of this run was deleted, with any programs that were installed in it. A message starts a new one.';

/** The user makes a run their own by writing in it. */
export function isTakenUp({ chat }: ScheduleServices, task: Pick<Task, 'id'>): boolean {
  return chat.listPrompts(task.id, MAIN_AGENT, Number.MAX_SAFE_INTEGER).length > 1;
}

/** Whether the task is the user's now, or has something for them to decide or continue. */
function needsUser(services: ScheduleServices, task: Task): boolean {
  const isOpen = task.isWorking || task.state === 'paused' || services.gate.actions.listOpen(task.id).length > 0;
  return isOpen || isTakenUp(services, task);
}

/** A failed run keeps its sandbox for Retry. */
function hasSpareSandbox(services: ScheduleServices, task: Task): boolean {
  return task.disk.exists && task.state === 'idle' && !needsUser(services, task);
}

/** Call it inside `Machine.whileOff`. */
async function deleteSandboxIfEmpty(services: ScheduleServices, task: Task): Promise<void> {
  const isEmpty = listLosses('removeTask', await findUnsavedWork(task)).length === 0;
  if (!isEmpty || !hasSpareSandbox(services, task)) return;
  await task.disk.discard();
  services.chat.tellAgent(task.id, MAIN_AGENT, SANDBOX_DELETED);
}

/** Whether the task has applied nothing, offered no file, and holds no work in its copies. */
async function hasChangedNothing(services: ScheduleServices, task: Task): Promise<boolean> {
  if (needsUser(services, task) || task.files.list().length > 0) return false;
  if (task.applier.history().length > 0 || task.branches.listDelivered().length > 0) return false;
  return listLosses('removeFolder', await findUnsavedWork(task)).length === 0;
}

/**
 * Stops the sandbox of a run that has ended. It is deleted if the run has left nothing in it, and a run that changed
 * nothing is archived.
 */
export async function tidyRun(services: ScheduleServices, task: Task): Promise<void> {
  const { db } = services;
  if (isTakenUp(services, task)) return;
  await task.machine.whileOff('stop', ENDED, async () => {
    const isUnchanged = await hasChangedNothing(services, task);
    await deleteSandboxIfEmpty(services, task);
    if (!isUnchanged || needsUser(services, task)) return;
    db.transaction(() => {
      updateTask(db, task.id, { archived: true });
      setRunUnchanged(db, task.id, true);
    });
    task.publish();
  });
}

/** Deletes the sandboxes that earlier runs kept for a review which has been finished since. */
export async function deleteReviewedSandboxes(services: ScheduleServices, schedule: string): Promise<void> {
  for (const run of listRuns(services.db, schedule)) {
    const task = findRunTask(services, run);
    if (task?.machine.status.state === 'off' && run.outcome !== null && hasSpareSandbox(services, task))
      await task.machine.whileOff('stop', ENDED, () => deleteSandboxIfEmpty(services, task));
  }
}

/** Each is looked at only once, so a run that the user restores from the trash stays. */
export async function trashOldRuns(services: ScheduleServices, schedule: string): Promise<void> {
  const { db, tasks } = services;
  const unseen = new Set(listUnseenEndings(db).map(({ task }) => task));
  for (const [age, id] of listUnchangedTasks(db, schedule).entries()) {
    if (age < (unseen.has(id) ? KEPT_UNSEEN_RUNS : KEPT_UNCHANGED_RUNS)) continue;
    const task = tasks.get(id);
    if (task.machine.status.state === 'off' && (await hasChangedNothing(services, task))) await tasks.remove(id, true);
    setRunUnchanged(db, id, false);
  }
}
