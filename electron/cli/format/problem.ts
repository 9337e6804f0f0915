import type { Oversize } from '../../protocol/failure.ts';
import type { Problem } from '../../protocol/task.ts';
import { formatCommandLine } from '../../protocol/text/format-command-line.ts';

export function buildKeepOutCommand({ folder, parts }: Oversize, platform = process.platform): string {
  const words = [folder, ...parts.flatMap(({ path }) => ['--exclude', path])];
  return `guesthouse survey ${formatCommandLine(words, platform)}`;
}

/** Returns a failure as `--json` prints it. */
export function toJsonError({ code, message, oversize }: Problem): object {
  if (!oversize) return { code, message };
  const { folder, parts, fitsWithout } = oversize;
  return { code, message, folder, parts, command: fitsWithout ? buildKeepOutCommand(oversize) : null };
}

export function formatProblem({ message, oversize }: Problem): string {
  if (!oversize?.fitsWithout) return message;
  const what = oversize.parts.length === 1 ? 'that' : 'those';
  return `${message}\nTo keep ${what} out of every task, run this, and then try again:\n  ${buildKeepOutCommand(oversize)}`;
}
