import ignore, { type Ignore } from 'ignore';
import { getOrCreate } from '../../../base/collections.ts';
import { ancestorsOf, foldName } from '../../state/paths.ts';

/** The `ignore` library caches every path that it is asked about, so it is recreated after this many. */
const MAX_CACHED_PATHS = 5000;

function listParents(path: string): string[] {
  return ancestorsOf(path.replace(/\/$/, ''));
}

/**
 * The patterns of one ignore file. Paths are relative to the file, and a directory's path ends in "/". Both Unicode
 * forms of a name match.
 */
export class IgnorePatterns {
  readonly #ignorecase: boolean;
  #matcher: Ignore;
  #queryCount = 0;
  /** For each depth, the same patterns with every directory down to that depth un-ignored. */
  readonly #matchersByDepth = new Map<number, Ignore>();

  constructor(text: string, ignorecase: boolean) {
    this.#ignorecase = ignorecase;
    this.#matcher = this.#newMatcher().add(this.#normalize(text));
  }

  ignoresParent(path: string): boolean {
    const parent = listParents(this.#normalize(path)).at(-1);
    return parent !== undefined && this.#matcher.ignores(`${parent}/`);
  }

  /**
   * Returns whether the path itself is ignored, or null if no pattern names it. Ignored parents do not count, since
   * another file may have let them in.
   */
  match(path: string): boolean | null {
    if (++this.#queryCount % MAX_CACHED_PATHS === 0) {
      this.#matcher = this.#newMatcher().add(this.#matcher);
      this.#matchersByDepth.clear();
    }
    const rules = this.ignoresParent(path) ? this.#getMatcherForDepth(listParents(path).length) : this.#matcher;
    const { ignored, unignored } = rules.test(this.#normalize(path));
    return ignored || unignored ? ignored : null;
  }

  #getMatcherForDepth(depth: number): Ignore {
    return getOrCreate(this.#matchersByDepth, depth, () => {
      const parents = Array.from({ length: depth }, (_, index) => `!/${'*/'.repeat(index + 1)}`);
      return this.#newMatcher().add(this.#matcher).add(parents);
    });
  }

  #normalize(text: string): string {
    if (/^[ -~]*$/.test(text)) return text;
    // Folding ASCII would change ranges such as [A-z], so only letters that the library's own flag cannot match are
    // folded.
    return this.#ignorecase ? text.normalize('NFC').replace(/\P{ASCII}/gu, foldName) : text.normalize('NFC');
  }

  #newMatcher(): Ignore {
    return ignore({ ignorecase: this.#ignorecase, allowRelativePaths: true });
  }
}
