import type { Held } from '../../protocol/changes.ts';
import { Failure } from '../../protocol/failure.ts';
import type { Copy } from '../folders/copy.ts';
import { runProgram } from '../folders/guest/program.ts';
import { WHY } from '../folders/host/withhold.ts';
import { listItems } from '../folders/review.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { Task } from './task.ts';

/** The image gives the agent this address. */
const ASIDE = ['git', 'rev-list', '-1', '--committer=agent@guesthouse.invalid', '--all', '--not', 'HEAD'];

const MOST_NAMED = 8;

/** Names for a sentence. */
export function some(names: readonly string[]): string {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** What the task has made in a copy at withheld paths, and nobody has fetched. */
export function leftIn(copy: Copy): Held[] {
  return (copy.facts.left ?? []).filter(({ path }) => !copy.ledger.get(path).pulled);
}

function hasCalled({ id, workspace }: Task, condition: string): boolean {
  const sql = `SELECT 1 FROM actions WHERE task = ? AND state IN ('done', 'failed', 'stopped', 'unknown') AND ${condition}`;
  return workspace.folders.stores.db.get(sql, id) !== undefined;
}

export function hasAgentWorked(task: Task): boolean {
  return hasCalled(task, "tool IN ('bash', 'write_file', 'edit_file')");
}

function hasOnlyScratchWork(task: Task): boolean {
  return hasCalled(task, "tool IN ('write_file', 'edit_file')") && !hasCalled(task, "tool = 'offer_file'");
}

/** Undefined when the sandbox does not tell. */
function askForAside(sandbox: Sandbox, { guestPath: cwd }: Copy): Promise<boolean | undefined> {
  const signal = AbortSignal.timeout(30_000);
  return runProgram(sandbox, ASIDE, { cwd, limit: 100, failure: ['git_failed', ''], signal }).then(
    (found) => found.length > 0,
    () => undefined,
  );
}

/** For a sandbox that is about to stop, so that it need not be started to find out. With null, for one that starts. */
export async function noteCommitsAside(copies: readonly Copy[], sandbox: Sandbox | null): Promise<void> {
  for (const copy of copies)
    if (copy.facts.git) copy.remember({ aside: sandbox ? await askForAside(sandbox, copy) : undefined });
}

/** Work that is not checked out is in no change. In doubt, there is some. */
async function hasCommitsAside({ machine: { sandbox } }: Task, copies: readonly Copy[]): Promise<boolean> {
  for (const copy of copies)
    if (copy.facts.git && (sandbox ? await askForAside(sandbox, copy) : (copy.facts.aside ?? true))) return true;
  return false;
}

/** Whether a copy's repository has, or may have, commits or stashes that the real one lacks. */
export async function hasOwnCommits(task: Task, copy: Copy): Promise<boolean> {
  const committed = copy.stores.db.get('SELECT 1 FROM heads WHERE owner = ? AND head NOTNULL', copy.id);
  return committed !== undefined || hasCommitsAside(task, [copy]);
}

/** Work that would go with the task's machine, as far as can be told without starting it. Programs and caches are none. */
export async function workOnlyInMachine(task: Task): Promise<string | null> {
  const { copies, hasUncollected } = task.workspace;
  const left = copies.flatMap(leftIn).filter(({ reason }) => reason !== WHY.cache);
  if (copies.length === 0) return 'It has no folder, so all that it made is in its sandbox.';
  if (hasUncollected) return 'It may have work that has not been collected.';
  if (left.length > 0) return `It has made ${some(left.map(({ path }) => path))}, which is only in its sandbox.`;
  for (const copy of copies)
    if (await hasOwnCommits(task, copy))
      return `It may have commits in ${copy.folder.name} that are only in its sandbox.`;
  return null;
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
  const left = copies.flatMap(leftIn).filter(({ reason }) => reason !== WHY.cache);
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
