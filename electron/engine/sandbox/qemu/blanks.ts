import { mkdir, mkdtemp, readdir, rename, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { unlessAborted } from '../../base/abort.ts';
import { SCRIPTS } from '../sandbox.ts';
import { spaceTaken } from '../space.ts';
import { type BootOptions, boot } from './boot.ts';
import { copyDisk } from './disk.ts';
import { openState, type SavedState } from './state.ts';

/**
 * Each sandbox size and version in use needs a snapshot. Those used within the last hour are kept beyond this limit.
 */
const KEPT = 2;
const RECENT_MS = 60 * 60 * 1000;

/**
 * The cache of base snapshots, from which new tasks start quickly. A base snapshot is a machine that was booted, given
 * nothing of the user's, and suspended.
 */
export class Blanks {
  readonly #folder: string;
  readonly #queue = pLimit(1);
  /** This engine does not retry a snapshot that failed to save or to wake. */
  readonly #hopeless = new Set<string>();

  constructor(cache: string) {
    this.#folder = join(cache, 'blanks');
  }

  /** Creates the snapshot for these options unless it exists. Resolves to false if there can be none. */
  ensure(options: Omit<BootOptions, 'directory'>, fit: string): Promise<boolean> {
    const ensuring = this.#queue(async () => {
      options.signal.throwIfAborted();
      if (this.#hopeless.has(fit)) return false;
      if (await this.#has(fit)) return true;
      await this.#make(options, fit);
      if (await this.#has(fit)) return true;
      this.#hopeless.add(fit);
      return false;
    });
    // A caller that is queued behind another may leave on abort. A lone caller waits for its aborted boot to end.
    return this.#queue.activeCount + this.#queue.pendingCount > 1 ? unlessAborted(ensuring, options.signal) : ensuring;
  }

  /** Copies the snapshot's disk to `directory`, and returns the saved memory that goes with that disk. */
  async take(fit: string, directory: string): Promise<SavedState | null> {
    const blank = join(this.#folder, fit);
    const state = await openState(blank, fit);
    if (!state) return null;
    try {
      await copyDisk(blank, directory);
      await utimes(blank, new Date(), new Date()).catch(() => {});
      return state;
    } catch {
      await state[Symbol.asyncDispose]();
      return null;
    }
  }

  bytes(): Promise<number> {
    return spaceTaken(this.#folder);
  }

  /** Deletes a snapshot that failed to wake. */
  async discard(fit: string): Promise<void> {
    this.#hopeless.add(fit);
    await rm(join(this.#folder, fit), { recursive: true, force: true });
  }

  async #has(fit: string): Promise<boolean> {
    await using state = await openState(join(this.#folder, fit), fit);
    return state !== null;
  }

  async #make(options: Omit<BootOptions, 'directory'>, fit: string): Promise<void> {
    // If the cache cannot be written, machines just boot more slowly.
    const directory = await this.#makeRoom().catch(() => null);
    if (!directory) return;
    try {
      const network = { ...options.network, variables: {} };
      const sandbox = await boot({ ...options, network, directory, stateKey: undefined });
      await sandbox.runScript(`. ${SCRIPTS}/warm`, '/', () => {}).then(({ outcome }) => outcome.catch(() => {}));
      await sandbox.suspend();
      if (await this.#has(fit)) return;
      await rm(join(this.#folder, fit), { recursive: true, force: true });
      // The rename fails if another engine has stored the same snapshot first.
      await rename(directory, join(this.#folder, fit)).catch(() => {});
    } finally {
      await rm(directory, { recursive: true, force: true });
    }
  }

  async #makeRoom(): Promise<string> {
    await mkdir(this.#folder, { recursive: true });
    const paths = (await readdir(this.#folder)).map((name) => join(this.#folder, name));
    const used = await Promise.all(
      paths.map(async (path) => ({ path, at: (await stat(path).catch(() => null))?.mtimeMs ?? 0 })),
    );
    for (const { path, at } of used.sort((a, b) => b.at - a.at).slice(KEPT - 1))
      if (Date.now() - at > RECENT_MS) await rm(path, { recursive: true, force: true });
    return mkdtemp(join(this.#folder, 'making-'));
  }
}
