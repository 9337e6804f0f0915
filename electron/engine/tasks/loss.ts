import { Failure } from '../../protocol/failure.ts';
import type { Copy } from '../folders/copy.ts';
import { WHY } from '../folders/host/withhold.ts';
import { listItems } from '../folders/review.ts';
import type { Task } from './task.ts';

/** Throws `changes_would_be_lost` unless all of the task's work in these copies is in the real folders. With `leaving`, the task itself goes too. */
export async function checkNothingIsLost(
  task: Task,
  copies: readonly Copy[],
  consequence: string,
  leaving = false,
): Promise<void> {
  await task.reviewer.list(true);
  const { title, state } = task.view();
  const changes = listItems(copies).length;
  const left = copies.flatMap((copy) =>
    (copy.facts.left ?? []).filter(({ path, reason }) => reason !== WHY.cache && !copy.ledger.get(path).pulled),
  );
  const [offered] = leaving ? task.handovers.unsaved() : [];
  const losses = [
    changes > 0 && `has ${changes === 1 ? '1 change that was' : `${changes} changes that were`} never applied`,
    left[0] &&
      `has made ${left[0].path}${left.length > 1 ? ` and ${left.length - 1} more` : ''}, which is only in its sandbox`,
    offered && `has offered the file ${offered}, which was never saved`,
    (state === 'running' || state === 'waiting') && 'is still working',
    copies.length > 0 && task.workspace.hasUncollected && 'may have work that has not been collected',
  ];
  const loss = losses.find(Boolean);
  if (loss) throw new Failure('changes_would_be_lost', `The task "${title || task.id}" ${loss}. ${consequence}`);
}
