import type { Version } from '../../state/version.ts';
import type { BlobConverter } from '../filters/convert.ts';
import type { TreeEntries } from '../host/objects.ts';
import { type GitEntry, isSameEntry, lastChangeTime } from '../host/objects.ts';
import type { ScratchObjects } from '../host/scratch.ts';
import type { EarlierEdit } from '../work/earlier-work.ts';
import { distinctLines } from './uncommitted-lines.ts';

// The task works on the user's files as they are, with their uncommitted edits, and the user goes on committing. So a
// file on the branch is never simply the task's version: it is the base's version, with only the task's edits applied.

/** The task's work on one path. */
export interface PathWork {
  /** The task's earlier edits, which have reached the real folder. */
  earlier: readonly EarlierEdit[];
  /** The user's version that the rest of the work was done on. */
  before: Version;
  /** The task's version, from the ledger or from a commit. */
  after: Version | GitEntry;
  /** The user has changed the file since `before`. */
  hasUserChanged: boolean;
}

export const CONFLICT = Symbol('conflict');

/** The version that a path gets on the branch. Null means that there is no file. */
export type MergeOutcome = GitEntry | null | typeof CONFLICT;

/** How many pairs of a deleted and an added file are compared, at most, to find those that were renamed and edited. */
const MAX_RENAME_PAIRS = 10_000;

/** Joins consecutive edits that have no edit of the user's between them. */
function joinConsecutive(deltas: readonly EarlierEdit[]): EarlierEdit[] {
  const result: EarlierEdit[] = [];
  for (const delta of deltas) {
    const last = result.at(-1);
    if (last?.after === delta.before && last.isDelivered === delta.isDelivered)
      result[result.length - 1] = { ...delta, before: last.before };
    else result.push(delta);
  }
  return result;
}

/**
 * Separates the task's work from the user's, and puts it on top of one commit. Paths are those of the sandbox's
 * repository.
 */
export class WorkSeparator {
  readonly #scratch: ScratchObjects;
  readonly #converter: BlobConverter;
  readonly #base: string;
  readonly #entries: TreeEntries;
  readonly #lines = new Map<string, Set<string>>();

  constructor(scratch: ScratchObjects, converter: BlobConverter, base: string, entries: TreeEntries) {
    this.#scratch = scratch;
    this.#converter = converter;
    this.#base = base;
    this.#entries = entries;
  }

