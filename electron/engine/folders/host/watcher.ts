import { type FSWatcher, watch } from 'node:fs';
import { sep } from 'node:path';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { nameOf, parentOf } from '../state/paths.ts';
import { DirectoryWatches } from './directory-watches.ts';
import { isIgnoreFile } from './withholding/ignore-files.ts';

/** With more hints than this, one full scan is cheaper. */
const MAX_HINTS = 2000;
/** The writer's temporary files are never scanned. */
const WRITERS_FILE = /^\.guesthouse-.*\.tmp$/s;

export interface WatcherOptions {
  root: string;
  /** The sorted directories that an earlier scan has found. With these, call `watchMissing` after the next full scan. */
  known?: readonly string[];
  isWithheld(directory: string): boolean;
  /** Whether some ignore file is a link to this path. */
  isLinkedRules?(path: string): boolean;
  onHint(): void;
  /** Called at most once. After that, `takeHints` always asks for a full scan. */
  onFailure(reason: string): void;
}

/**
 * Collects hints about where a real folder has changed. Events can be lost, so hints never replace a turn's full scan.
 */
export class FolderWatcher {
  /** On Linux this has a watch for each directory. macOS and Windows have one recursive watch instead. */
  #directories: DirectoryWatches | undefined;
  #recursive: FSWatcher | undefined;
  readonly #options: WatcherOptions;
  #hints: Set<string> | 'all' = new Set();
  readonly #settled = Promise.withResolvers<void>();
  #ready = false;
  #failed = false;

  constructor(options: WatcherOptions) {
    this.#options = options;
    const { root, isWithheld } = options;
    const onError = (error: unknown): void => this.fail(getErrorMessage(error));
    const onReady = (): void => {
      this.#ready = true;
      this.#hints = 'all';
      this.#settled.resolve();
    };
    if (process.platform === 'linux') {
      const onWatch = (directory: string): void => void (this.#ready && this.#addHint(directory));
      const isTemporary = (name: string): boolean => WRITERS_FILE.test(name);
      const listener = { isWithheld, isTemporary, onEvent: (path: string) => this.#onEvent(path), onWatch, onError };
      this.#directories = new DirectoryWatches(root, listener, options.known);
      void this.#directories.ready.then(onReady);
      return;
    }
    try {
      // An event without a name means that events were lost.
      this.#recursive = watch(root, { recursive: true }, (_, name) =>
        name ? this.#onEvent(name.replaceAll(sep, '/')) : this.#addHint(null),
      ).on('error', onError);
      onReady();
    } catch (error) {
      onError(error);
    }
  }

  /** Resolves when every directory is watched, or when the watcher has closed. */
  get ready(): Promise<void> {
    return this.#settled.promise;
  }

  /** Returns the directories that may have changed since the last call, or `all`. */
  takeHints(): Set<string> | 'all' {
    const hints = this.#ready && !this.#failed && this.#directories?.hasRoot !== false ? this.#hints : 'all';
    this.#hints = new Set();
    return hints;
  }

  /** Call this when the rules may have changed, so that directories which are no longer withheld get watched. */
  recheck(): void {
    this.#directories?.recheck();
  }

  /** Makes sure that the directories which a full scan has visited are watched. Each new one becomes a hint. */
  watchMissing(directories: Iterable<string>): void {
    this.#directories?.watchMissing(directories);
  }

  fail(reason: string): void {
    if (this.#failed) return;
    this.#failed = true;
    this.close();
    this.#options.onFailure(reason);
  }

  close(): void {
    this.#settled.resolve();
    this.#directories?.close();
    this.#recursive?.close();
  }

  #onEvent(path: string): void {
    const [parent, name] = [parentOf(path), nameOf(path)];
    // A recursive watch also reports every file that a build or git writes in withheld folders.
    if (WRITERS_FILE.test(name) || (parent && this.#options.isWithheld(parent))) return;
    this.#addHint(isIgnoreFile(name) || this.#options.isLinkedRules?.(path) ? null : parent);
  }

  #addHint(directory: string | null): void {
    if (directory === null || (this.#hints !== 'all' && this.#hints.add(directory).size > MAX_HINTS))
      this.#hints = 'all';
    this.#options.onHint();
  }
}
