import type { Stats } from 'node:fs';
import { describePathError } from '../../folders/host/folder.ts';
import { SCAN_BATCH_SIZE } from '../../folders/host/scan.ts';
import { SecretCache } from '../../folders/secrets/cache.ts';
import { SecretFileSearch } from '../../folders/secrets/files.ts';
import { nameOf, parentOf } from '../../folders/state/paths.ts';
import { sameContent } from '../../folders/state/version.ts';
import { toRunWritePath } from '../../folders/writer/run-writes.ts';
import { findEndedRunWrites, forgetRunWrites, listRunWrites } from '../../store/tables/run-writes.ts';
import { requestRun } from '../../store/tables/schedules.ts';
import { addNews, amendNews, type SeenFile, saveSeenFile } from '../../store/tables/snapshots.ts';
import { checkAreaPresent, type OpenArea } from './areas.ts';
import { AreaScan, type Difference, isAsSeen, type ScanOptions, toFullStamp, toSeenStamp } from './scan.ts';
import { isPlaceholder, isTemporaryPath, listUnfinishedNames } from './temporary-names.ts';

/** An `arrival` starts a run, and is news too. `news` is told to the next run. `nothing` is only recorded. */
type Meaning = 'arrival' | 'news' | 'nothing';

interface Finding {
  path: string;
  seen: SeenFile | null;
  file: SeenFile | null;
  meaning: Meaning;
}

/** What becomes of a file that has arrived: it asks for a run, is only news, or is left for a later scan. */
type OnArrival = 'fire' | 'tell' | 'leave';

/** Finds out what the differences of one scan mean, and saves them in the snapshot. */
export class Recorder {
  /** The files that were not recorded, because they may not be whole yet. */
  readonly unfinished: Difference[] = [];
  readonly #area: OpenArea;
  readonly #onArrival: OnArrival;
  readonly #cache: SecretCache;
  readonly #search: SecretFileSearch;
  readonly #endedWrites: number;
  /** The unfinished downloads in each directory that has been entered. */
  readonly #downloads = new Map<string, string[]>();

  constructor(area: OpenArea, onArrival: OnArrival) {
    const { db, host, rules, hasReliableTimes, signal } = area;
    this.#area = area;
    this.#onArrival = onArrival;
    this.#cache = SecretCache.forDatabase(db);
    this.#search = new SecretFileSearch(host, rules, this.#cache, hasReliableTimes, () => signal.throwIfAborted());
    this.#endedWrites = findEndedRunWrites(db, area.schedule);
  }

