import pLimit, { type LimitFunction } from 'p-limit';
import { Failure } from '../../../protocol/failure.ts';
import type { RunCause } from '../../../protocol/schedules.ts';
import type { Problem } from '../../../protocol/task.ts';
import type { Database } from '../../store/database.ts';
import { findEndedRunWrites, forgetRunWrites } from '../../store/tables/run-writes.ts';
import { listSchedules, type ScheduleRecord } from '../../store/tables/schedules.ts';
import { keepSnapshotsOf, markSnapshotCurrent, markSnapshotsPaused } from '../../store/tables/snapshots.ts';
import { type Area, listAreas, openArea } from './areas.ts';
import type { ScannedArea } from './news.ts';
import { Recorder } from './record.ts';
import { ArrivalWatch } from './watch.ts';

/** A file has settled when it has stayed the same for this long. */
export const DEFAULT_SETTLE_SECONDS = 10;

/** What is kept in memory for one schedule. */
interface Tracked {
  areas: Area[];
  /** This ends a scan for a run when the areas change. */
  abort: AbortController;
  /** Only one scan at a time works on a schedule's snapshots. */
  withLock: LimitFunction;
  watch: ArrivalWatch | null;
}

/** Keeps the snapshots of all schedules: it watches the folders of the active ones, and scans before each run. */
export class Arrivals {
  readonly #db: Database;
  readonly #settleMs: number;
  readonly #tracked = new Map<string, Tracked>();
  #stopListening: (() => void) | null = null;

  constructor(db: Database, settleSeconds = DEFAULT_SETTLE_SECONDS) {
    this.#db = db;
    this.#settleMs = settleSeconds * 1000;
  }

  get isScanning(): boolean {
    return [...this.#tracked.values()].some(({ withLock }) => withLock.activeCount > 0);
  }

  start(): void {
    this.#stopListening = this.#db.listen(({ type }) => type === 'schedules/updated' && this.#followSchedules());
    this.#followSchedules();
  }

  /** Resolves when no scan uses the database any more. */
  async shutDown(): Promise<void> {
    this.#stopListening?.();
    const idle = this.waitForScans();
    for (const id of this.#tracked.keys()) this.#forget(id);
    await idle;
  }

  /** Resolves when the scans that have been asked for so far have ended. */
  async waitForScans(): Promise<void> {
    await Promise.all(Array.from(this.#tracked.values(), ({ withLock }) => withLock(() => {})));
  }

  /** Wait for this after a schedule is made, changed or resumed. A file that comes after that starts a run. */
  async waitUntilWatching(schedule: string): Promise<void> {
    await this.#tracked.get(schedule)?.watch?.ready;
  }

  /** Says why arriving files cannot start a run now. */
  findProblem(schedule: string): Problem | null {
    return this.#tracked.get(schedule)?.watch?.problem ?? null;
  }

  /**
   * Brings a schedule's snapshots up to date. Call it before the run's task is made: a file that comes after this scan is
   * then news for the next run, even if this run's copy gets it too. It returns null if the schedule's folders change or
   * the engine stops meanwhile.
   */
  async scanForRun(schedule: string, cause: RunCause): Promise<ScannedArea[] | null> {
    const tracked = this.#tracked.get(schedule);
    if (!tracked) return null;
    const { areas, abort, withLock } = tracked;
    return withLock(async () => {
      if (abort.signal.aborted) return null;
      const endedWrites = findEndedRunWrites(this.#db, schedule);
      const scanned: ScannedArea[] = [];
      for (const area of areas) {
        const found = await this.#scanArea(area, cause, abort.signal).catch((error: unknown) => {
          if (error instanceof Failure || abort.signal.aborted) return null;
          throw error;
        });
        if (abort.signal.aborted) return null;
        scanned.push({ area, found });
      }
      // What is left of these writes never happened, or has been written over.
      if (scanned.every(({ found }) => found)) forgetRunWrites(this.#db, schedule, endedWrites);
      return scanned;
    });
  }

  async #scanArea(area: Area, cause: RunCause, signal: AbortSignal): Promise<ScannedArea['found']> {
    const open = await openArea(this.#db, area, signal);
    const isNew = open.snapshot.state === 'filling';
    if (isNew) {
      await new Recorder(open, 'tell').recordAll();
      markSnapshotCurrent(this.#db, open.snapshot.id);
      open.snapshot = { ...open.snapshot, state: 'current' };
    }
    // A run that arrivals have started gets only the files that have settled. Any other run takes them as they are. Its
    // start cancels the request that they make here, which stands only if the run cannot be made.
    const isWatched = area.isWatched && open.snapshot.state === 'current';
    const recorder = new Recorder(open, !isWatched ? 'tell' : cause === 'arrival' ? 'leave' : 'fire');
    await recorder.recordAll({ withUnsearched: true });
    return { snapshot: open.snapshot.id, rules: open.rules, isNew, unfinished: recorder.unfinished };
  }

  #followSchedules(): void {
    const schedules = listSchedules(this.#db);
    const removed = [...this.#tracked.keys()].filter((id) => !schedules.some((schedule) => schedule.id === id));
    for (const id of removed) this.#forget(id);
    const changed = schedules.filter((schedule) => this.#follow(schedule));
    if (removed.length + changed.length === 0) return;
    const areas = [...this.#tracked.values()].flatMap((tracked) => tracked.areas);
    keepSnapshotsOf(
      this.#db,
      areas.map(({ schedule, key }) => [schedule, key]),
    );
  }

  /** Returns whether the schedule's areas have changed. */
  #follow(schedule: ScheduleRecord): boolean {
    const areas = listAreas(schedule);
    const before = this.#tracked.get(schedule.id);
    const hasChanged = JSON.stringify(before?.areas) !== JSON.stringify(areas);
    const tracked = before ?? { areas, abort: new AbortController(), withLock: pLimit(1), watch: null };
    this.#tracked.set(schedule.id, tracked);
    if (before && hasChanged) {
      tracked.abort.abort();
      Object.assign(tracked, { areas, abort: new AbortController() });
    }
    const watched = schedule.pause ? undefined : areas.find(({ isWatched }) => isWatched);
    if (before && watched?.key === tracked.watch?.area.key) return hasChanged;
    tracked.watch?.close();
    // Only a watch that the engine's start takes up again fires for the files that came while nobody was looking.
    for (const { key } of before || !watched ? areas : []) markSnapshotsPaused(this.#db, schedule.id, key);
    tracked.watch = watched ? new ArrivalWatch(this.#db, watched, this.#settleMs, tracked.withLock) : null;
    return hasChanged;
  }

  #forget(schedule: string): void {
    const tracked = this.#tracked.get(schedule);
    tracked?.abort.abort();
    tracked?.watch?.close();
    this.#tracked.delete(schedule);
  }
}
