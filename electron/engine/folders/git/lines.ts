import { sha256 } from '../../base/hash.ts';
import type { Copy } from '../copy.ts';
import { currentHead } from './heads.ts';
import { commitsOf, type RepositoryRecord, type TaskCommit } from './records.ts';

/** The task's own commits on one branch of its repository. */
export interface Line {
  /** Empty when HEAD is detached. */
  branch: string;
  isCheckedOut: boolean;
  /** It can be a commit of the user's, as after a checkout. Empty while HEAD follows theirs. */
  tip: string;
  /** Parents first. */
  commits: TaskCommit[];
}

/** Names a commit in a way that outlasts a rebase. */
export function keyOf({ date, message }: TaskCommit): string {
  return sha256(`${date}\n${message.trim()}`).slice(0, 16);
}

/** A commit with those of its ancestors that are among these, in their order. */
export function ancestryOf(commits: readonly TaskCommit[], tip: string): TaskCommit[] {
  const wanted = new Set([tip]);
  for (const { id, parents } of commits.toReversed())
    if (wanted.has(id)) for (const parent of parents) wanted.add(parent);
  return commits.filter(({ id }) => wanted.has(id));
}

/** The line that is checked out, and then each branch with commits that it lacks. */
export function linesOf(copy: Copy, { path, refs }: Pick<RepositoryRecord, 'path' | 'refs'>): [Line, ...Line[]] {
  const all = [...commitsOf(copy, path).values()];
  // After a rewind, the sandbox may not have been told yet where HEAD is.
  const tip = (path ? refs?.commit : currentHead(copy)) ?? '';
  const head = { branch: refs?.branch ?? '', isCheckedOut: true, tip, commits: ancestryOf(all, tip) };
  const inHead = new Set(head.commits);
  const others = Object.entries(refs?.branches ?? {})
    .filter(([branch]) => branch !== head.branch)
    .map(([branch, id]) => ({ branch, isCheckedOut: false, tip: id, commits: ancestryOf(all, id) }));
  return [head, ...others.filter(({ commits }) => commits.some((commit) => !inHead.has(commit)))];
}
