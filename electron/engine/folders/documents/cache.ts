import type { Comparison } from '../../../protocol/review.ts';

/** The latest comparisons, up to a total of characters. They are kept as JSON, whose size is known. */
export class Comparisons {
  readonly #entries = new Map<string, string>();
  readonly #limit: number;
  #size = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get(key: string): Comparison | null {
    const json = this.#entries.get(key);
    if (json === undefined) return null;
    this.#put(key, json);
    return JSON.parse(json);
  }

  set(key: string, comparison: Comparison): void {
    this.#put(key, JSON.stringify(comparison));
  }

  #put(key: string, json: string): void {
    this.#drop(key);
    this.#entries.set(key, json);
    this.#size += json.length;
    for (const oldest of this.#entries.keys()) {
      if (this.#size <= this.#limit) break;
      this.#drop(oldest);
    }
  }

  #drop(key: string): void {
    this.#size -= this.#entries.get(key)?.length ?? 0;
    this.#entries.delete(key);
  }
}
