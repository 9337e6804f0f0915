import { relative, sep } from 'node:path';
import { type FSWatcher, watch } from 'chokidar';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { nameOf, parentOf } from '../state/paths.ts';
import { isIgnoreFile } from './withholding/ignore-files.ts';

/** With more hints than this, one full scan is cheaper. */
const MAX_HINTS = 2000;

export interface WatcherOptions {
  root: string;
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
  readonly #watcher: FSWatcher;
  readonly #options: WatcherOptions;
  #hints: Set<string> | 'all' = new Set();
  readonly #settled = Promise.withResolvers<void>();
  #ready = false;
  #failed = false;

  constructor(options: WatcherOptions) {
    this.#options = options;
    const toPath = (absolute: string): string => relative(options.root, absolute).replaceAll(sep, '/');
    this.#watcher = watch(options.root, {
      ignoreInitial: true,
      followSymlinks: false,
      ignorePermissionErrors: true,
      // Only directories are watched, which costs far less. Their raw events name the files in them.
      ignored: (absolute, stats) => {
        const path = toPath(absolute);
        return path !== '' && stats !== undefined && (!stats.isDirectory() || options.isWithheld(path));
      },
    });
    this.#watcher
      .on('ready', () => {
        this.#ready = true;
        this.#hints = 'all';
        this.#settled.resolve();
      })
      .on('raw', (_event, name, details) => {
        const directory = toPath((details as { watchedPath?: string }).watchedPath ?? options.root);
        const path = `${directory ? `${directory}/` : ''}${(name ?? '').replaceAll(sep, '/')}`;
        const parent = parentOf(path);
        // A recursive watch, as on macOS and Windows, also reports every file that a build or git writes in withheld
        // folders.
        if (parent && options.isWithheld(parent)) return;
        this.#addHint(isIgnoreFile(nameOf(path)) || options.isLinkedRules?.(path) ? null : parent);
      })
      // Files can arrive in a new directory before it is watched.
      .on('addDir', (absolute) => this.#addHint(toPath(absolute)))
      .on('error', (error) => this.fail(getErrorMessage(error)));
  }

  /** Resolves when every directory is watched, or when the watcher has closed. */
  get ready(): Promise<void> {
    return this.#settled.promise;
  }

  /** Returns the directories that may have changed since the last call, or `all`. */
  takeHints(): Set<string> | 'all' {
    const hints = this.#ready && !this.#failed ? this.#hints : 'all';
    this.#hints = new Set();
    return hints;
  }

  fail(reason: string): void {
    if (this.#failed) return;
    this.#failed = true;
    void this.close();
    this.#options.onFailure(reason);
  }

  close(): Promise<void> {
    this.#settled.resolve();
    return this.#watcher.close();
  }

  #addHint(directory: string | null): void {
    if (directory === null || (this.#hints !== 'all' && this.#hints.add(directory).size > MAX_HINTS))
      this.#hints = 'all';
    this.#options.onHint();
  }
}
