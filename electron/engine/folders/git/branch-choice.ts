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

// Chooses what is taken, what it goes onto, and which branch it goes to.

export interface Choice {
  /** Without it, the task's branch moves forward, or a new one is named for the work. */
  name?: string;
  /** A branch in the sandbox. Without it, what is checked out there is taken, with the changes. */
  from?: string;
}

/** A commit of the user's, and the branch that has it. That is empty for a detached HEAD. */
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

/** The task's branch in a repository, unless the user has deleted it. */
export async function findBranch(copy: Copy, checkout: Checkout): Promise<{ branch: Branch; current: string } | null> {
  const intended = branchOf(copy, checkout.path, 'intended');
  if (intended && (await commitOf(checkout, intended.name)) === intended.commit)
    saveBranch(copy, checkout.path, intended);
  const branch = branchOf(copy, checkout.path);
  const current = branch && (await commitOf(checkout, branch.name));
  return current ? { branch, current } : null;
}

/** Where the work is to go, best first: the branch that it began on as that is now, and else the user's HEAD. */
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

/** The line to take, and the others, one of which is taken if that has no work. */
export function linesFor(copy: Copy, { name, from }: Choice, found: Branch | null): [Line, ...Line[]] {
  const [head, ...others] = linesOf(copy, repositoriesOf(copy)[0] ?? { path: '', refs: null });
  if (from !== undefined) {
    const line = [head, ...others].find(({ branch }) => branch === from);
    const choices = others.length > 0 ? ` These have: ${named(others.map(({ branch }) => branch))}.` : '';
    if (!line) throw new Failure('not_found', `The sandbox has no branch "${from}" with commits of its own.${choices}`);
    return [line];
  }
  // The task may have checked out something else since its work was taken.
  const goesOn = found !== null && (name ?? found.name) === found.name && !sharesCommits(head, found);
  const meant =
    others.find(({ branch }) => branch === name) ??
    others.find((line) => goesOn && (line.branch === found.source || sharesCommits(line, found)));
  return meant ? [meant] : [head, ...others];
}

/** The task's branch, if this choice moves it and does not make another. */
export function branchToMove(found: Branch | null, { name, from }: Choice, line: Line): Branch | null {
  if (!found || (name !== undefined && name !== found.name)) return null;
  const isOtherWork =
    from !== undefined && (line.isCheckedOut ? null : line.branch) !== found.source && !sharesCommits(line, found);
  return isOtherWork ? null : found;
}

/** The name that a new branch gets, if it is free. */
export function suggestedName(copy: Copy, title: string, line: Line): string {
  const first = nameOf(pendingWork(copy)[0]?.path ?? [...earlierWork(copy).keys()][0] ?? '');
  const subject = line.commits[0]?.message.split('\n', 1)[0];
  return nameFor((line.isCheckedOut ? title : line.branch) || subject || (first && `change ${first}`));
}
