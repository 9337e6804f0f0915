import { LIMITS } from '../../../protocol/limits.ts';
import type { Copy } from '../copy.ts';
import { isText } from '../text.ts';
import { asFile } from '../version.ts';
import { inFolder } from './checkout.ts';
import type { Entry } from './objects.ts';
import type { ScratchObjects } from './scratch.ts';

/** A shorter line, such as a closing brace, turns up anywhere. */
const SHORTEST_LINE = 12;
const MOST_FILES = 1000;

/** The lines of a file that are not blank, without the space around them. */
export function distinctLines(bytes: Buffer | null): Set<string> {
  const lines = bytes?.toString('latin1').split('\n') ?? [];
  return new Set(lines.map((line) => line.trim()).filter(Boolean));
}

/** The user's uncommitted lines, by which they are known when the task has copied or moved them to another file. */
export class Drafts {
  readonly #scratch: ScratchObjects;
  readonly #base: ReadonlyMap<string, Entry>;
  /** By path. */
  readonly #lines = new Map<string, Set<string>>();

  private constructor(scratch: ScratchObjects, base: ReadonlyMap<string, Entry>) {
    this.#scratch = scratch;
    this.#base = base;
  }

  /** `paths` are those that git calls changed, and `work` is what the branch has where the task has worked. */
  static async read(
    copy: Copy,
    scratch: ScratchObjects,
    paths: readonly string[],
    base: ReadonlyMap<string, Entry>,
    work: ReadonlyMap<string, Entry | null>,
  ): Promise<Drafts> {
    const drafts = new Drafts(scratch, base);
    const some = paths.slice(0, MOST_FILES);
    await scratch.preload(some.flatMap((path) => base.get(path)?.id ?? [])).catch(() => {});
    for (const path of some) {
      const name = inFolder(scratch.checkout, path);
      const file = asFile(copy.ledger.get(name).base);
      const bytes = file && file.size <= LIMITS.diffFile ? await copy.load(name, file) : null;
      if (!bytes || !isText(bytes)) continue;
      const known = (await drafts.#linesOf(base.get(path))).union(await drafts.#linesOf(work.get(path)));
      const lines = [...distinctLines(bytes).difference(known)].filter((line) => line.length >= SHORTEST_LINE);
      if (lines.length > 0) drafts.#lines.set(path, new Set(lines));
    }
    return drafts;
  }

  /** The other file that has half or more of its uncommitted lines among those that this version adds. */
  async sourceOf(path: string, entry: Entry | null | undefined): Promise<string | null> {
    if (this.#lines.size === 0 || !entry) return null;
    const added = (await this.#linesOf(entry)).difference(await this.#linesOf(this.#base.get(path)));
    for (const [source, lines] of this.#lines)
      if (source !== path && lines.intersection(added).size * 2 >= lines.size) return source;
    return null;
  }

  /** Whether these bytes, the task's version of a file, have none of its uncommitted lines left. */
  isGoneFrom(path: string, bytes: Buffer | null): boolean {
    return distinctLines(bytes).isDisjointFrom(this.#lines.get(path) ?? new Set());
  }

  async #linesOf(entry: Entry | null | undefined): Promise<Set<string>> {
    return distinctLines(entry?.mode.startsWith('100') ? await this.#scratch.read(entry.id) : null);
  }
}
