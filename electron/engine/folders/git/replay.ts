import type { Taking } from './branch-files.ts';
import { BranchWork, type Order, type SubmoduleResult } from './branch-work.ts';
import { inFolder } from './checkout.ts';
import { CommitWriter } from './commit-writer.ts';
import { keyOf } from './lines.ts';
import { type Entry, entriesOf, existing, isReachable, isSame } from './objects.ts';
import { type Branch, countFiles, packsOf, type TaskCommit } from './records.ts';
import type { ScratchObjects } from './scratch.ts';
import { CONFLICT } from './separate.ts';
import type { Settings } from './settings.ts';

// Replaying makes the task's commits again on top of the user's, in a temporary object store. The sandbox's commits
// cannot be used as they are: they may hold the user's uncommitted edits, unfiltered files or discarded work, and may
// be based on an older commit.

/** `commit` equals the base when the task has done nothing in this repository. */
export interface Replayed extends SubmoduleResult {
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

interface Replaying {
  scratch: ScratchObjects;
  writer: CommitWriter;
  work: BranchWork;
  spec: Order;
}

/** Returns the commit to continue from: the previous branch, with the user's later commits merged into it. */
async function catchUp(
  { scratch: { place, checkout }, writer, work, spec }: Replaying,
  previous: Branch,
): Promise<string> {
  const { base, onto } = spec;
  if (await isReachable(place, previous.commit, [base])) return base;
  if (!base || (await isReachable(place, base, [previous.commit]))) return previous.commit;
  const [old, delivered] = await Promise.all([
    entriesOf(place, previous.base, checkout.prefix),
    entriesOf(place, previous.commit, checkout.prefix),
  ]);
  const changes = new Map<string, Entry | null>();
  for (const path of new Set([...old.keys(), ...delivered.keys()])) {
    const [ancestor = null, ours = null, theirs = null] = [old, work.base, delivered].map((files) => files.get(path));
    if (isSame(ancestor, theirs)) continue;
    const merged = await work.separator.merge(path, ancestor, ours, theirs);
    changes.set(path, merged !== CONFLICT ? merged : work.final.has(path) ? (work.final.get(path) ?? null) : ours);
  }
  return writer.commit(
    await writer.writeTree(base, changes),
    [previous.commit, base],
    `Merge ${onto} into ${previous.name}`,
  );
}

/** Replays one commit. A commit with none of the task's work left in it is dropped, unless it was empty on purpose. */
async function replayCommit(
  { writer, work }: Replaying,
  commit: TaskCommit,
  parents: readonly [string, ...string[]],
  wasEmpty: boolean,
): Promise<string> {
  const [parent] = parents;
  const tree = await writer.writeTree(parent, await work.changesOf(commit.id));
  if (!wasEmpty && parents.length === 1 && tree === (await writer.treeOf(parent))) return parent;
  return writer.commit(tree, parents, commit.message, commit.date);
}

/**
 * Adds a commit with whatever still differs from the task's work, and makes sure that the branch only moves forward.
 */
async function finish(
  { scratch: { place, checkout }, writer, work, spec }: Replaying,
  last: string,
  previous: string,
  message: string,
): Promise<string> {
  const files = last === spec.base ? work.base : await entriesOf(place, last, checkout.prefix);
  const changes = new Map<string, Entry | null>();
  for (const path of new Set([...files.keys(), ...work.base.keys(), ...work.final.keys()])) {
    const untouched = work.isMerged(path, files.get(path)) ? files : work.base;
    const wanted = (work.final.has(path) ? work.final : untouched).get(path) ?? null;
    if (!isSame(files.get(path), wanted)) changes.set(path, wanted);
  }
  const isForward = !previous || (await isReachable(place, previous, [last]));
  if (changes.size === 0 && isForward) return last;
  return writer.commit(await writer.writeTree(last, changes), isForward ? [last] : [previous, last], message);
}

/** `message` is used for the commit of whatever the task has not committed itself. */
export async function replay(
  context: Taking,
  scratch: ScratchObjects,
  settings: Settings,
  asked: Order,
  message: string,
): Promise<Replayed> {
  const { place, checkout } = scratch;
  // The sandbox reports any commit that it was not given as its own, even a commit of the user's that it has fetched.
  const ofUser = await existing(
    checkout.top,
    asked.sandboxBranch.commits.map(({ id }) => id),
  );
  const commits = asked.sandboxBranch.commits.filter(({ id }) => !ofUser.has(id));
  const spec = { ...asked, sandboxBranch: { ...asked.sandboxBranch, commits } };
  const { base, previous } = spec;
  if (commits.length > 0) await scratch.preload(await scratch.addPacks(packsOf(context.copy, checkout.path)));
  const work = await BranchWork.find(context, scratch, settings, spec);
  const replayContext: Replaying = { scratch, writer: new CommitWriter(scratch, settings), work, spec };

  const isRebuilt = previous !== null && previous.base !== '' && !(await isReachable(place, previous.base, [base]));
  const kept = isRebuilt ? null : previous;
  const start = kept ? await catchUp(replayContext, kept) : base;
  const [delivered, keys, ids] = [new Set(kept?.keys), new Set(commits.map(keyOf)), new Map<string, string>()];
  const inPlaceOf = async (id: string): Promise<string> =>
    ids.get(id) ?? (work.merged.has(id) && !(await isReachable(place, id, [start])) ? id : start);
  for (const commit of commits) {
    const [first = start, ...others] = await Promise.all(commit.parents.map(inPlaceOf));
    const parents = [first, ...new Set(others.filter((other) => other !== start && other !== first))] as const;
    const wasEmpty = others.length === 0 && countFiles(context.copy, checkout.path, commit.id) === 0;
    ids.set(
      commit.id,
      delivered.has(keyOf(commit)) ? start : await replayCommit(replayContext, commit, parents, wasEmpty),
    );
  }
  const commit = await finish(replayContext, await inPlaceOf(spec.sandboxBranch.tip), kept?.commit ?? '', message);

  const latest = kept?.keys.at(-1);
  const isRewritten = start !== base && latest !== undefined && !keys.has(latest) && !keys.isSubsetOf(delivered);
  const rewritten =
    'The task has rewritten commits that the branch had, and they stay on it. Take it under another name to have only the new ones.';
  const changed = [...work.final].filter(([path, entry]) => !isSame(entry, work.base.get(path)));
  return {
    commit,
    keys: [...delivered.union(keys)],
    ids,
    parents: [base, kept?.commit ?? '', ...work.merged.keys()].filter(Boolean),
    changed: changed.map(([path]) => inFolder(checkout, path)),
    isRemoved: work.base.size > 0 && changed.length === work.base.size && changed.every(([, entry]) => entry === null),
    isRebuilt,
    notes: [...replayContext.writer.notes, ...work.notes, ...(isRewritten ? [rewritten] : [])],
  };
}
