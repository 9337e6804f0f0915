import { sha256 } from '../../../base/hash.ts';
import type { Copy } from '../../copy.ts';
import { currentHead } from './heads.ts';
import { listTaskCommits, type RepositoryRecord, type TaskCommit } from './records.ts';

/** One branch of the task's repository in the sandbox, with the commits that the task made on it. */
export interface SandboxBranch {
  /** This is empty when HEAD is detached. */
  branch: string;
  isCheckedOut: boolean;
  /** The tip can be a commit of the user's, as after a checkout. It is empty while HEAD follows the user's. */
  tip: string;
  /** Parents come before their children. */
  commits: TaskCommit[];
}

/** Identifies a commit by its date and message, which survive a rebase. */
export function commitKey({ date, message }: TaskCommit): string {
  return sha256(`${date}\n${message.trim()}`).slice(0, 16);
}

/** Picks `tip` and its ancestors out of `commits`, in the same order. */
function selectAncestry(commits: readonly TaskCommit[], tip: string): TaskCommit[] {
  const wanted = new Set([tip]);
  for (const { id, parents } of commits.toReversed())
    if (wanted.has(id)) for (const parent of parents) wanted.add(parent);
  return commits.filter(({ id }) => wanted.has(id));
}

/** Lists the checked-out branch, followed by each other branch that has commits which the first lacks. */
export function listSandboxBranches(
  copy: Copy,
  { path, refs }: Pick<RepositoryRecord, 'path' | 'refs'> = { path: '', refs: null },
): [SandboxBranch, ...SandboxBranch[]] {
  const all = [...listTaskCommits(copy, path).values()];
  // After a rewind, HEAD may not have been reset in the sandbox yet, so the recorded head counts.
  const tip = (path ? refs?.commit : currentHead(copy)) ?? '';
  const head = { branch: refs?.branch ?? '', isCheckedOut: true, tip, commits: selectAncestry(all, tip) };
  const inHead = new Set(head.commits);
  const others = Object.entries(refs?.branches ?? {})
    .filter(([branch]) => branch !== head.branch)
    .map(([branch, id]) => ({ branch, isCheckedOut: false, tip: id, commits: selectAncestry(all, id) }));
  return [head, ...others.filter(({ commits }) => commits.some((commit) => !inHead.has(commit)))];
}
