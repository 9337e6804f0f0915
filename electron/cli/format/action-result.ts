import { plural } from '../../protocol/format.ts';
import type { Action } from '../../protocol/gate.ts';
import { formatHeadline, quoteLines } from './action.ts';

const HEAD_LINES = 4;
const TAIL_LINES = 8;
const MAX_LINE_LENGTH = 200;

// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour code starts with the escape character
const COLOUR_CODES = /\x1b\[[0-9;]*m/g;

/** What these print is of interest even when they succeed. */
const COMMAND_TOOLS = ['bash', 'job_output', 'job_stop'];

const BAD_ENDINGS: Partial<Record<Action['state'], string>> = {
  failed: 'Failed',
  stopped: 'Stopped',
  unknown: 'Outcome unknown',
  superseded: 'Not run',
};

/** Keeps the start and the end, where a command's exit status is. A progress bar is shown as it was last drawn. */
function quoteExcerpt(output: string): string[] {
  const lines = output.replace(COLOUR_CODES, '').trimEnd().split('\n');
  const quote = (line: string): string[] => {
    const drawn = line.split('\r').findLast(Boolean) ?? '';
    return quoteLines(drawn.length > MAX_LINE_LENGTH ? `${drawn.slice(0, MAX_LINE_LENGTH - 1)}…` : drawn);
  };
  const omitted = lines.length - HEAD_LINES - TAIL_LINES;
  if (omitted <= 1) return output.trim() ? lines.flatMap(quote) : [];
  return [
    ...lines.slice(0, HEAD_LINES).flatMap(quote),
    `    … ${plural(omitted, 'more line')}`,
    ...lines.slice(-TAIL_LINES).flatMap(quote),
  ];
}

/**
 * Returns the lines that say how a call ended, or none if there is nothing to add to its headline. The headline is
 * repeated for a failure, and if something else has been printed since, as when subagents work side by side.
 */
export function formatResult(action: Action, followsHeadline: boolean): string[] {
  const headline = formatHeadline(action);
  const ending = BAD_ENDINGS[action.state];
  if (ending) return [`x ${ending}: ${headline}`, ...quoteExcerpt(action.output)];
  if (action.state !== 'done' || !COMMAND_TOOLS.includes(action.tool)) return [];
  return [...(followsHeadline ? [] : [`< ${headline}`]), ...quoteExcerpt(action.output)];
}
