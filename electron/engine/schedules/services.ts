import type { RunRecord } from '../store/tables/schedule-runs.ts';
import { findTask } from '../store/tables/tasks.ts';
import type { TaskRegistry } from '../tasks/registry/registry.ts';
import type { Caller, Services } from '../tasks/services.ts';
import type { Task } from '../tasks/task.ts';
import type { Arrivals } from './arrivals/arrivals.ts';

export interface ScheduleServices extends Services {
  tasks: TaskRegistry;
  arrivals: Arrivals;
}

/** A run has no client, and so no variables. */
export const SCHEDULER: Caller = { client: 'schedule', variables: {} };

/** Returns null for a run that made no task, or whose task has been removed. */
export function findRunTask({ db, tasks }: ScheduleServices, { task }: Pick<RunRecord, 'task'>): Task | null {
  return task !== null && findTask(db, task) ? tasks.get(task) : null;
}