  /** Scans the whole area, and records what it finds without waiting for that to settle. */
  async recordAll(options: ScanOptions = {}): Promise<void> {
    const batch: Difference[] = [];
    for await (const difference of new AreaScan(this.#area, options).findDifferences())
      if (batch.push(difference) >= SCAN_BATCH_SIZE) await this.record(batch.splice(0));
    await this.record(batch);
  }

  /**
   * The request for a run is saved together with the files that caused it, so that a crash keeps both or neither.
   * Returns the paths that it recorded.
   */
  async record(differences: readonly Difference[]): Promise<string[]> {
    const { db, schedule, signal } = this.#area;
    const findings: Finding[] = [];
    for (const difference of differences) {
      signal.throwIfAborted();
      // A file that cannot be read is found again by a later scan.
      const finding = await this.#examine(difference).catch((error) => void describePathError(error));
      if (finding === 'unfinished') this.unfinished.push(difference);
      else if (finding) findings.push(finding);
    }
    await checkAreaPresent(this.#area);
    if (findings.length === 0) return [];
    db.transaction(() => {
      this.#cache.save();
      for (const finding of findings) this.#save(finding);
      if (this.#onArrival === 'fire' && findings.some(({ meaning }) => meaning === 'arrival'))
        requestRun(db, schedule, { cause: 'arrival', at: Date.now() });
    });
    return findings.map(({ path }) => path);
  }

  async #examine({ path, seen, fullStamp }: Difference): Promise<Finding | 'unfinished' | undefined> {
    const area = this.#area;
    const { host, snapshot } = area;
    const stats = (await host.findNonDirectoryParent(path)) === null ? await host.stat(path) : null;
    const isMeaningless = snapshot.state === 'filling' || isTemporaryPath(path);
    if (!stats || toFullStamp(stats) === null) {
      const isNews = !isMeaningless && (await this.#findScheduleThatWrote(path, null)) !== area.schedule;
      return seen ? { path, seen, file: null, meaning: isNews ? 'news' : 'nothing' } : undefined;
    }
    const stamp = toSeenStamp(area, stats);
    if (isMeaningless) return { path, seen, file: { ...stamp, secret: null }, meaning: 'nothing' };

    const isUnchanged = isAsSeen(area, stats, seen);
    const writer = isUnchanged ? null : await this.#findScheduleThatWrote(path, stats);
    const isSecret = await this.#holdsSecret(path, stats);
    const file = { ...stamp, secret: Number(isSecret) };
    if (isUnchanged || writer === area.schedule) return { path, seen, file, meaning: 'nothing' };
    // No run's write starts another run, or two schedules could start each other for ever.
    if (writer !== null || isSecret || this.#isHidden(path)) return { path, seen, file, meaning: 'news' };
    const isLeft = this.#onArrival === 'leave' || toFullStamp(stats) !== fullStamp;
    if (isLeft || (await this.#isUnfinished(path, stats))) return 'unfinished';
    return { path, seen, file, meaning: 'arrival' };
  }

  /** Returns the schedule whose run wrote exactly what is at the path now, if any did. */
  async #findScheduleThatWrote(path: string, stats: Stats | null): Promise<string | null> {
    const { db, host, root, schedule, signal } = this.#area;
    const writes = listRunWrites(db, schedule, toRunWritePath(root, path));
    if (writes.length === 0) return null;
    const version = stats && (await host.observe(path, stats, () => signal.throwIfAborted())).version;
    return writes.find((write) => sameContent(write.version, version))?.writer ?? null;
  }

  async #holdsSecret(path: string, stats: Stats): Promise<boolean> {
    const { rules } = this.#area;
    await this.#enterDirectory(parentOf(path));
    // A database and its side files share their findings, which the rules know only now.
    if (rules.getReason(path, false)) return true;
    return stats.isFile() && !rules.isIncluded(path) && (await this.#search.searchFile(path, stats)) !== null;
  }

  /** Programs keep their own state in such paths, and rewrite it all the time. */
  #isHidden(path: string): boolean {
    return /(^|\/)\./.test(path.slice(this.#area.top.length));
  }

  async #isUnfinished(path: string, stats: Stats): Promise<boolean> {
    const { host } = this.#area;
    if (!stats.isFile()) return false;
    if (isPlaceholder(nameOf(path), stats.size, await this.#enterDirectory(parentOf(path)))) return true;
    return (await host.io.findWriter(host.toAbsolute(path)).catch(() => null)) !== null;
  }

  /** Returns the names of the unfinished downloads there. */
  async #enterDirectory(directory: string): Promise<string[]> {
    let downloads = this.#downloads.get(directory);
    if (!downloads) {
      const names = await this.#area.host.list(directory);
      await this.#search.enterDirectory(directory, names);
      downloads = listUnfinishedNames(names);
      this.#downloads.set(directory, downloads);
    }
    return downloads;
  }

  #save({ path, seen, file, meaning }: Finding): void {
    const { db, root, schedule, snapshot } = this.#area;
    saveSeenFile(db, snapshot.id, parentOf(path), nameOf(path), file);
    if (snapshot.state === 'filling') return;
    // A file that went before it was searched may have held a secret.
    const secret = (file ?? seen)?.secret ?? 1;
    const item = { path, existed: Number(seen !== null), remains: Number(file !== null), secret };
    (meaning === 'nothing' ? amendNews : addNews)(db, snapshot.id, item);
    // If the user puts the same contents there later, that is an arrival.
    if (this.#endedWrites > 0) forgetRunWrites(db, schedule, this.#endedWrites, toRunWritePath(root, path));
  }
}
