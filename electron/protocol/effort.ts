import * as z from 'zod';

/** How much a model reasons before it answers. `auto` leaves that to the model, but never leaves its reasoning off. */
export const Effort = z.enum(['auto', 'none', 'low', 'medium', 'high', 'xhigh', 'max']);
export type Effort = z.infer<typeof Effort>;

/** With `default`, a task follows the setting for all tasks, and that setting goes back to `auto`. */
export const EffortChoice = z.enum([...Effort.options, 'default']);
export type EffortChoice = z.infer<typeof EffortChoice>;

export interface EffortInForce {
  level: Effort;
  /** The level is that of all tasks, and changes with it. */
  isDefault: boolean;
}

export const EFFORT_LABELS: Record<Effort, string> = {
  auto: 'Automatic',
  none: 'Off',
  low: 'Low',
  medium: 'Medium',
  high: 'High',
  xhigh: 'Extra high',
  max: 'Maximum',
};
