import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { formatTable } from '../steps/table.ts';
import type { JobResult } from './run-job.ts';

const COUNTS = ['steps', 'calls', 'failedCalls', 'tokens', 'seconds'] as const;

export function countPassed(results: readonly JobResult[]): number {
  return results.filter(({ problem }) => problem === null).length;
}

/** A problem may quote what the model wrote, so it is escaped for the terminal. */
export function describeResult({ name, problem }: JobResult): string {
  return problem === null ? `${name}: passed` : `${name}: failed (${escapeLine(problem)})`;
}

export function formatResults(results: readonly JobResult[]): string {
  const sums = COUNTS.map((count) => results.reduce((sum, result) => sum + result[count], 0));
  return formatTable([
    ['Job', 'Passed', 'Ending', 'Steps', 'Calls', 'Failed calls', 'Tokens', 'Seconds'],
    ...results.map((result) => [
      ...[result.name, result.problem === null ? 'yes' : 'no', result.ending],
      ...COUNTS.map((count) => String(result[count])),
    ]),
    ['All', `${countPassed(results)} of ${results.length}`, '', ...sums.map(String)],
  ]);
}
