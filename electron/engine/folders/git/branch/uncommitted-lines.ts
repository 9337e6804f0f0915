import { LIMITS } from '../../../../protocol/limits.ts';
import { isText } from '../../changes/text.ts';
import type { Copy } from '../../copy.ts';
import { asFile } from '../../state/version.ts';
import { toFolderPath } from '../host/checkout.ts';
import type { GitEntry, TreeChanges, TreeEntries } from '../host/objects.ts';
import type { ScratchObjects } from '../host/scratch.ts';

/** A shorter line, such as a closing brace, is too common to prove anything. */
const MIN_LINE_LENGTH = 12;
const MAX_FILES = 1000;

/** Returns the lines of a file that are not blank, trimmed. */
export function distinctLines(bytes: Buffer | null): Set<string> {
  const lines = bytes?.toString('latin1').split('\n') ?? [];
  return new Set(lines.map((line) => line.trim()).filter(Boolean));
}

/** Holds the user's uncommitted lines, to recognise them when the task has copied or moved them to another file. */
export class UncommittedLines {
  readonly #scratch: ScratchObjects;
  readonly #base: TreeEntries;
  /** The uncommitted lines of each path. */
  readonly #lines = new Map<string, Set<string>>();

  private constructor(scratch: ScratchObjects, base: TreeEntries) {
    this.#scratch = scratch;
    this.#base = base;
  }

  /**
   * `paths` are the files that git reports as changed. `work` is what the branch has at the paths that the task worked
   * on.
   */
  static async read(
    copy: Copy,
    scratch: ScratchObjects,
    paths: readonly string[],
    base: TreeEntries,
    work: TreeChanges,
  ): Promise<UncommittedLines> {
    const result = new UncommittedLines(scratch, base);
    const some = paths.slice(0, MAX_FILES);
    await scratch.preload(some.flatMap((path) => base.get(path)?.id ?? [])).catch(() => {});
    for (const path of some) {
      const name = toFolderPath(scratch.checkout, path);
      const file = asFile(copy.ledger.get(name).base);
      const bytes = file && file.size <= LIMITS.diffFile ? await copy.loadVersion(name, file) : null;
      if (!bytes || !isText(bytes)) continue;
      const known = (await result.#readLines(base.get(path))).union(await result.#readLines(work.get(path)));
      const lines = [...distinctLines(bytes).difference(known)].filter((line) => line.length >= MIN_LINE_LENGTH);
      if (lines.length > 0) result.#lines.set(path, new Set(lines));
    }
    return result;
  }

  /** Finds another file of which this version adds at least half of the uncommitted lines. */
  async findSource(path: string, entry: GitEntry | null | undefined): Promise<string | null> {
    if (this.#lines.size === 0 || !entry) return null;
    const added = (await this.#readLines(entry)).difference(await this.#readLines(this.#base.get(path)));
    for (const [source, lines] of this.#lines)
      if (source !== path && lines.intersection(added).size * 2 >= lines.size) return source;
    return null;
  }

  /** Whether the task's version of a file, given as `bytes`, has none of that file's uncommitted lines left. */
  isGoneFrom(path: string, bytes: Buffer | null): boolean {
    return distinctLines(bytes).isDisjointFrom(this.#lines.get(path) ?? new Set());
  }

  async #readLines(entry: GitEntry | null | undefined): Promise<Set<string>> {
    return distinctLines(entry?.mode.startsWith('100') ? await this.#scratch.read(entry.id) : null);
  }
}
