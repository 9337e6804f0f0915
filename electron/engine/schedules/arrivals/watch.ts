import type { LimitFunction } from 'p-limit';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import type { Problem } from '../../../protocol/task.ts';
import { FolderWatcher } from '../../folders/host/watcher.ts';
import { CACHE_NAMES } from '../../folders/host/withholding/rules.ts';
import { ancestorsOf, joinPath, nameOf, parentOf } from '../../folders/state/paths.ts';
import type { Database } from '../../store/database.ts';
import { markSnapshotCurrent } from '../../store/tables/snapshots.ts';
import { type Area, checkAreaPresent, getAreaPath, openArea } from './areas.ts';
import { Recorder } from './record.ts';
import { AreaScan } from './scan.ts';
import { Settling } from './settling.ts';

/** These are the delays before a scan, as multiples of the time that a file takes to settle. */
const DELAYS = { afterHint: 0.1, whileSettling: 0.5, whileMissing: 1, whileStuck: 3, betweenFullScans: 6 };
/** A scan is followed by a rest of at least this many times its own length, which keeps a large folder cheap. */
const RESTS = { afterAnyScan: 10, betweenFullScans: 200 };
/** A scan can hang for long on a drive that has gone, or while the computer sleeps, so no rest is longer than this. */
const MAX_REST_MS = 10 * 60_000;
/** On Linux each directory takes a watch. A folder with more directories than this is only scanned. */
const MAX_WATCHED_DIRECTORIES = 2000;

/**
 * Asks for a run when files have arrived in a schedule's watched folder and have settled. Only scans decide that. Watch
 * events merely bring a scan forward, since they can be lost and some disks give none.
 */
export class ArrivalWatch {
  readonly area: Area;
  /** This says why the latest scan failed. */
  problem: Problem | null = null;
  /** Resolves when the first scan has ended. A file that comes after that is an arrival. */
  readonly ready: Promise<void>;
  readonly #db: Database;
  readonly #settleMs: number;
  readonly #withLock: LimitFunction;
  readonly #abort = new AbortController();
  #settling: Settling;
  #watcher: FolderWatcher | null = null;
  #snapshot: number | null = null;
  #skipped: ReadonlySet<string> = new Set();
  #timer: { id: NodeJS.Timeout; at: number } | null = null;
  #isScanning = false;
  #hasHint = false;
  #restsUntil = 0;
  #nextFullScan = 0;

  /** `withLock` keeps other scans away from the schedule's snapshots. */
  constructor(db: Database, area: Area, settleMs: number, withLock: LimitFunction) {
    this.area = area;
    this.#db = db;
    this.#settleMs = settleMs;
    this.#withLock = withLock;
    this.#settling = new Settling(settleMs);
    this.ready = this.#scanAndPlan();
  }