  /** Makes a three-way merge: applies the difference between `ancestor` and `theirs` to `ours`. */
  async merge(
    path: string,
    ancestor: GitEntry | null,
    ours: GitEntry | null,
    theirs: GitEntry | null,
  ): Promise<MergeOutcome> {
    if (isSameEntry(ancestor, theirs) || isSameEntry(ours, theirs)) return ours;
    if (!ancestor) return ours ? this.#mergeAdditions(path, ours, theirs) : theirs;
    if (!ours) return CONFLICT;
    const isUnchanged = await this.#converter.isSameFile(path, ancestor.id, ours.id);
    if (!theirs) return isUnchanged ? null : CONFLICT;
    const mode = theirs.mode === ancestor.mode ? ours.mode : theirs.mode;
    if (ancestor.id === theirs.id || ours.id === theirs.id) return { mode, id: ours.id };
    if (isUnchanged) return { mode, id: theirs.id };
    const areFiles = [ancestor, ours, theirs].every((entry) => entry.mode.startsWith('100'));
    const id = areFiles && (await this.#converter.merge(path, ancestor.id, ours.id, theirs.id));
    return id ? { mode, id } : CONFLICT;
  }

  /** Returns the base's version of a path with the task's work applied, and nothing else. */
  async resolve(path: string, edit: PathWork): Promise<MergeOutcome> {
    const [before, after] = [await this.#toEntry(path, edit.before), await this.#toEntry(path, edit.after)];
    const current = await this.#applyEarlierEdits(path, edit.earlier, before);
    if (current === CONFLICT) return after === null && !edit.hasUserChanged ? null : CONFLICT;
    // Deleting a file that has uncommitted edits publishes none of them, so it needs no merge.
    if (after === null && before !== null && !edit.hasUserChanged) return null;
    return this.merge(path, before, current, after);
  }

  /**
   * Runs `resolve` for all paths, and then corrects renamed files. Such a file would otherwise bring along the user's
   * uncommitted edits, and lack what they have committed since. `renamed` lists the paths that were corrected.
   */
  async resolveAll(
    edits: ReadonlyMap<string, PathWork>,
  ): Promise<{ outcomes: Map<string, MergeOutcome>; renamed: Set<string> }> {
    const outcomes = new Map<string, MergeOutcome>();
    for (const [path, edit] of edits) outcomes.set(path, await this.resolve(path, edit));
    const added = [...outcomes].flatMap(([path, outcome]) =>
      outcome && outcome !== CONFLICT && !this.#entries.has(path) ? { path, entry: outcome } : [],
    );
    const renamed = new Set<string>();
    let pairs = 0;
    for (const [path, edit] of added.length > 0 ? edits : []) {
      const deletion = await this.#findDeletion(path, edit);
      if (!deletion || isSameEntry(deletion.left, deletion.committed)) continue;
      pairs += added.length;
      for (const target of added.filter((each) => !renamed.has(each.path))) {
        const isExact = target.entry.id === deletion.left.id;
        if (!isExact && (pairs > MAX_RENAME_PAIRS || !(await this.#resembles(deletion.left, target.entry)))) continue;
        const { left, committed } = deletion;
        const moved = committed && (await this.merge(target.path, left, committed, target.entry));
        outcomes.set(target.path, moved ?? CONFLICT);
        outcomes.set(path, null);
        renamed.add(target.path);
      }
    }
    return { outcomes, renamed };
  }

  #toEntry(path: string, source: Version | GitEntry): Promise<GitEntry | null> {
    return this.#converter.toEntry(path, source);
  }

  /** When both sides have added a file, it is a conflict unless they added the same contents. */
  async #mergeAdditions(path: string, ours: GitEntry, theirs: GitEntry | null): Promise<MergeOutcome> {
    return theirs && (await this.#converter.isSameFile(path, ours.id, theirs.id)) ? ours : CONFLICT;
  }

  /** Returns the base's version with the task's earlier edits applied. `real` is the file in the real folder. */
  async #applyEarlierEdits(
    path: string,
    earlier: readonly EarlierEdit[],
    real: GitEntry | null,
  ): Promise<MergeOutcome> {
    let current = this.#entries.get(path) ?? null;
    if (isSameEntry(real, current) && !earlier.some(({ isDelivered }) => isDelivered)) return current;
    // Edits that the base already contains are skipped, since the user has committed them.
    let start = earlier.length;
    while (start > 0 && !isSameEntry(await this.#toEntry(path, earlier[start - 1]?.after ?? null), current)) start--;
    for (const delta of joinConsecutive(earlier.slice(start))) {
      const next = await this.#applyEdit(path, delta, current, real);
      if (next === CONFLICT) return CONFLICT;
      current = next;
    }
    return current;
  }

  /**
   * Applies one earlier edit. It counts only as far as the user has left it in their file, unless the branch already
   * has it and the base has not changed the file since.
   */
  async #applyEdit(
    path: string,
    delta: EarlierEdit,
    current: GitEntry | null,
    real: GitEntry | null,
  ): Promise<MergeOutcome> {
    const [before, after] = [await this.#toEntry(path, delta.before), await this.#toEntry(path, delta.after)];
    if (isSameEntry(before, current) && isSameEntry(after, real)) return after;
    const { place, checkout } = this.#scratch;
    // Git's times are in whole seconds, hence the margin.
    const isKept =
      delta.isDelivered && delta.at >= (await lastChangeTime(place, this.#base, checkout.prefix + path)) + 1000;
    if (!isKept && real === null) return after === null ? null : current;
    const without = isKept ? CONFLICT : await this.merge(path, after, real, before);
    if (without !== CONFLICT) {
      const next = await this.merge(path, without, current, real);
      if (next !== CONFLICT) return next;
    }
    const next = await this.merge(path, before, current, after);
    if (next !== CONFLICT) return next;
    // The edit's lines have been overwritten since. Nothing is lost if none of the task's lines is still uncommitted.
    const [added, left] = [await this.#readLines(after), await this.#readLines(real)];
    const waiting = added
      .difference(await this.#readLines(before))
      .intersection(left)
      .difference(await this.#readLines(current));
    return without === CONFLICT && waiting.size === 0 ? current : CONFLICT;
  }

  /**
   * For a file that the task has deleted, returns the deleted version and the version that the branch would otherwise
   * have had.
   */
  async #findDeletion(
    path: string,
    { earlier, before, after }: PathWork,
  ): Promise<{ left: GitEntry; committed: GitEntry | null } | null> {
    if (after !== null) return null;
    const last = before === null ? earlier.at(-1) : undefined;
    const left = await this.#toEntry(path, last ? (last.after === null ? last.before : null) : before);
    if (!left) return null;
    const committed = await this.#applyEarlierEdits(path, last ? earlier.slice(0, -1) : earlier, left);
    return { left, committed: committed === CONFLICT ? null : committed };
  }

  /** Like git, this treats two files as the same file when they share half their lines. */
  async #resembles(a: GitEntry, b: GitEntry): Promise<boolean> {
    const [first, second] = [await this.#readLines(a), await this.#readLines(b)];
    return first.size > 0 && first.intersection(second).size * 2 >= Math.max(first.size, second.size);
  }

  async #readLines(entry: GitEntry | null): Promise<Set<string>> {
    if (entry && !this.#lines.has(entry.id))
      this.#lines.set(entry.id, distinctLines(await this.#scratch.read(entry.id)));
    return this.#lines.get(entry?.id ?? '') ?? new Set();
  }
}
