import { getOrCreate } from '../base/collections.ts';
import { succeeds } from '../base/errors.ts';
import type { Copy } from './copy.ts';
import { reclaimDeliveredWork } from './git/work/reclaim.ts';
import { createScanReporter } from './guest/create-copy.ts';
import { checkFolderPresent, scanHost } from './host/scan.ts';
import { FolderWatchers } from './host/watchers.ts';
import { listOverrides } from './host/withholding/overrides.ts';
import { WithholdingRules } from './host/withholding/rules.ts';
import { listScanNotices } from './scan-notices.ts';

export interface HostSyncHooks {
  onProgress(step: string | null): void;
  onNotice(text: string): void;
  /** A real folder may have changed. */
  onHint(): void;
  /** A scan has found paths gone that the sandbox holds. */
  onVanished(copy: Copy): void;
}

/** How much of a real folder to scan: `all` of it, only the paths that the watcher reported (`hints`), or `none`. */
export type ScanScope = 'all' | 'hints' | 'none';

export interface ScanPlan {
  rules: WithholdingRules;
  /** The directories to look in. An empty set means that there is nothing to scan. */
  directories: Set<string> | 'all';
}

/**
 * Keeps the ledgers of a task's copies in step with the real folders: it watches them, loads their rules and scans them.
 * `Workspace` calls it one operation at a time.
 */
export class HostSync {
  readonly #hooks: HostSyncHooks;
  readonly #rules = new Map<Copy, WithholdingRules>();
  /** The copies whose last scan did not finish. The watcher's hints are not enough for them, so they get a full scan. */
  readonly #unfinished = new Set<Copy>();
  readonly #firstScans = new Map<Copy, PromiseWithResolvers<void>>();
  readonly #nextScans = new Map<Copy, PromiseWithResolvers<void>>();
  /** The folders are watched only while a sandbox starts or runs. */
  watchers: FolderWatchers | null = null;

  constructor(hooks: HostSyncHooks) {
    this.#hooks = hooks;
  }

  needsFullScan(copy: Copy): boolean {
    return this.#unfinished.has(copy);
  }

  /** Resolves when the folder has had its first scan, successful or not. It does not start a scan. */
  async waitForFirstScan(copy: Copy): Promise<void> {
    if (copy.facts.secrets === undefined)
      await getOrCreate(this.#firstScans, copy, () => Promise.withResolvers()).promise;
  }

  /** Resolves when the folder has next been looked at for changes, successfully or not. It does not start a scan. */
  waitForNextScan(copy: Copy): Promise<void> {
    return getOrCreate(this.#nextScans, copy, () => Promise.withResolvers()).promise;
  }

  endNextScan(copy: Copy): void {
    this.#nextScans.get(copy)?.resolve();
    this.#nextScans.delete(copy);
  }

  async getRules(copy: Copy, reload = false): Promise<WithholdingRules> {
    let rules = this.#rules.get(copy);
    if (!rules || reload) {
      rules = await WithholdingRules.load(copy.host, listOverrides(copy.stores.db, copy.folder.path));
      this.#rules.set(copy, rules);
    }
    return rules;
  }

  /** Ends any earlier watchers. A folder is watched once it is passed to the new ones. */
  startWatching(): FolderWatchers {
    this.watchers?.close();
    const { onNotice, onHint } = this.#hooks;
    this.watchers = new FolderWatchers({ onNotice, onHint, rulesOf: (copy) => this.#rules.get(copy) });
    return this.watchers;
  }

  stopWatching(watchers: FolderWatchers): void {
    if (this.watchers === watchers) this.watchers = null;
    watchers.close();
  }

  /**
   * Takes the watcher's hints, so `scan` must follow. With `watchFirst`, a full scan waits until the folder is watched,
   * and the hints then cover every change that it has not seen.
   */
  async planScan(copy: Copy, scope: ScanScope, watchFirst: boolean, signal: AbortSignal): Promise<ScanPlan> {
    const { watchers } = this;
    const hints = scope === 'none' ? new Set<string>() : (watchers?.takeHints(copy) ?? 'all');
    const directories = scope === 'all' || (scope === 'hints' && this.needsFullScan(copy)) ? 'all' : hints;
    if (directories === 'all' || directories.size > 0) this.#unfinished.add(copy);
    // The rules are reloaded only if the folder is there. Otherwise its ignore files would seem to have been deleted.
    const isFolderPresent = directories === 'all' && (await succeeds(checkFolderPresent(copy)));
    const rules = await this.getRules(copy, isFolderPresent);
    if (watchFirst && isFolderPresent) await watchers?.watchBeforeScan(copy, signal);
    return { rules, directories };
  }

  async scan(copy: Copy, { rules, directories }: ScanPlan, signal: AbortSignal): Promise<void> {
    const only = directories === 'all' ? undefined : directories;
    if (only?.size === 0) return;
    const isFirst = this.watchers && !only && copy.facts.token === undefined;
    // The scan itself reports a folder that is missing or too large.
    const onProgress = isFirst
      ? await createScanReporter(copy, this.#hooks.onProgress, signal).catch(() => undefined)
      : undefined;
    const before = copy.facts;
    const visited = await scanHost(copy, rules, { only, signal, onProgress }).finally(() => {
      if (isFirst) this.#hooks.onProgress(null);
      this.#firstScans.get(copy)?.resolve();
    });
    if (!only) this.watchers?.watchMissing(copy, visited);
    if (copy.ledger.unsentRemovals().length > 0) this.#hooks.onVanished(copy);
    await reclaimDeliveredWork(copy);
    for (const notice of listScanNotices(before, copy)) this.#hooks.onNotice(notice);
    this.#unfinished.delete(copy);
  }
}
