import { Failure } from '../../../protocol/failure.ts';
import type { Task } from '../task.ts';

function stillWorking(): Failure {
  return new Failure('usage', 'This task is still working. Stop it first, or let it finish.');
}

/** Throws unless the task is between turns. */
export function checkNotWorking(task: Pick<Task, 'isWorking'>): void {
  if (task.isWorking) throw stillWorking();
}

/** Throws while a call may be using the sandbox. A turn that only waits for an approval passes. */
export function checkNoCallRuns(task: Pick<Task, 'state' | 'egress'>): void {
  if (task.state === 'running' || task.egress.isAwaitingApproval) throw stillWorking();
}