  close(): void {
    this.#abort.abort();
    clearTimeout(this.#timer?.id);
    this.#watcher?.close();
  }

  #scanAndPlan(): Promise<void> {
    this.#timer = null;
    this.#isScanning = true;
    return this.#withLock(async () => {
      const began = performance.now();
      this.#hasHint = false;
      const problem = await this.#scan().catch((error: unknown) => this.#onFailure(error, began));
      if (this.#abort.signal.aborted) return;
      const now = performance.now();
      this.#isScanning = false;
      this.#planAt(problem ? now + this.#settleMs * DELAYS.whileMissing : this.#nextFullScan);
      if (this.#settling.hasRecent(now)) this.#planIn(DELAYS.whileSettling);
      else if (this.#hasHint || !this.#settling.isEmpty) this.#onHint();
      const isNew = problem?.message !== this.problem?.message;
      this.problem = problem;
      if (isNew) this.#db.emit({ type: 'schedules/updated' });
    });
  }

  async #scan(): Promise<Problem | null> {
    const area = await openArea(this.#db, this.area, this.#abort.signal);
    if (area.snapshot.id !== this.#snapshot) this.#startOver();
    this.#snapshot = area.snapshot.id;
    if (area.snapshot.state !== 'current') {
      await new Recorder(area, 'tell').recordAll();
      markSnapshotCurrent(this.#db, area.snapshot.id);
      area.snapshot = { ...area.snapshot, state: 'current' };
    }
    const began = performance.now();
    const only = this.#takeDirectories(began);
    const scan = new AreaScan(area, { only });
    const differences = await Array.fromAsync(scan.findDifferences());
    await checkAreaPresent(area);
    const now = performance.now();
    this.#restsUntil = now + Math.min((now - began) * RESTS.afterAnyScan, MAX_REST_MS);
    if (!only) {
      const rest = Math.min((now - began) * RESTS.betweenFullScans, MAX_REST_MS);
      this.#nextFullScan = now + Math.max(rest, this.#settleMs * DELAYS.betweenFullScans);
      await this.#watchDirectories(scan);
    }
    const settled = this.#settling.update(differences, began, now);
    if (settled.length > 0) this.#settling.forget(await new Recorder(area, 'fire').record(settled));
    if (!scan.skipped.has(area.top)) return null;
    const message = `The folder ${getAreaPath(area)} is withheld from tasks or cannot be read, so no file in it starts a run.`;
    return { code: 'folder_refused', message };
  }

  /** Returns the directories in which something may have changed, or undefined if a full scan is due. */
  #takeDirectories(now: number): Set<string> | undefined {
    const hints = this.#watcher?.takeHints() ?? [];
    if (hints === 'all' || now >= this.#nextFullScan) return undefined;
    return new Set([...[...hints].map((path) => this.#fromTop(path)), ...this.#settling.paths.map(parentOf)]);
  }

  async #watchDirectories({ visited, skipped }: AreaScan): Promise<void> {
    const { top } = this.area;
    this.#skipped = skipped;
    if (process.platform === 'linux' && visited.size > MAX_WATCHED_DIRECTORIES) return this.#closeWatcher();
    const directories = [...visited].map((path) => (top ? path.slice(top.length + 1) : path)).sort();
    if (this.#watcher) return this.#watcher.watchMissing(directories);
    const watcher = new FolderWatcher({
      root: getAreaPath(this.area),
      known: directories,
      isWithheld: (directory) => this.#isSkipped(this.#fromTop(directory)),
      onHint: () => this.#onHint(),
      onFailure: () => {
        if (this.#watcher === watcher) this.#watcher = null;
      },
    });
    this.#watcher = watcher;
    await watcher.ready;
    // A file may have come between the scan and the watches.
    if (this.#watcher) this.#hasHint = true;
  }

  /** The withholding rules are not kept between scans, because those of a large repository take much memory. */
  #isSkipped(directory: string): boolean {
    const isSkipped = (path: string): boolean => this.#skipped.has(path) || CACHE_NAMES.includes(nameOf(path));
    return [...ancestorsOf(directory), directory].some(isSkipped);
  }

  #fromTop(path: string): string {
    return path ? joinPath(this.area.top, path) : this.area.top;
  }

  #onHint(): void {
    if (this.#isScanning) this.#hasHint = true;
    else this.#planIn(this.#settling.isEmpty ? DELAYS.afterHint : DELAYS.whileStuck);
  }

  #onFailure(error: unknown, began: number): Problem | null {
    if (this.#abort.signal.aborted) return null;
    const now = performance.now();
    this.#restsUntil = now + Math.min((now - began) * RESTS.betweenFullScans, MAX_REST_MS);
    this.#startOver();
    if (error instanceof Failure) return { code: error.code, message: error.message };
    const message = `The folder ${getAreaPath(this.area)} could not be scanned: ${getErrorMessage(error)}`;
    if (message !== this.problem?.message) console.error(error);
    return { code: 'internal', message };
  }

  #startOver(): void {
    this.#closeWatcher();
    this.#settling = new Settling(this.#settleMs);
    this.#nextFullScan = 0;
  }

  #closeWatcher(): void {
    this.#watcher?.close();
    this.#watcher = null;
  }

  #planIn(delay: number): void {
    this.#planAt(performance.now() + delay * this.#settleMs);
  }

  /** An earlier scan that is already planned stays. */
  #planAt(wanted: number): void {
    const at = Math.max(wanted, this.#restsUntil);
    if (this.#abort.signal.aborted || (this.#timer && this.#timer.at <= at)) return;
    clearTimeout(this.#timer?.id);
    this.#timer = { id: setTimeout(() => void this.#scanAndPlan(), Math.ceil(at - performance.now())).unref(), at };
  }
}
