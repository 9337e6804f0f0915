import type { TaskRegistry } from '../tasks/registry/registry.ts';
import type { Caller, Services } from '../tasks/services.ts';

export interface ScheduleServices extends Services {
  tasks: TaskRegistry;
}

/** A run has no client, and so no variables. */
export const SCHEDULER: Caller = { client: 'schedule', variables: {} };
