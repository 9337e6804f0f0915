import type { Oversize } from '../failure.ts';
import type { Problem } from '../task.ts';
import { formatCommandLine } from './format-command-line.ts';

export function buildKeepOutCommand({ folder, parts }: Oversize, platform: string): string {
  const words = [folder, ...parts.flatMap(({ path }) => ['--exclude', path])];
  return `guesthouse survey ${formatCommandLine(words, platform)}`;
}

/** Returns a failure as it appears in JSON for other programs. */
export function toJsonProblem({ code, message, oversize }: Problem, platform: string): object {
  if (!oversize) return { code, message };
  const { folder, parts, fitsWithout } = oversize;
  return { code, message, folder, parts, command: fitsWithout ? buildKeepOutCommand(oversize, platform) : null };
}
