import { mkdir, mkdtemp, readdir, rename, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { unlessAborted } from '../../base/abort.ts';
import { measureDiskUsage } from '../../base/disk-usage.ts';
import { GUEST_SCRIPTS } from '../sandbox.ts';
import { type BootOptions, bootQemu } from './boot.ts';
import { copyDisk } from './disk.ts';
import { openSavedState, type SavedState } from './saved-state.ts';

/**
 * Each sandbox size and version in use needs a snapshot. Those used within the last hour are kept beyond this limit.
 */
const MAX_SNAPSHOTS = 2;
const RECENT_MS = 60 * 60 * 1000;

/**
 * The cache of base snapshots, from which new tasks start quickly. A base snapshot is a machine that was booted, given
 * nothing of the user's, and suspended.
 */
export class BaseSnapshots {
  readonly #folder: string;
  readonly #queue = pLimit(1);
  /** This engine does not retry a snapshot that failed to save or to wake. */
  readonly #unusableKeys = new Set<string>();

  constructor(cache: string) {
    this.#folder = join(cache, 'blanks');
  }

  /** Creates the snapshot for these options unless it exists. Resolves to false if there can be none. */
  ensure(options: Omit<BootOptions, 'directory'>, snapshotKey: string): Promise<boolean> {
    const ensuring = this.#queue(async () => {
      options.signal.throwIfAborted();
      if (this.#unusableKeys.has(snapshotKey)) return false;
      if (await this.#has(snapshotKey)) return true;
      await this.#create(options, snapshotKey);
      if (await this.#has(snapshotKey)) return true;
      this.#unusableKeys.add(snapshotKey);
      return false;
    });
    // A caller that is queued behind another may leave on abort. A lone caller waits for its aborted boot to end.
    return this.#queue.activeCount + this.#queue.pendingCount > 1 ? unlessAborted(ensuring, options.signal) : ensuring;
  }

  /** Copies the snapshot's disk to `directory`, and returns the saved memory that goes with that disk. */
  async copyTo(snapshotKey: string, directory: string): Promise<SavedState | null> {
    const snapshot = join(this.#folder, snapshotKey);
    const state = await openSavedState(snapshot, snapshotKey);
    if (!state) return null;
    try {
      await copyDisk(snapshot, directory);
      await utimes(snapshot, new Date(), new Date()).catch(() => {});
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
  async discard(snapshotKey: string): Promise<void> {
    this.#unusableKeys.add(snapshotKey);
    await rm(join(this.#folder, snapshotKey), { recursive: true, force: true });
  }

  async #has(snapshotKey: string): Promise<boolean> {
    await using state = await openSavedState(join(this.#folder, snapshotKey), snapshotKey);
    return state !== null;
  }

  async #create(options: Omit<BootOptions, 'directory'>, snapshotKey: string): Promise<void> {
    // If the cache cannot be written, machines just boot more slowly.
    const directory = await this.#pruneAndMakeFolder().catch(() => null);
    if (!directory) return;
    try {
      const network = { ...options.network, variables: {} };
      const sandbox = await bootQemu({ ...options, network, directory, encryptionKey: undefined });
      await sandbox.runScript(`. ${GUEST_SCRIPTS}/warm`, '/', () => {}).then(({ outcome }) => outcome.catch(() => {}));
      await sandbox.suspend();
      if (await this.#has(snapshotKey)) return;
      await rm(join(this.#folder, snapshotKey), { recursive: true, force: true });
      // The rename fails if another engine has stored the same snapshot first.
      await rename(directory, join(this.#folder, snapshotKey)).catch(() => {});
    } finally {
      await rm(directory, { recursive: true, force: true });
    }
  }

  async #pruneAndMakeFolder(): Promise<string> {
    await mkdir(this.#folder, { recursive: true });
    const paths = (await readdir(this.#folder)).map((name) => join(this.#folder, name));
    const used = await Promise.all(
      paths.map(async (path) => ({ path, at: (await stat(path).catch(() => null))?.mtimeMs ?? 0 })),
    );
    for (const { path, at } of used.sort((a, b) => b.at - a.at).slice(MAX_SNAPSHOTS - 1))
      if (Date.now() - at > RECENT_MS) await rm(path, { recursive: true, force: true });
    return mkdtemp(join(this.#folder, 'making-'));
  }
}
