import type { Stats } from 'node:fs';
import type { Copy } from '../copy.ts';
import { SECRET_RULES_VERSION, SecretCache } from '../secrets/cache.ts';
import { SecretFileSearch } from '../secrets/files.ts';
import { type SecretFinding, withEvidence } from '../secrets/finding.ts';
import { SizeGuard } from '../space/size-guard.ts';
import type { PathState } from '../state/reconcile.ts';
import { asFile, FOLDER, type Version } from '../state/version.ts';
import { isTasksOwnWork } from '../state/withheld.ts';
import { recordSeenFile } from '../templates/seen-files.ts';
import { type HostFolder, isRecentlyChanged, toFileStamp } from './folder.ts';
import { ABSENT, type ScannedPath } from './scan-results.ts';
import { MovedExclusions } from './withholding/moved-exclusions.ts';
import {
  isPrivateReason,
  isSecretReason,
  WITHHOLD_REASONS,
  type WithholdingRules,
  type WithholdReason,
} from './withholding/rules.ts';

/** What one entry of a real directory turned out to be. It has either `scanned` or `why`. */
export interface EntryOutcome {
  stats: Stats | null;
  scanned?: ScannedPath;
  why?: WithholdReason;
  /** The entry is withheld, and each scan must read it again to count it or to keep out of it. */
  isReported?: boolean;
  /** The file goes in only because the user let it in or this task wrote it, so no scan may pass over it. */
  isException?: boolean;
}

function toScannedPath(path: string, version: Version, stamp: string | null, stats: Stats): ScannedPath {
  const links = stats.isFile() && stats.nlink > 1 ? `${stats.dev}:${stats.ino}:${stats.nlink}` : null;
  return { path, version, stamp, time: stats.mtimeMs, links };
}

/** Finds, for one scan, the version of each entry of the real folder or the reason why it is withheld. */
export class EntryReader {
  /** Maps each likely secret to the evidence. */
  readonly secrets = new Map<string, string>();
  /** The paths that the user keeps out. */
  readonly keptOut = new Set<string>();
  readonly #copy: Copy;
  readonly #host: HostFolder;
  readonly #rules: WithholdingRules;
  readonly #hasReliableTimes: boolean;
  readonly #cache: SecretCache;
  readonly #files: SecretFileSearch;
  readonly #moved: MovedExclusions;
  readonly #sizes: SizeGuard;

  /** `onRead` is as for `SecretFileSearch`. */
  constructor(
    copy: Copy,
    host: HostFolder,
    rules: WithholdingRules,
    hasReliableTimes: boolean,
    onRead: (bytes: number) => void,
  ) {
    this.#copy = copy;
    this.#host = host;
    this.#rules = rules;
    this.#hasReliableTimes = hasReliableTimes;
    this.#cache = SecretCache.forDatabase(copy.stores.db);
    this.#files = new SecretFileSearch(host, rules, this.#cache, hasReliableTimes, onRead);
    this.#moved = new MovedExclusions(copy.stores.db, host, rules);
    this.#sizes = new SizeGuard(copy, rules);
  }

  /** Like `WithholdingRules.getFingerprint`, but it also covers the exclusions that follow a moved file. */
  getFingerprint(directory: string, names: readonly string[]): string | null {
    const rules = this.#rules.getFingerprint(directory, names);
    return rules && rules + this.#moved.fingerprint;
  }

  /** Call this before reading the entries of a directory. */
  enterDirectory(directory: string, names: readonly string[]): Promise<void> {
    return this.#files.enterDirectory(directory, names);
  }

  /**
   * `known` is the path's state in the copy's ledger, and `sibling` in that of another, fully searched copy. A file whose
   * stamp is in either is not read.
   */
  async read(path: string, known?: PathState, sibling?: PathState): Promise<EntryOutcome> {
    const [copy, rules] = [this.#copy, this.#rules];
    const stats = await this.#host.stat(path);
    if (!stats) return { stats, scanned: { path, ...ABSENT } };
    this.#moved.track(path, stats);
    const why = await rules.getReasonForEntry(path, stats);
    if (why) return this.#withhold(path, stats, why);
    if (stats.isDirectory())
      return { stats, scanned: toScannedPath(path, FOLDER, `${stats.ino}:${stats.birthtimeMs}`, stats) };
    // A socket or a pipe is not the user's data, so it is skipped silently.
    if (!stats.isFile() && !stats.isSymbolicLink()) return { stats, scanned: { path, ...ABSENT } };
    const isIncluded = rules.isIncluded(path);
    const earlier = !known && !isIncluded && this.#files.getCachedFinding(stats);
    if (earlier) return this.#withhold(path, stats, WITHHOLD_REASONS.secret, earlier);

    const stamp = toFileStamp(stats);
    const same = [
      copy.facts.searchedWith === SECRET_RULES_VERSION ? known : undefined,
      this.#host.isCloudPlaceholder(stats) ? undefined : sibling,
    ].find((state) => state?.stamp === stamp && !state.withheld && !state.pulled);
    const isSettled = same !== undefined || (this.#hasReliableTimes && !isRecentlyChanged(stats));
    if (!same) this.#sizes.check(path, stats, known?.host);
    const { version, finding } = same ? this.#fromLedger(same.host) : await this.#files.observe(path, stats);
    if (finding && !isIncluded && !isTasksOwnWork(copy, path, version))
      return this.#withhold(path, stats, WITHHOLD_REASONS.secret, finding);
    // This is recorded now, because the file may be gone or free of secrets by the time it is withheld again.
    if (isIncluded) recordSeenFile(copy, path, finding !== null);
    const scanned = toScannedPath(path, version, isSettled ? stamp : null, stats);
    return { stats, scanned, isException: isIncluded || finding !== null };
  }

  #withhold(path: string, stats: Stats, why: WithholdReason, finding = this.#rules.findings.get(path)): EntryOutcome {
    if (finding) this.#rules.findings.set(path, finding);
    if (isSecretReason(why)) this.secrets.set(path, withEvidence(why, finding));
    else if (isPrivateReason(why)) this.keptOut.add(path);
    return { stats, why, isReported: isPrivateReason(why) || stats.isDirectory() };
  }

  #fromLedger(version: Version): { version: Version; finding: SecretFinding | null } {
    const file = asFile(version);
    return { version, finding: file && this.#cache.getFinding(file.hash) };
  }
}
