import type { Version } from '../version.ts';
import type { Converter } from './convert.ts';
import { distinctLines } from './drafts.ts';
import { type Entry, isSame, lastChangeOf } from './objects.ts';
import type { ScratchObjects } from './scratch.ts';
import type { Delta } from './work.ts';

// The task works on the user's files as they are, with their uncommitted edits, and the user goes on committing. So a
// file on the branch is never simply the task's version: it is the base's version, with only the task's edits applied.

/** The task's work on one path. */
export interface Edit {
  /** The task's earlier edits, which have reached the real folder. */
  earlier: readonly Delta[];
  /** The user's version that the rest of the work was done on. */
  before: Version;
  /** The task's version, from the ledger or from a commit. */
  after: Version | Entry;
  /** The user has changed the file since `before`. */
  isOvertaken: boolean;
}

export const CONFLICT = Symbol('conflict');

/** The version that a path gets on the branch. Null means that there is no file. */
export type Outcome = Entry | null | typeof CONFLICT;

/** How many pairs of a deleted and an added file are compared, at most, to find those that were renamed and edited. */
const MOST_PAIRS = 10_000;

/** Joins consecutive edits that have no edit of the user's between them. */
function joined(deltas: readonly Delta[]): Delta[] {
  const result: Delta[] = [];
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
export class Separator {
  readonly #scratch: ScratchObjects;
  readonly #converter: Converter;
  readonly #base: string;
  readonly #entries: ReadonlyMap<string, Entry>;
  readonly #lines = new Map<string, Set<string>>();

  constructor(scratch: ScratchObjects, converter: Converter, base: string, entries: ReadonlyMap<string, Entry>) {
    this.#scratch = scratch;
    this.#converter = converter;
    this.#base = base;
    this.#entries = entries;
  }

  /** Makes a three-way merge: applies the difference between `ancestor` and `theirs` to `ours`. */
  async merge(path: string, ancestor: Entry | null, ours: Entry | null, theirs: Entry | null): Promise<Outcome> {
    if (isSame(ancestor, theirs) || isSame(ours, theirs)) return ours;
    if (!ancestor) return ours ? this.#orConflict(path, ours, theirs) : theirs;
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
  async resolve(path: string, edit: Edit): Promise<Outcome> {
    const [before, after] = [await this.#entryOf(path, edit.before), await this.#entryOf(path, edit.after)];
    const current = await this.#withEarlier(path, edit.earlier, before);
    if (current === CONFLICT) return after === null && !edit.isOvertaken ? null : CONFLICT;
    // Deleting a file that has uncommitted edits publishes none of them, so it needs no merge.
    if (after === null && before !== null && !edit.isOvertaken) return null;
    return this.merge(path, before, current, after);
  }

  /**
   * Runs `resolve` for all paths, and then corrects renamed files. Such a file would otherwise bring along the user's
   * uncommitted edits, and lack what they have committed since. `renamed` lists the paths that were corrected.
   */
  async resolveAll(
    edits: ReadonlyMap<string, Edit>,
  ): Promise<{ outcomes: Map<string, Outcome>; renamed: Set<string> }> {
    const outcomes = new Map<string, Outcome>();
    for (const [path, edit] of edits) outcomes.set(path, await this.resolve(path, edit));
    const added = [...outcomes].flatMap(([path, outcome]) =>
      outcome && outcome !== CONFLICT && !this.#entries.has(path) ? { path, entry: outcome } : [],
    );
    const renamed = new Set<string>();
    let pairs = 0;
    for (const [path, edit] of added.length > 0 ? edits : []) {
      const deletion = await this.#deletionIn(path, edit);
      if (!deletion || isSame(deletion.left, deletion.committed)) continue;
      pairs += added.length;
      for (const target of added.filter((each) => !renamed.has(each.path))) {
        const isExact = target.entry.id === deletion.left.id;
        if (!isExact && (pairs > MOST_PAIRS || !(await this.#resembles(deletion.left, target.entry)))) continue;
        const { left, committed } = deletion;
        const moved = committed && (await this.merge(target.path, left, committed, target.entry));
        outcomes.set(target.path, moved ?? CONFLICT);
        outcomes.set(path, null);
        renamed.add(target.path);
      }
    }
    return { outcomes, renamed };
  }

  #entryOf(path: string, source: Version | Entry): Promise<Entry | null> {
    return this.#converter.entryOf(path, source);
  }

  /** When both sides have added a file, it is a conflict unless they added the same contents. */
  async #orConflict(path: string, ours: Entry, theirs: Entry | null): Promise<Outcome> {
    return theirs && (await this.#converter.isSameFile(path, ours.id, theirs.id)) ? ours : CONFLICT;
  }

  /** Returns the base's version with the task's earlier edits applied. `real` is the file in the real folder. */
  async #withEarlier(path: string, earlier: readonly Delta[], real: Entry | null): Promise<Outcome> {
    let current = this.#entries.get(path) ?? null;
    if (isSame(real, current) && !earlier.some(({ isDelivered }) => isDelivered)) return current;
    // Edits that the base already contains are skipped, since the user has committed them.
    let start = earlier.length;
    while (start > 0 && !isSame(await this.#entryOf(path, earlier[start - 1]?.after ?? null), current)) start--;
    for (const delta of joined(earlier.slice(start))) {
      const next = await this.#withDelta(path, delta, current, real);
      if (next === CONFLICT) return CONFLICT;
      current = next;
    }
    return current;
  }

  /**
   * Applies one earlier edit. It counts only as far as the user has left it in their file, unless the branch already
   * has it and the base has not changed the file since.
   */
  async #withDelta(path: string, delta: Delta, current: Entry | null, real: Entry | null): Promise<Outcome> {
    const [before, after] = [await this.#entryOf(path, delta.before), await this.#entryOf(path, delta.after)];
    if (isSame(before, current) && isSame(after, real)) return after;
    const { place, checkout } = this.#scratch;
    // Git's times are in whole seconds, hence the margin.
    const isKept =
      delta.isDelivered && delta.at >= (await lastChangeOf(place, this.#base, checkout.prefix + path)) + 1000;
    if (!isKept && real === null) return after === null ? null : current;
    const without = isKept ? CONFLICT : await this.merge(path, after, real, before);
    if (without !== CONFLICT) {
      const next = await this.merge(path, without, current, real);
      if (next !== CONFLICT) return next;
    }
    const next = await this.merge(path, before, current, after);
    if (next !== CONFLICT) return next;
    // The edit's lines have been overwritten since. Nothing is lost if none of the task's lines is still uncommitted.
    const [added, left] = [await this.#linesOf(after), await this.#linesOf(real)];
    const waiting = added
      .difference(await this.#linesOf(before))
      .intersection(left)
      .difference(await this.#linesOf(current));
    return without === CONFLICT && waiting.size === 0 ? current : CONFLICT;
  }

  /**
   * For a file that the task has deleted, returns the deleted version and the version that the branch would otherwise
   * have had.
   */
  async #deletionIn(
    path: string,
    { earlier, before, after }: Edit,
  ): Promise<{ left: Entry; committed: Entry | null } | null> {
    if (after !== null) return null;
    const last = before === null ? earlier.at(-1) : undefined;
    const left = await this.#entryOf(path, last ? (last.after === null ? last.before : null) : before);
    if (!left) return null;
    const committed = await this.#withEarlier(path, last ? earlier.slice(0, -1) : earlier, left);
    return { left, committed: committed === CONFLICT ? null : committed };
  }

  /** Like git, this treats two files as the same file when they share half their lines. */
  async #resembles(a: Entry, b: Entry): Promise<boolean> {
    const [first, second] = [await this.#linesOf(a), await this.#linesOf(b)];
    return first.size > 0 && first.intersection(second).size * 2 >= Math.max(first.size, second.size);
  }

  async #linesOf(entry: Entry | null): Promise<Set<string>> {
    if (entry && !this.#lines.has(entry.id))
      this.#lines.set(entry.id, distinctLines(await this.#scratch.read(entry.id)));
    return this.#lines.get(entry?.id ?? '') ?? new Set();
  }
}
