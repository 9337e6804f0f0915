import type { Effect, RuleKind, RuleScope } from '../../electron/protocol/gate.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { formatFolderNames, formatTaskTitle } from '../ui/format.ts';

export const EFFECT_LABELS: Record<Effect, string> = { allow: 'Allow', ask: 'Ask', deny: 'Deny' };
export const EFFECT_TONES: Record<Effect, string> = { allow: 'good', ask: 'warn', deny: 'bad' };
export const RULE_KIND_LABELS: Record<RuleKind, string> = {
  command: 'Command',
  path: 'Path',
  tool: 'Tool',
  host: 'Host',
};
export const SCOPE_LABELS: Record<RuleScope, string> = {
  task: 'This task',
  schedule: 'This schedule',
  project: 'This project',
  everywhere: 'Everywhere',
};

export const SCOPE_DESCRIPTIONS: Record<RuleScope, string> = {
  task: 'For this task only',
  schedule: 'For every run of this schedule',
  project: 'For every task on the same folders',
  everywhere: 'For every task on any folder',
};

/** Converts tasks to the options of a select field. */
export function taskOptions(tasks: Task[]): Record<string, string> {
  return Object.fromEntries(tasks.map((task) => [task.id, `${formatTaskTitle(task)} (${formatFolderNames(task)})`]));
}

export function projectOptions(tasks: Task[]): Record<string, string> {
  return Object.fromEntries(tasks.map((task) => [task.project, `Project: ${formatFolderNames(task)}`]));
}
