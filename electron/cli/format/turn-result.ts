import { plural } from '../../protocol/format.ts';
import type { TurnResult } from '../../protocol/turn-result.ts';

/** Says what a turn has applied, which changes it has left, and what else waits. */
export function describeTurnResult({ task, applied, held, waiting }: TurnResult): string[] {
  const lines = waiting.flatMap(({ id, kind, summary, next }) => {
    if (kind === 'changes') return [];
    if (kind === 'notes' || kind === 'schedule_proposal')
      return `${summary.replace(/ for you\.$/, '.')} See "${next}", then approve or reject ${id}.`;
    return `${summary.replace(/\.?$/, '.')} Run "${next}".`;
  });
  if (applied.length > 0)
    lines.push(`Applied ${plural(applied.length, 'change')} to your folder. See "guesthouse applies ${task}".`);
  const left = held.filter((path) => path.left).length;
  if (held.length > left)
    lines.push(
      `${plural(held.length - left, 'change')} not yet in your folder. See "guesthouse diff ${task}", then "guesthouse apply ${task}".`,
    );
  if (left > 0) lines.push(`${plural(left, 'path')} left in the sandbox. See "guesthouse changes ${task} --left".`);
  return lines;
}
