import { settlesWithin, unlessAborted } from '../../base/abort.ts';
import type { Copy } from '../copy.ts';
import { listKnownDirectories } from './scan.ts';
import { FolderWatcher } from './watcher.ts';
import type { WithholdingRules } from './withholding/rules.ts';

/** If a watcher takes longer than this to get ready, the cost is one more full scan. */
const READY_TIMEOUT_MS = 10_000;

export interface WatchHooks {
  onNotice(text: string): void;
  /** Called when a real folder may have changed. */
  onHint(): void;
  rulesOf(copy: Copy): WithholdingRules | undefined;
}

/** Watches a task's real folders, from the start of a sandbox to its end. */
export class FolderWatchers {
  readonly #hooks: WatchHooks;
  readonly #watchers = new Map<Copy, FolderWatcher>();
  /** The rules under which each copy's watcher last checked for directories to watch. */
  readonly #checkedRules = new WeakMap<Copy, WithholdingRules | undefined>();
  #closed = false;

  constructor(hooks: WatchHooks) {
    this.#hooks = hooks;
  }

  takeHints(copy: Copy): Set<string> | 'all' {
    return this.#watchers.get(copy)?.takeHints() ?? 'all';
  }

  watch(copy: Copy, known?: readonly string[]): void {
    const rules = this.#hooks.rulesOf(copy);
    if (this.#checkedRules.get(copy) !== rules) this.#watchers.get(copy)?.recheck();
    this.#checkedRules.set(copy, rules);
    if (this.#closed || this.#watchers.has(copy)) return;
    const watcher = new FolderWatcher({
      root: copy.folder.path,
      known,
      isWithheld: (directory) => Boolean(this.#hooks.rulesOf(copy)?.getReason(directory, true)),
      isLinkedRules: (path) => copy.facts.linkedRules?.includes(path) ?? false,
      onHint: this.#hooks.onHint,
      onFailure: (reason) =>
        this.#hooks.onNotice(
          `${copy.folder.name} cannot be watched for edits (${reason.slice(0, 200)}). It is scanned before each command instead, which is slower.`,
        ),
    });
    this.#watchers.set(copy, watcher);
  }

  /** Call this just before a full scan, and `watchMissing` after it. The hints then cover every change that it has not seen. */
  async watchBeforeScan(copy: Copy, signal: AbortSignal): Promise<void> {
    this.watch(copy, listKnownDirectories(copy));
    const watcher = this.#watchers.get(copy);
    if (watcher) await unlessAborted(settlesWithin(watcher.ready, READY_TIMEOUT_MS), signal);
    watcher?.takeHints();
  }

  watchMissing(copy: Copy, directories: Iterable<string>): void {
    this.#watchers.get(copy)?.watchMissing(directories);
  }

  unwatch(copy: Copy): void {
    this.#watchers.get(copy)?.close();
    this.#watchers.delete(copy);
  }

  close(): void {
    this.#closed = true;
    for (const copy of this.#watchers.keys()) this.unwatch(copy);
  }
}
