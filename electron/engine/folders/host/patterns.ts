import ignore, { type Ignore } from 'ignore';
import { ancestorsOf, fold } from '../names.ts';

/** The library remembers every path that it is asked about, so it is started afresh after this many. */
const MOST_REMEMBERED = 5000;

function parentsOf(path: string): string[] {
  return ancestorsOf(path.replace(/\/$/, ''));
}

/** One ignore file. Paths are relative to it, and a directory's ends in "/". Either Unicode form of a name matches. */
export class Patterns {
  readonly #ignorecase: boolean;
  #whole: Ignore;
  #asked = 0;
  /** By depth: the same patterns, with every directory down to that depth let in again. */
  readonly #opened = new Map<number, Ignore>();

  constructor(text: string, ignorecase: boolean) {
    this.#ignorecase = ignorecase;
    this.#whole = this.#empty().add(this.#spell(text));
  }

  coversParent(path: string): boolean {
    const parent = parentsOf(this.#spell(path)).at(-1);
    return parent !== undefined && this.#whole.ignores(`${parent}/`);
  }

  /** Whether the path itself is ignored, or null when no pattern names it. Another file may have let its parent in. */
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
    // Folding would turn the range [A-z] into another, so it is kept to what the library's own flag cannot match.
    return this.#ignorecase ? text.normalize('NFC').replace(/\P{ASCII}/gu, fold) : text.normalize('NFC');
  }

  #empty(): Ignore {
    return ignore({ ignorecase: this.#ignorecase, allowRelativePaths: true });
  }
}
