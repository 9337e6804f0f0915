import { Failure } from '../../../../protocol/failure.ts';
import type { Copy } from '../../copy.ts';
import { nameOf } from '../../state/paths.ts';
import type { Checkout } from '../host/checkout.ts';
import { findExistingObjects, isReachable } from '../host/objects.ts';
import { tryGit } from '../host/run.ts';
import { listEarlierWork, listPendingWork } from '../work/earlier-work.ts';
import { type DeliveredBranch, getDeliveredBranch, listRepositories, saveBranch } from '../work/records.ts';
import { commitKey, listSandboxBranches, type SandboxBranch } from '../work/sandbox-branches.ts';
import { formatNames } from './files.ts';
import { toBranchName } from './name.ts';

// These functions choose which of the task's work is taken, which commit it goes onto, and which branch receives it.

export interface BranchChoice {
  /** The name for the branch. Without it, the task's branch moves forward, or a new branch is named after the work. */
  name?: string;
  /** The branch in the sandbox to take. Without it, the checked-out branch is taken, together with the changes. */
  from?: string;
}

/** A commit of the user's, and the branch that has it. `branch` is empty for a detached HEAD. */
export interface BranchBase {
  commit: string;
  branch: string;
}

export function describeBase({ branch, commit }: BranchBase): string {
  return branch || commit.slice(0, 8);
}

function findBranchTip({ top }: Checkout, branch: string): Promise<string | null> {
  return tryGit(top, 'rev-parse', '-q', '--verify', `refs/heads/${branch}^{commit}`);
}

/**
 * Finds the task's branch in a repository, and the commit that it is at now. Returns null if the user has deleted it.
 */
export async function findBranch(
  copy: Copy,
  checkout: Checkout,
): Promise<{ branch: DeliveredBranch; current: string } | null> {
  const intended = getDeliveredBranch(copy, checkout.path, 'intended');
  if (intended && (await findBranchTip(checkout, intended.name)) === intended.commit)
    saveBranch(copy, checkout.path, intended);
  const branch = getDeliveredBranch(copy, checkout.path);
  const current = branch && (await findBranchTip(checkout, branch.name));
  return current ? { branch, current } : null;
}

/**
 * Lists the bases to try, best first: the current tip of the branch that the work began on, and then the user's HEAD.
 */
export async function listCandidateBases(
  copy: Copy,
  checkout: Checkout,
  previous: DeliveredBranch | null,
): Promise<BranchBase[]> {
  const head = { commit: checkout.commit, branch: checkout.branch };
  const began = previous
    ? { commit: previous.base, branch: previous.baseBranch }
    : (copy.facts.base ?? copy.facts.git ?? head);
  const isOnOwn = head.branch !== '' && head.branch === getDeliveredBranch(copy, '')?.name;
  const tip = began.branch && (await findBranchTip(checkout, began.branch));
  const isThere = (await findExistingObjects(checkout.top, [began.commit].filter(Boolean))).size > 0;
  let first = head;
  if (tip) first = { commit: tip, branch: began.branch };
  else if (isThere && (isOnOwn || (!began.branch && !(await isReachable(checkout.top, began.commit, [head.commit])))))
    first = { commit: began.commit, branch: '' };
  return previous || isOnOwn || first.commit === head.commit ? [first] : [first, head];
}

function sharesCommits({ commits }: SandboxBranch, { keys }: DeliveredBranch): boolean {
  return commits.some((commit) => keys.includes(commitKey(commit)));
}

/** Returns the sandbox branch to take, followed by the others, one of which is taken if the first has no work. */
export function chooseSandboxBranches(
  copy: Copy,
  { name, from }: BranchChoice,
  found: DeliveredBranch | null,
): [SandboxBranch, ...SandboxBranch[]] {
  const [head, ...others] = listSandboxBranches(copy, listRepositories(copy)[0]);
  if (from !== undefined) {
    const sandboxBranch = [head, ...others].find(({ branch }) => branch === from);
    const choices = others.length > 0 ? ` These have: ${formatNames(others.map(({ branch }) => branch))}.` : '';
    if (!sandboxBranch)
      throw new Failure('not_found', `The sandbox has no branch "${from}" with commits of its own.${choices}`);
    return [sandboxBranch];
  }
  // The task may have checked out another branch since its work was last taken.
  const goesOn = found !== null && (name ?? found.name) === found.name && !sharesCommits(head, found);
  const meant =
    others.find(({ branch }) => branch === name) ??
    others.find(
      (sandboxBranch) => goesOn && (sandboxBranch.branch === found.source || sharesCommits(sandboxBranch, found)),
    );
  return meant ? [meant] : [head, ...others];
}

/** Returns the task's existing branch if this choice moves it forward, and null if the choice makes a new branch. */
export function findBranchToMove(
  found: DeliveredBranch | null,
  { name, from }: BranchChoice,
  sandboxBranch: SandboxBranch,
): DeliveredBranch | null {
  if (!found || (name !== undefined && name !== found.name)) return null;
  const isOtherWork =
    from !== undefined &&
    (sandboxBranch.isCheckedOut ? null : sandboxBranch.branch) !== found.source &&
    !sharesCommits(sandboxBranch, found);
  return isOtherWork ? null : found;
}

/** The name that a new branch gets, provided that the name is free. */
export function suggestBranchName(copy: Copy, title: string, sandboxBranch: SandboxBranch): string {
  const first = nameOf(listPendingWork(copy)[0]?.path ?? [...listEarlierWork(copy).keys()][0] ?? '');
  const subject = sandboxBranch.commits[0]?.message.split('\n', 1)[0];
  return toBranchName(
    (sandboxBranch.isCheckedOut ? title : sandboxBranch.branch) || subject || (first && `change ${first}`),
  );
}
