import { toFolderPath } from '../host/checkout.ts';
import type { GitConfig } from '../host/config.ts';
import { findExistingObjects, type GitEntry, isReachable, isSameEntry, readTreeEntries } from '../host/objects.ts';
import type { ScratchObjects } from '../host/scratch.ts';
import { countCommitFiles, type DeliveredBranch, listPacks, type TaskCommit } from '../work/records.ts';
import { commitKey } from '../work/sandbox-branches.ts';
import { CommitWriter } from './commit-writer.ts';
import { BranchContents, type BranchSpec, type SubmoduleResult } from './contents.ts';
import type { BranchContext } from './files.ts';
import { CONFLICT } from './separate.ts';

// Replaying makes the task's commits again on top of the user's, in a temporary object store. The sandbox's commits
// cannot be used as they are: they may hold the user's uncommitted edits, unfiltered files or discarded work, and may
// be based on an older commit.

/** `commit` equals the base when the task has done nothing in this repository. */
export interface ReplayResult extends SubmoduleResult {
  /** The `commitKey` of each of the task's commits that the result holds. */
  keys: string[];
  /** The commits in the user's repository that the result builds on. */
  parents: string[];
  /** The folder paths at which the result differs from the base. */
  changed: string[];
  /** The user has rewritten the base, so the previous branch is not an ancestor of the result. */
  isRebuilt: boolean;
  notes: string[];
}

interface ReplayContext {
  scratch: ScratchObjects;
  writer: CommitWriter;
  contents: BranchContents;
  spec: BranchSpec;
}

/** Returns the commit to continue from: the previous branch, with the user's later commits merged into it. */
async function mergeBaseIntoBranch(
  { scratch: { place, checkout }, writer, contents, spec }: ReplayContext,
  previous: DeliveredBranch,
): Promise<string> {
  const { base, onto } = spec;
  if (await isReachable(place, previous.commit, [base])) return base;
  if (!base || (await isReachable(place, base, [previous.commit]))) return previous.commit;
  const [old, delivered] = await Promise.all([
    readTreeEntries(place, previous.base, checkout.prefix),
    readTreeEntries(place, previous.commit, checkout.prefix),
  ]);
  const changes = new Map<string, GitEntry | null>();
  for (const path of new Set([...old.keys(), ...delivered.keys()])) {
    const [ancestor = null, ours = null, theirs = null] = [old, contents.base, delivered].map((files) =>
      files.get(path),
    );
    if (isSameEntry(ancestor, theirs)) continue;
    const merged = await contents.separator.merge(path, ancestor, ours, theirs);
    changes.set(
      path,
      merged !== CONFLICT ? merged : contents.final.has(path) ? (contents.final.get(path) ?? null) : ours,
    );
  }
  return writer.commit(
    await writer.writeTree(base, changes),
    [previous.commit, base],
    `Merge ${onto} into ${previous.name}`,
  );
}

/** Replays one commit. A commit with none of the task's work left in it is dropped, unless it was empty on purpose. */
async function replayCommit(
  { writer, contents }: ReplayContext,
  commit: TaskCommit,
  parents: readonly [string, ...string[]],
  wasEmpty: boolean,
): Promise<string> {
  const [parent] = parents;
  const tree = await writer.writeTree(parent, await contents.changesInCommit(commit.id));
  if (!wasEmpty && parents.length === 1 && tree === (await writer.getTree(parent))) return parent;
  return writer.commit(tree, parents, commit.message, commit.date);
}

/**
 * Adds a commit with whatever still differs from the task's work, and makes sure that the branch only moves forward.
 */
async function commitRemainder(
  { scratch: { place, checkout }, writer, contents, spec }: ReplayContext,
  last: string,
  previous: string,
  message: string,
): Promise<string> {
  const files = last === spec.base ? contents.base : await readTreeEntries(place, last, checkout.prefix);
  const changes = new Map<string, GitEntry | null>();
  for (const path of new Set([...files.keys(), ...contents.base.keys(), ...contents.final.keys()])) {
    const untouched = contents.isMerged(path, files.get(path)) ? files : contents.base;
    const wanted = (contents.final.has(path) ? contents.final : untouched).get(path) ?? null;
    if (!isSameEntry(files.get(path), wanted)) changes.set(path, wanted);
  }
  const isForward = !previous || (await isReachable(place, previous, [last]));
  if (changes.size === 0 && isForward) return last;
  return writer.commit(await writer.writeTree(last, changes), isForward ? [last] : [previous, last], message);
}

/** `message` is used for the commit of whatever the task has not committed itself. */
export async function replayCommits(
  context: BranchContext,
  scratch: ScratchObjects,
  settings: GitConfig,
  requested: BranchSpec,
  message: string,
): Promise<ReplayResult> {
  const { place, checkout } = scratch;
  // The sandbox reports any commit that it was not given as its own, even a commit of the user's that it has fetched.
  const userCommits = await findExistingObjects(
    checkout.top,
    requested.sandboxBranch.commits.map(({ id }) => id),
  );
  const commits = requested.sandboxBranch.commits.filter(({ id }) => !userCommits.has(id));
  const spec = { ...requested, sandboxBranch: { ...requested.sandboxBranch, commits } };
  const { base, previous } = spec;
  if (commits.length > 0) await scratch.preload(await scratch.addPacks(listPacks(context.copy, checkout.path)));
  const contents = await BranchContents.compute(context, scratch, settings, spec);
  const replayContext: ReplayContext = { scratch, writer: new CommitWriter(scratch, settings), contents, spec };

  const isRebuilt = previous !== null && previous.base !== '' && !(await isReachable(place, previous.base, [base]));
  const kept = isRebuilt ? null : previous;
  const start = kept ? await mergeBaseIntoBranch(replayContext, kept) : base;
  const [delivered, keys, ids] = [new Set(kept?.keys), new Set(commits.map(commitKey)), new Map<string, string>()];
  const replacementFor = async (id: string): Promise<string> =>
    ids.get(id) ?? (contents.merged.has(id) && !(await isReachable(place, id, [start])) ? id : start);
  for (const commit of commits) {
    const [first = start, ...others] = await Promise.all(commit.parents.map(replacementFor));
    const parents = [first, ...new Set(others.filter((other) => other !== start && other !== first))] as const;
    const wasEmpty = others.length === 0 && countCommitFiles(context.copy, checkout.path, commit.id) === 0;
    ids.set(
      commit.id,
      delivered.has(commitKey(commit)) ? start : await replayCommit(replayContext, commit, parents, wasEmpty),
    );
  }
  const commit = await commitRemainder(
    replayContext,
    await replacementFor(spec.sandboxBranch.tip),
    kept?.commit ?? '',
    message,
  );

  const latest = kept?.keys.at(-1);
  const isRewritten = start !== base && latest !== undefined && !keys.has(latest) && !keys.isSubsetOf(delivered);
  const rewritten =
    'The task has rewritten commits that the branch had, and they stay on it. Take it under another name to have only the new ones.';
  const changed = [...contents.final].filter(([path, entry]) => !isSameEntry(entry, contents.base.get(path)));
  return {
    commit,
    keys: [...delivered.union(keys)],
    ids,
    parents: [base, kept?.commit ?? '', ...contents.merged.keys()].filter(Boolean),
    changed: changed.map(([path]) => toFolderPath(checkout, path)),
    isRemoved:
      contents.base.size > 0 && changed.length === contents.base.size && changed.every(([, entry]) => entry === null),
    isRebuilt,
    notes: [...replayContext.writer.notes, ...contents.notes, ...(isRewritten ? [rewritten] : [])],
  };
}
