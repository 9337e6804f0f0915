import { mkdir, mkdtemp, readdir, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { unlessAborted } from '../../base/abort.ts';
import { measureDiskUsage } from '../../base/disk-usage.ts';
import { removeWithRetry, renameWithRetry } from '../../base/held-files.ts';
import { copyBlankDisk } from './disk.ts';
import { openSavedState, type SavedState } from './saved-state.ts';

/**
 * Each sandbox size and version in use needs a base snapshot and a kernel snapshot. Those used within the last hour are
 * kept beyond this limit.
 */
const MAX_SNAPSHOTS = 4;
const RECENT_MS = 60 * 60 * 1000;

/** Saves a machine in the given directory, with the key that it is to be found by. */
export type SnapshotMaker = (directory: string) => Promise<void>;

/** The cache of saved machines that have held nothing of the user's, and that all tasks start from. */
export class SnapshotCache {
  readonly #folder: string;
  readonly #queue = pLimit(1);
  /** This engine does not retry a snapshot that failed to save or to wake. */
  readonly #unusableKeys = new Set<string>();

  constructor(cache: string) {
    this.#folder = join(cache, 'blanks');
  }

  /** Makes the snapshot unless it exists. Resolves to false if there can be none. */
  async ensure(key: string, make: SnapshotMaker, signal: AbortSignal): Promise<boolean> {
    if (this.#unusableKeys.has(key)) return false;
    // A snapshot that exists does not wait for the making of another.
    if (await this.#has(key)) return true;
    const ensuring = this.#queue(async () => {
      signal.throwIfAborted();
      if (this.#unusableKeys.has(key)) return false;
      if (await this.#has(key)) return true;
      await this.#create(key, make);
      if (await this.#has(key)) return true;
      this.#unusableKeys.add(key);
      return false;
    });
    // A caller that is queued behind another may leave on abort. A lone caller waits for its aborted boot to end.
    return this.#queue.activeCount + this.#queue.pendingCount > 1 ? unlessAborted(ensuring, signal) : ensuring;
  }

  /** Opens the snapshot's saved memory, and marks the snapshot as used. */
  async open(key: string): Promise<SavedState | null> {
    const snapshot = join(this.#folder, key);
    await utimes(snapshot, new Date(), new Date()).catch(() => {});
    return openSavedState(snapshot, key);
  }

  /** Copies the snapshot's disk to `directory`, and returns the saved memory that goes with that disk. */
  async copyTo(key: string, directory: string): Promise<SavedState | null> {
    const state = await this.open(key);
    if (!state) return null;
    try {
      await copyBlankDisk(join(this.#folder, key), directory);
      return state;
    } catch {
      await state[Symbol.asyncDispose]();
      return null;
    }
  }

  measure(): Promise<number> {
    return measureDiskUsage(this.#folder);
  }

  /** Deletes a snapshot that failed to wake. */
  async discard(key: string): Promise<void> {
    this.#unusableKeys.add(key);
    await removeWithRetry(join(this.#folder, key), { recursive: true, force: true });
  }

  async #has(key: string): Promise<boolean> {
    await using state = await openSavedState(join(this.#folder, key), key);
    return state !== null;
  }

  async #create(key: string, make: SnapshotMaker): Promise<void> {
    // If the cache cannot be written, machines just boot more slowly.
    const directory = await this.#pruneAndMakeFolder().catch(() => null);
    if (!directory) return;
    try {
      await make(directory);
      if (await this.#has(key)) return;
      await removeWithRetry(join(this.#folder, key), { recursive: true, force: true });
      // The rename fails if another engine has stored the same snapshot first.
      await renameWithRetry(directory, join(this.#folder, key)).catch(() => {});
    } finally {
      await removeWithRetry(directory, { recursive: true, force: true });
    }
  }

  async #pruneAndMakeFolder(): Promise<string> {
    await mkdir(this.#folder, { recursive: true });
    const paths = (await readdir(this.#folder)).map((name) => join(this.#folder, name));
    const used = await Promise.all(
      paths.map(async (path) => ({ path, at: (await stat(path).catch(() => null))?.mtimeMs ?? 0 })),
    );
    for (const { path, at } of used.sort((a, b) => b.at - a.at).slice(MAX_SNAPSHOTS - 1))
      if (Date.now() - at > RECENT_MS) await removeWithRetry(path, { recursive: true, force: true });
    return mkdtemp(join(this.#folder, 'making-'));
  }
}
