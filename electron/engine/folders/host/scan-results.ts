import type { Copy } from '../copy.ts';
import { recordDelivered } from '../git/work/earlier-work.ts';
import { SecretCache } from '../secrets/cache.ts';
import { keepGroupsWhole } from '../state/companions.ts';
import type { ScanRecord, SharedEntry } from '../state/directories.ts';
import type { Ledger } from '../state/ledger.ts';
import { isAddedFile, type ModeSupport } from '../state/modes.ts';
import { isChanged, type PathState, withHostVersion } from '../state/reconcile.ts';
import { createChangeRecorder, forgetUserChanges } from '../state/user-changes.ts';
import type { Version } from '../state/version.ts';
import { withdrawPath } from '../state/withheld.ts';
import type { WithholdReason } from './withholding/rules.ts';

/** What a scan found at one path. */
export type ScannedPath = Pick<PathState, 'path' | 'stamp' | 'time' | 'links'> & { version: Version };

export const ABSENT = { version: null, stamp: null, time: null, links: null };

/** What a scan has found and has yet to write to the ledger. */
export class ScanResults {
  readonly found: ScannedPath[] = [];
  readonly withdrawn: { path: string; why: WithholdReason }[] = [];
  /** The directories in which the ledger had no path, with their entries. */
  readonly filled = new Map<string, SharedEntry[]>();
  /** The directories in which the ledger had no path, and which have the digest that the sibling recorded. */
  readonly adopted = new Map<string, string>();
  readonly records = new Map<string, ScanRecord>();
  readonly #copy: Copy;
  readonly #sibling: Ledger | null;

  /** `sibling` is the ledger of another copy of the same folder. */
  constructor(copy: Copy, sibling: Ledger | null) {
    this.#copy = copy;
    this.#sibling = sibling;
  }

  get isEmpty(): boolean {
    return this.found.length + this.withdrawn.length + this.filled.size + this.adopted.size + this.records.size === 0;
  }

  /**
   * Writes the results in one transaction, and forgets them. Returns the directories that must be scanned again, because
   * the sibling has changed or been deleted since they were compared with it.
   */
  save(support: ModeSupport): string[] {
    const copy = this.#copy;
    const { ledger, stores } = copy;
    const missed: string[] = [];
    stores.db.transaction(() => {
      // A file's secret findings must be saved before the ledger marks that file as unchanged.
      SecretCache.forDatabase(stores.db).save();
      for (const [directory, digest] of this.adopted)
        if (!this.#sibling || !ledger.adoptDirectory(directory, this.#sibling, digest)) missed.push(directory);
      for (const [directory, entries] of this.filled) ledger.fillDirectory(directory, entries, this.#sibling);
      const recordChange = createChangeRecorder(copy);
      forgetUserChanges(
        copy,
        this.withdrawn.map(({ path }) => path),
      );
      for (const { path, why } of this.withdrawn.splice(0)) withdrawPath(copy, path, why);
      const followed = new Map<string, Version>();
      for (const { path, version, stamp, time, links } of this.found.splice(0)) {
        ledger.update(path, (state) => {
          const timeUnsent = time !== null && (state.timeUnsent || time !== state.time);
          const withheld = state.withheld && version === null;
          const own = isAddedFile(support, state, version) ? version : state.copy;
          const next = withHostVersion({ ...state, copy: own, time, timeUnsent, links, withheld }, version, stamp);
          if (!state.withheld) recordChange?.({ path, before: state.host, after: version });
          if (isChanged(state) && !isChanged(next)) recordDelivered(copy, state);
          if (next.copy !== own) followed.set(path, state.copy);
          return next;
        });
      }
      if (recordChange)
        for (const directory of [...this.adopted.keys(), ...this.filled.keys()])
          for (const { path, host } of ledger.children(directory)) recordChange({ path, before: null, after: host });
      keepGroupsWhole(ledger, followed);
      // The records come last, because an update of a path deletes the record of its directory.
      for (const [directory, record] of this.records) ledger.directories.saveScanRecord(directory, record);
    });
    for (const map of [this.adopted, this.filled, this.records]) map.clear();
    return missed;
  }
}
