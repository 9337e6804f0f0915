import { Failure } from '../../protocol/failure.ts';
import type { Copy } from '../folders/copy.ts';
import { runProgram } from '../folders/guest/program.ts';
import { WHY } from '../folders/host/withhold.ts';
import { listItems } from '../folders/review.ts';
import type { Task } from './task.ts';

/** The image gives the agent this address. */
const ASIDE = ['git', 'rev-list', '-1', '--committer=agent@guesthouse.invalid', '--all', '--not', 'HEAD'];

function hasCalled({ id, workspace }: Task, condition: string): boolean {
  const sql = `SELECT 1 FROM actions WHERE task = ? AND state IN ('done', 'failed', 'stopped', 'unknown') AND ${condition}`;
  return workspace.folders.stores.db.get(sql, id) !== undefined;
}

function hasOnlyScratchWork(task: Task): boolean {
  return hasCalled(task, "tool IN ('write_file', 'edit_file')") && !hasCalled(task, "tool = 'offer_file'");
}

/** Work that is not checked out is in no change. A sandbox that is off is not started to find out. */
async function hasCommitsAside(task: Task, copies: readonly Copy[]): Promise<boolean> {
  const repositories = copies.filter((copy) => copy.facts.git);
  const { sandbox } = task.machine;
  if (repositories.length === 0) return false;
  if (!sandbox) {
    const moves = ['stash', 'switch', 'checkout', 'worktree'].map((verb) => `arguments GLOB '*git*${verb}*'`);
    return hasCalled(task, `tool = 'bash' AND (${moves.join(' OR ')})`);
  }
  for (const { guestPath: cwd } of repositories) {
    const signal = AbortSignal.timeout(30_000);
    const found = await runProgram(sandbox, ASIDE, { cwd, limit: 100, failure: ['git_failed', ''], signal }).catch(
      () => '',
    );
    if (found.length > 0) return true;
  }
  return false;
}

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
    offered && `has offered the file ${offered}, which may not have been saved`,
    (await hasCommitsAside(task, copies)) &&
      'may have commits on another branch or in a stash, which are only in its sandbox',
    leaving && copies.length === 0 && hasOnlyScratchWork(task) && 'has written files that are only in its sandbox',
    (state === 'running' || state === 'waiting') && 'is still working',
    copies.length > 0 && task.workspace.hasUncollected && 'may have work that has not been collected',
  ];
  const loss = losses.find(Boolean);
  if (loss) throw new Failure('changes_would_be_lost', `The task "${title || task.id}" ${loss}. ${consequence}`);
}
