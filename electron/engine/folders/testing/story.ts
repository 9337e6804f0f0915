import { sha256 } from '../../base/hash.ts';
import { DIRECTORY, type Entry, modeOf, textOf } from './tree.ts';

/**
 * There are few names, so that edits collide. Some differ only by case, and `c-wal` is the side file of a database `c`.
 */
export const PATHS = [
  'a',
  'a',
  'A',
  'b',
  'b',
  'c',
  'c-wal',
  'd',
  'a/x',
  'b/x',
  'd/x',
  'd/x',
  'd/y',
  'D/x',
  'd/e',
  'd/e/z',
];
const TARGETS = ['b', 'd', '../outside', '.git', 'nowhere'];

/** Makes the random choices of one sequence, and logs what came of them. The same seed gives the same choices. */
export class Story {
  readonly log: string[] = [];
  #serial = 0;
  #state: number;

  constructor(seed: number) {
    this.#state = Number.parseInt(sha256(String(seed)).slice(0, 8), 16) || 1;
  }

  /** Returns a random whole number below `limit`, by xorshift. */
  below(limit: number): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * limit);
  }

  chance(share: number): boolean {
    return this.below(1000) < share * 1000;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  note(what: string, detail?: unknown): void {
    this.log.push(`${what} ${JSON.stringify(detail) ?? ''}`);
  }

  /** Returns a word that is never repeated. */
  word(start: string): string {
    return `${start} ${this.#serial++}`;
  }

  /**
   * Makes a random entry, usually a text that no other edit makes. Its first and last lines are far enough apart to be
   * two hunks.
   */
  entry(who: string, old: Entry | undefined): Entry {
    const roll = this.below(20);
    const text = textOf(old);
    if (roll < 3) return null;
    if (roll < 5) return who === 'user' ? { folder: this.pick([0o700, 0o775, 0o755]) } : DIRECTORY;
    if (roll < 7) return { link: this.pick(TARGETS) };
    const mode = this.chance(0.25) ? this.pick([0o600, 0o755, 0o666, 0o644]) : modeOf(old);
    if (roll < 9 && text !== null) return { text, mode };
    const lines = (text ?? 'top\n1\n2\n3\n4\n5\n6\n7\n8\nend\n').split('\n');
    for (const end of this.pick([[0], [9], [0, 9]])) lines[end] = this.word(who);
    return { text: lines.join('\n'), mode };
  }
}
