import { mkdir, mkdtemp, readdir, rename, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { unlessAborted } from '../../base/abort.ts';
import { SCRIPTS } from '../sandbox.ts';
import { spaceTaken } from '../space.ts';
import { type BootOptions, boot } from './boot.ts';
import { copyDisk } from './disk.ts';
import { openState, type SavedState } from './state.ts';

/** One is needed for each size and version in use. Those that were used within the hour stay in any case. */
const KEPT = 2;
const RECENT_MS = 60 * 60 * 1000;

/** The cache of blank machines: each was booted, given nothing of any user's, and suspended. New tasks start from them. */
export class Blanks {
  readonly #folder: string;
  readonly #queue = pLimit(1);
  /** What could not be saved is not tried again by this engine. */
  readonly #hopeless = new Set<string>();

  constructor(cache: string) {
    this.#folder = join(cache, 'blanks');
  }

  /** Makes the one for these options, unless it is there. False when there is none to be had. */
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
    // Its own boot ends on the signal too, and has to be waited for.
    return this.#queue.activeCount + this.#queue.pendingCount > 1 ? unlessAborted(ensuring, options.signal) : ensuring;
  }

  /** Gives `directory` a copy of its disk, and returns the memory that goes with that. */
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

  /** For one that did not wake. */
  async discard(fit: string): Promise<void> {
    this.#hopeless.add(fit);
    await rm(join(this.#folder, fit), { recursive: true, force: true });
  }

  async #has(fit: string): Promise<boolean> {
    await using state = await openState(join(this.#folder, fit), fit);
    return state !== null;
  }

  async #make(options: Omit<BootOptions, 'directory'>, fit: string): Promise<void> {
    // A cache that cannot be written only costs time.
    const directory = await this.#makeRoom().catch(() => null);
    if (!directory) return;
    try {
      const network = { ...options.network, variables: {} };
      const sandbox = await boot({ ...options, network, directory, stateKey: undefined });
      await sandbox.runScript(`. ${SCRIPTS}/warm`, '/', () => {}).then(({ outcome }) => outcome.catch(() => {}));
      await sandbox.suspend();
      if (await this.#has(fit)) return;
      await rm(join(this.#folder, fit), { recursive: true, force: true });
      // Another engine may have been quicker.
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
