import type { Difference } from './scan.ts';

/** One file that keeps changing holds up the others for this long. */
export const MAX_FILE_HOLD_MS = 2 * 60_000;
/** A stream of new files holds up those that have settled for this long. */
export const MAX_BATCH_HOLD_MS = 15 * 60_000;

interface Pending {
  difference: Difference;
  foundAt: number;
  changedAt: number;
}

/**
 * Decides, from one scan after another, when the differences in a folder have settled. It does no I/O, and compares only
 * stamps. `Recorder` then checks for open files and placeholders.
 */
export class Settling {
  readonly #settleMs: number;
  #pending = new Map<string, Pending>();
  /** Since when settled files have been waiting for others. */
  #heldSince: number | null = null;

  constructor(settleMs: number) {
    this.#settleMs = settleMs;
  }

  get paths(): string[] {
    return [...this.#pending.keys()];
  }

  get isEmpty(): boolean {
    return this.#pending.size === 0;
  }

  /** Whether some difference is so new that the next scan should come soon. */
  hasRecent(now: number): boolean {
    return (
      this.#heldSince !== null || [...this.#pending.values()].some(({ foundAt }) => now - foundAt < MAX_FILE_HOLD_MS)
    );
  }

  /**
   * Takes the result of a scan that covered all of `paths`, and ran from `began` to `now`. Returns the differences that
   * may be recorded.
   */
  update(differences: readonly Difference[], began: number, now: number): Difference[] {
    const all = differences.map((difference): Pending => {
      const last = this.#pending.get(difference.path);
      const changedAt = last?.difference.fullStamp === difference.fullStamp ? last.changedAt : now;
      return { difference, foundAt: last?.foundAt ?? now, changedAt };
    });
    this.#pending = new Map(all.map((each) => [each.difference.path, each]));
    const { settled = [], changing = [] } = Object.groupBy(all, ({ changedAt }) =>
      began - changedAt >= this.#settleMs ? 'settled' : 'changing',
    );
    if (settled.length > 0 && changing.some(({ foundAt }) => now - foundAt < MAX_FILE_HOLD_MS)) {
      this.#heldSince ??= now;
      if (now - this.#heldSince < MAX_BATCH_HOLD_MS) return [];
    }
    this.#heldSince = null;
    return settled.map(({ difference }) => difference);
  }

  forget(paths: readonly string[]): void {
    for (const path of paths) this.#pending.delete(path);
  }
}
