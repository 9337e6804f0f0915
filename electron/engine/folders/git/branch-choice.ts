import { Failure } from '../../../protocol/failure.ts';
import type { Copy } from '../copy.ts';
import { nameOf } from '../names.ts';
import { named } from './branch-files.ts';
import { nameFor } from './branch-name.ts';
import type { Checkout } from './checkout.ts';
import { askGit } from './host.ts';
import { keyOf, type Line, linesOf } from './lines.ts';
import { existing, isReachable } from './objects.ts';
import { type Branch, branchOf, repositoriesOf, saveBranch } from './records.ts';
import { earlierWork, pendingWork } from './work.ts';

// These functions choose which of the task's work is taken, which commit it goes onto, and which branch receives it.

export interface Choice {
  /** The name for the branch. Without it, the task's branch moves forward, or a new branch is named after the work. */
  name?: string;
  /** The branch in the sandbox to take. Without it, the checked-out branch is taken, together with the changes. */
  from?: string;
}

/** A commit of the user's, and the branch that has it. `branch` is empty for a detached HEAD. */
export interface Base {
  commit: string;
  branch: string;
}

export function label({ branch, commit }: Base): string {
  return branch || commit.slice(0, 8);
}

function commitOf({ top }: Checkout, branch: string): Promise<string | null> {
  return askGit(top, 'rev-parse', '-q', '--verify', `refs/heads/${branch}^{commit}`);
}

/**
 * Finds the task's branch in a repository, and the commit that it is at now. Returns null if the user has deleted it.
 */
export async function findBranch(copy: Copy, checkout: Checkout): Promise<{ branch: Branch; current: string } | null> {
  const intended = branchOf(copy, checkout.path, 'intended');
  if (intended && (await commitOf(checkout, intended.name)) === intended.commit)
    saveBranch(copy, checkout.path, intended);
  const branch = branchOf(copy, checkout.path);
  const current = branch && (await commitOf(checkout, branch.name));
  return current ? { branch, current } : null;
}

/**
 * Lists the bases to try, best first: the current tip of the branch that the work began on, and then the user's HEAD.
 */
export async function basesFor(copy: Copy, checkout: Checkout, previous: Branch | null): Promise<Base[]> {
  const head = { commit: checkout.commit, branch: checkout.branch };
  const began = previous
    ? { commit: previous.base, branch: previous.baseBranch }
    : (copy.facts.base ?? copy.facts.git ?? head);
  const isOnOwn = head.branch !== '' && head.branch === branchOf(copy, '')?.name;
  const tip = began.branch && (await commitOf(checkout, began.branch));
  const isThere = (await existing(checkout.top, [began.commit].filter(Boolean))).size > 0;
  let first = head;
  if (tip) first = { commit: tip, branch: began.branch };
  else if (isThere && (isOnOwn || (!began.branch && !(await isReachable(checkout.top, began.commit, [head.commit])))))
    first = { commit: began.commit, branch: '' };
  return previous || isOnOwn || first.commit === head.commit ? [first] : [first, head];
}

function sharesCommits({ commits }: Line, { keys }: Branch): boolean {
  return commits.some((commit) => keys.includes(keyOf(commit)));
}

/** Returns the sandbox branch to take, followed by the others, one of which is taken if the first has no work. */
export function linesFor(copy: Copy, { name, from }: Choice, found: Branch | null): [Line, ...Line[]] {
  const [head, ...others] = linesOf(copy, repositoriesOf(copy)[0] ?? { path: '', refs: null });
  if (from !== undefined) {
    const sandboxBranch = [head, ...others].find(({ branch }) => branch === from);
    const choices = others.length > 0 ? ` These have: ${named(others.map(({ branch }) => branch))}.` : '';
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
export function branchToMove(found: Branch | null, { name, from }: Choice, sandboxBranch: Line): Branch | null {
  if (!found || (name !== undefined && name !== found.name)) return null;
  const isOtherWork =
    from !== undefined &&
    (sandboxBranch.isCheckedOut ? null : sandboxBranch.branch) !== found.source &&
    !sharesCommits(sandboxBranch, found);
  return isOtherWork ? null : found;
}

/** The name that a new branch gets, provided that the name is free. */
export function suggestedName(copy: Copy, title: string, sandboxBranch: Line): string {
  const first = nameOf(pendingWork(copy)[0]?.path ?? [...earlierWork(copy).keys()][0] ?? '');
  const subject = sandboxBranch.commits[0]?.message.split('\n', 1)[0];
  return nameFor(
    (sandboxBranch.isCheckedOut ? title : sandboxBranch.branch) || subject || (first && `change ${first}`),
  );
}
