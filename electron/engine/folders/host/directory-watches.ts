import { type FSWatcher, watch } from 'node:fs';
import { basename } from 'node:path';
import { isAbsent } from '../../base/errors.ts';
import { decodePath, joinPath, parentOf } from '../state/paths.ts';
import { withFastWalk } from './fast-walk.ts';
import { errorCode, HostFolder, toDirectoryIdentity } from './folder.ts';

export interface WatchListener {
  isWithheld(directory: string): boolean;
  /** Whether this is the name of one of the writer's temporary files, whose events are dropped. */
  isTemporary(name: string): boolean;
  /** Something happened to the entry at this path. */
  onEvent(path: string): void;
  /** A directory has begun to be watched. Anything may have happened in it before. */
  onWatch(directory: string): void;
  onError(error: unknown): void;
}

interface Watch {
  watcher: FSWatcher;
  identity: string;
  subdirectories: Set<string>;
}

/** A scan reports a directory that may not be read, and one that is gone has caused an event in its parent. */
function isExpected(error: unknown): boolean {
  return isAbsent(error) || errorCode(error) === 'EACCES' || errorCode(error) === 'EPERM';
}

/**
 * Watches each directory of a folder that is not withheld, for Linux, which has no recursive watch. Node's own imitation
 * of one watches every file, and enters withheld folders.
 */
export class DirectoryWatches {
  /** Resolves when the directories that were there at the start are watched, or after `close`. */
  readonly ready: Promise<void>;
  readonly #root: string;
  readonly #listener: WatchListener;
  readonly #watches = new Map<string, Watch>();
  readonly #withheld = new Set<string>();
  /** The paths at which a directory may have come, gone or been replaced. */
  readonly #pending: Set<string>;
  /** The directories that have yet to be watched, and need no look at their entries or at the rules. */
  readonly #known: Set<string>;
  readonly #host: Promise<HostFolder>;
  #isWorking = false;
  #isClosed = false;

  /**
   * `known` are the sorted directories that an earlier scan has found, which saves walking the folder. `watchMissing` must
   * then be called after the next full scan.
   */
  constructor(root: string, listener: WatchListener, known: readonly string[] = []) {
    this.#known = new Set(known);
    this.#pending = new Set(['', ...known]);
    this.#root = root;
    this.#listener = listener;
    this.#host = withFastWalk(new HostFolder(root));
    this.ready = this.#work();
  }

  /** Whether the folder itself is watched. After it has gone, no event tells of its return. */
  get hasRoot(): boolean {
    return this.#watches.has('');
  }

  /** Watches the directories that are no longer withheld, and the folder itself if it has come back. */
  recheck(): void {
    for (const directory of this.#withheld) if (!this.#listener.isWithheld(directory)) this.#schedule(directory);
    if (!this.hasRoot) this.#schedule('');
  }

  /** Watches those of these directories that are not watched yet. */
  watchMissing(directories: Iterable<string>): void {
    for (const directory of directories) if (!this.#watches.has(directory)) this.#schedule(directory);
  }

  close(): void {
    this.#isClosed = true;
    this.#pending.clear();
    for (const { watcher } of this.#watches.values()) watcher.close();
    this.#watches.clear();
  }

  #schedule(path: string): void {
    if (this.#isClosed) return;
    this.#pending.add(path);
    if (!this.#isWorking) void this.#work();
  }

  async #work(): Promise<void> {
    this.#isWorking = true;
    const host = await this.#host;
    // The loop also visits the paths that are added while it runs.
    for (const path of this.#pending) {
      this.#pending.delete(path);
      await this.#update(host, path).catch((error) => isExpected(error) || this.#listener.onError(error));
    }
    this.#isWorking = false;
  }

  async #update(host: HostFolder, path: string): Promise<void> {
    const isKnown = this.#known.delete(path);
    const stats = await host.stat(path);
    const identity = stats?.isDirectory() ? toDirectoryIdentity(stats) : null;
    const parent = path === '' ? null : this.#watches.get(parentOf(path));
    this.#withheld.delete(path);
    if (identity !== this.#watches.get(path)?.identity) this.#unwatch(path);
    if (identity === null || parent === undefined || this.#isClosed) return;
    if (parent && !isKnown && this.#listener.isWithheld(path)) return void this.#withheld.add(path);

    // A new directory can have the identity of the deleted one, so it is watched anew in any case.
    const old = this.#watches.get(path);
    const watcher = watch(host.toAbsolute(path), { encoding: 'buffer' }, (event, name) =>
      this.#onEvent(path, event, decodePath(name ?? Buffer.alloc(0))),
    ).on('error', this.#listener.onError);
    old?.watcher.close();
    this.#watches.set(path, { watcher, identity, subdirectories: old?.subdirectories ?? new Set() });
    parent?.subdirectories.add(path);
    this.#listener.onWatch(path);
    for (const name of isKnown ? [] : await host.listDirectories(path))
      if (!this.#watches.has(joinPath(path, name))) this.#schedule(joinPath(path, name));
  }

  #onEvent(directory: string, event: string, name: string): void {
    if (this.#listener.isTemporary(name)) return;
    const path = joinPath(directory, name);
    this.#listener.onEvent(path);
    if (event !== 'rename') return;
    this.#schedule(path);
    // An event of the watched directory itself carries that directory's name.
    if (directory === '' && name === basename(this.#root)) this.#schedule('');
  }

  #unwatch(path: string): void {
    const found = this.#watches.get(path);
    if (!found) return;
    for (const subdirectory of found.subdirectories) this.#unwatch(subdirectory);
    found.watcher.close();
    this.#watches.get(parentOf(path))?.subdirectories.delete(path);
    this.#watches.delete(path);
  }
}
