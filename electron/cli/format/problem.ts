import type { Problem } from '../../protocol/task.ts';
import { buildKeepOutCommand, toJsonProblem } from '../../protocol/text/problem.ts';

/** Returns a failure as `--json` prints it. */
export function toJsonError(problem: Problem): object {
  return toJsonProblem(problem, process.platform);
}

export function formatProblem({ message, oversize }: Problem): string {
  if (!oversize?.fitsWithout) return message;
  const what = oversize.parts.length === 1 ? 'that' : 'those';
  const command = buildKeepOutCommand(oversize, process.platform);
  return `${message}\nTo keep ${what} out of every task, run this, and then try again:\n  ${command}`;
}
