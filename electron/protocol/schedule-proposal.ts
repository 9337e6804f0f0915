import type { Action, Rule } from './gate.ts';
import type { Ceiling, ScheduleInput } from './schedules.ts';

export const SCHEDULE_TOOL = 'propose_schedule';

/**
 * These are the arguments of an action of the kind `schedule`, and they hold all that an approval saves. The model wrote
 * `name`, `prompt`, `cron` and `watch`. The rest is the task's own. All paths are real paths on the user's computer.
 */
export interface ScheduleProposal extends ScheduleInput {
  name: string;
  mode: NonNullable<ScheduleInput['mode']>;
  isolation: NonNullable<ScheduleInput['isolation']>;
  /** This is `cron` in plain words, or null without it. */
  when: string | null;
  ceiling: Ceiling;
  /** The conversations of the runs go to this address. It is null for a local model. */
  serverUrl: string | null;
  /** These are the task's own deny and ask rules. Its allow rules are not passed on. */
  rules: (Pick<Rule, 'kind' | 'pattern'> & { effect: 'deny' | 'ask' })[];
}

/** Call it only for an action of the kind `schedule`. */
export function getScheduleProposal(action: Pick<Action, 'arguments'>): ScheduleProposal {
  return action.arguments as unknown as ScheduleProposal;
}
