import ignore, { type Ignore } from 'ignore';
import { ancestorsOf, fold } from '../names.ts';

/** The `ignore` library caches every path that it is asked about, so it is recreated after this many. */
const MOST_REMEMBERED = 5000;

function parentsOf(path: string): string[] {
  return ancestorsOf(path.replace(/\/$/, ''));
}

/**
 * The patterns of one ignore file. Paths are relative to the file, and a directory's path ends in "/". Both Unicode
 * forms of a name match.
 */
export class Patterns {
  readonly #ignorecase: boolean;
  #whole: Ignore;
  #asked = 0;
  /** For each depth, the same patterns with every directory down to that depth un-ignored. */
  readonly #opened = new Map<number, Ignore>();

  constructor(text: string, ignorecase: boolean) {
    this.#ignorecase = ignorecase;
    this.#whole = this.#empty().add(this.#spell(text));
  }

  coversParent(path: string): boolean {
    const parent = parentsOf(this.#spell(path)).at(-1);
    return parent !== undefined && this.#whole.ignores(`${parent}/`);
  }

  /**
   * Returns whether the path itself is ignored, or null if no pattern names it. Ignored parents do not count, since
   * another file may have let them in.
   */
  verdict(path: string): boolean | null {
    if (++this.#asked % MOST_REMEMBERED === 0) {
      this.#whole = this.#empty().add(this.#whole);
      this.#opened.clear();
    }
    const rules = this.coversParent(path) ? this.#openedTo(parentsOf(path).length) : this.#whole;
    const { ignored, unignored } = rules.test(this.#spell(path));
    return ignored || unignored ? ignored : null;
  }

  #openedTo(depth: number): Ignore {
    let rules = this.#opened.get(depth);
    if (!rules) {
      const parents = Array.from({ length: depth }, (_, index) => `!/${'*/'.repeat(index + 1)}`);
      rules = this.#empty().add(this.#whole).add(parents);
      this.#opened.set(depth, rules);
    }
    return rules;
  }

  #spell(text: string): string {
    if (/^[ -~]*$/.test(text)) return text;
    // Folding ASCII would change ranges such as [A-z], so only letters that the library's own flag cannot match are
    // folded.
    return this.#ignorecase ? text.normalize('NFC').replace(/\P{ASCII}/gu, fold) : text.normalize('NFC');
  }

  #empty(): Ignore {
    return ignore({ ignorecase: this.#ignorecase, allowRelativePaths: true });
  }
}
