import { formatChangeLine, getApplyChanges } from '../changes.ts';
import { expandEdits } from '../edit-arguments.ts';
import type { Action } from '../gate.ts';
import { parsePlan, STEP_MARKS } from '../plans-and-questions.ts';

/** Anything that is nested deeper is written as JSON, since its indentation would be longer than its text. */
const MAX_DEPTH = 8;

/** Writes a value after its label. The items of a list and the fields of an object each get an indented line. */
function formatValue(label: string, value: unknown, depth: number): string[] {
  const start = '  '.repeat(depth) + label;
  if (typeof value === 'string') return [`${start} ${value}`];
  if (typeof value !== 'object' || value === null || depth === MAX_DEPTH) return [`${start} ${JSON.stringify(value)}`];
  const parts = Object.entries(value).flatMap(([name, part]) =>
    formatValue(Array.isArray(value) ? '-' : `${name}:`, part, depth + 1),
  );
  return parts.length > 0 ? [start, ...parts] : [`${start} (empty)`];
}

/** Writes an action's arguments as plain text for people to read. */
export function formatActionArguments(action: Pick<Action, 'kind' | 'tool' | 'arguments'>): string {
  if (action.kind === 'apply') return getApplyChanges(action).map(formatChangeLine).join('\n');
  const steps = parsePlan(action)?.map(({ status, text }) => `${STEP_MARKS[status]} ${text}`);
  const lines =
    steps ?? Object.entries(expandEdits(action)).flatMap(([name, value]) => formatValue(`${name}:`, value, 0));
  return lines.join('\n');
}
