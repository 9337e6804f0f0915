import type { TaskRegistry } from '../tasks/registry/registry.ts';
import type { Caller, Services } from '../tasks/services.ts';
import type { Arrivals } from './arrivals/arrivals.ts';

export interface ScheduleServices extends Services {
  tasks: TaskRegistry;
  arrivals: Arrivals;
}

/** A run has no client, and so no variables. */
export const SCHEDULER: Caller = { client: 'schedule', variables: {} };
