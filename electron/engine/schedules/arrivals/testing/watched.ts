import { setImmediate } from 'node:timers/promises';
import { onTestFinished, vi } from 'vitest';
import type { RunCause } from '../../../../protocol/schedules.ts';
import type { TurnOutcome } from '../../../../protocol/task.ts';
import type { Tree } from '../../../folders/testing/tree.ts';
import { TASK, World } from '../../../folders/testing/world.ts';
import type { Database } from '../../../store/database.ts';
import { endRun, insertRun } from '../../../store/tables/schedule-runs.ts';
import { getSchedule, insertSchedule, updateSchedule } from '../../../store/tables/schedules.ts';
import { Arrivals } from '../arrivals.ts';
import { describeNews } from '../news.ts';

export const SCHEDULE = 'schedule';

interface RunOptions {
  id?: string;
  cause?: RunCause;
  outcome?: TurnOutcome;
  /** What the user writes between the scan and the making of the run's task. */
  afterScan?: Tree;
  /** How long the making of that task takes. */
  preparingSeconds?: number;
}

/** A real folder, database and writer, with schedules that are watched by a fake clock. */
export class Watched {
  readonly world: World;
  arrivals!: Arrivals;

  private constructor(world: World) {
    this.world = world;
    this.start();
  }

  /** `watch` is a path in the folder. */
  static async with(tree: Tree, watch: string | null = ''): Promise<Watched> {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
    const watched = new Watched(await World.plain(tree));
    onTestFinished(async () => {
      await watched.arrivals.shutDown();
      watched.world[Symbol.dispose]();
      vi.useRealTimers();
    });
    await watched.add(SCHEDULE, watch);
    return watched;
  }

  get db(): Database {
    return this.world.stores.db;
  }

  start(): void {
    this.arrivals = new Arrivals(this.db);
    this.arrivals.start();
  }

  async add(id: string, watch: string | null): Promise<void> {
    const settings = { folders: [{ path: this.world.root }] };
    const terms = { name: id, prompt: 'Go', cron: null, watch: watch === null ? null : this.world.at(watch), settings };
    insertSchedule(this.db, id, terms, 0);
    await this.arrivals.waitUntilWatching(id);
  }

  async setPaused(isPaused: boolean): Promise<void> {
    updateSchedule(this.db, SCHEDULE, { pause: isPaused ? { by: 'user', message: '', at: 0 } : null });
    await this.arrivals.waitUntilWatching(SCHEDULE);
  }

  /** Makes the world's task a run of the schedule, so that its applies are the schedule's own. */
  makeTaskARun(): void {
    endRun(this.db, insertRun(this.db, SCHEDULE, TASK, { cause: 'user', at: 0 }, 0), 'complete', null);
  }

  /** Lets time pass in steps, between which watch events are delivered and scans end. */
  async pass(seconds: number, step = seconds > 60 ? 10 : 1): Promise<void> {
    for (let passed = 0; passed < seconds; passed += step) {
      await setImmediate();
      await setImmediate();
      vi.advanceTimersByTime(step * 1000);
      await this.arrivals.waitForScans();
    }
  }

  isDue(id = SCHEDULE): boolean {
    return getSchedule(this.db, id).due?.cause === 'arrival';
  }

  /** Whether a run is due after this many seconds. */
  async firesWithin(seconds: number): Promise<boolean> {
    await this.pass(seconds);
    return this.isDue();
  }

  /** Begins and ends a run as the runner does, and returns what it was told. */
  async run(options: RunOptions = {}): Promise<string> {
    const { id: schedule = SCHEDULE, outcome = 'complete', afterScan = {}, preparingSeconds = 0 } = options;
    const { cause = this.isDue(schedule) ? 'arrival' : 'user' } = options;
    const { db, world } = this;
    const areas = (await this.arrivals.scanForRun(schedule, cause)) ?? [];
    world.user(afterScan);
    await this.pass(preparingSeconds);
    updateSchedule(db, schedule, { due: null });
    const id = insertRun(db, schedule, null, { cause, at: 0 }, Date.now());
    const rules = [{ id: 'rule', effect: 'deny', kind: 'path', pattern: 'denied' } as const];
    const news = describeNews(db, { id, schedule }, areas, { ...world.policy, rules }, () => true);
    endRun(db, id, outcome, null);
    return news;
  }

  /** Like `run`, but it returns only the lists of files. */
  async news(options?: RunOptions): Promise<string[]> {
    return (await this.run(options)).split('\n').slice(1);
  }
}
