import { Failure } from '../../protocol/failure.ts';
import {
  findRunOfTask,
  findTaskAtWork,
  insertRun,
  listUnsettledRuns,
  markRunTidied,
  type RunRecord,
} from '../store/tables/schedule-runs.ts';
import {
  countActiveSchedules,
  type DueRun,
  findSchedule,
  getSchedule,
  listSchedules,
  requestRun,
  type ScheduleRecord,
  updateSchedule,
} from '../store/tables/schedules.ts';
import { findTask } from '../store/tables/tasks.ts';
import { deleteUnseenTask } from '../tasks/operations/remove.ts';
import { toProblem } from '../tasks/session/turn-ending.ts';
import type { Task } from '../tasks/task.ts';
import { pauseAfterRestore, recordEnding, recordLaterEnding } from './pauses.ts';
import { createRun, ScheduleChanged, sendRequest } from './runner.ts';
import { findRunTask, type ScheduleServices } from './services.ts';
import { deleteReviewedSandboxes, isTakenUp, tidyRun, trashOldRuns } from './tidy.ts';
import { findNextTime, readZone } from './times.ts';

/** A set time that is noticed later than this was missed. */
const ON_TIME_MS = 2 * 60_000;
/** If the clock goes back further than this, it was wrong before, and the times since then have not really passed. */
const CLOCK_CORRECTION_MS = 24 * 60 * 60_000;
/** Someone who is watching has this long to decide before the run's sandbox sleeps. */
const SLEEP_AFTER_MS = 10_000;
const WAITED = 'The sandbox was put to sleep while the run waited for you.';

function isQuiet(task: Task | null): boolean {
  return !task?.isWorking && !task?.needsSandboxNow;
}

/**
 * Starts the runs that are due, and looks after each until it has been tidied away. It sets no timer for a schedule,
 * since timers stand still while the computer sleeps. It compares the clock with the database each second instead.
 */
export class Scheduler {
  readonly #services: ScheduleServices;
  /** What is under way for each schedule: a run's start, or its tidying. */
  readonly #work = new Map<string, Promise<unknown>>();
  /** Since when each run has waited for a decision, by task. */
  readonly #waitingSince = new Map<string, number>();
  #isStopped = false;

  constructor(services: ScheduleServices) {
    this.#services = services;
  }

  /** Whether the engine has to stay for the sake of a schedule. */
  get isNeeded(): boolean {
    return this.#work.size > 0 || countActiveSchedules(this.#services.db) > 0;
  }

  /** Call it once the tasks have been recovered. */
  recover(isDatabaseReplaced: boolean): void {
    const { db } = this.#services;
    if (isDatabaseReplaced) {
      pauseAfterRestore(this.#services);
      // A run that the backup caught before its message may have happened since.
      for (const run of listUnsettledRuns(db))
        if (this.#lacksRequest(run)) recordEnding(this.#services, run, 'interrupted', null);
    }
    this.#services.arrivals.start();
    db.listen((event) => {
      if (event.type !== 'task/updated' || !event.task.schedule || !event.task.outcome) return;
      const run = findRunOfTask(db, event.task.id);
      if (run) this.#recordIfEnded(run);
    });
  }

  /** Call it each second. */
  tick(): void {
    const { db } = this.#services;
    if (this.#isStopped) return;
    for (const run of listUnsettledRuns(db)) this.#lookAfter(run);
    const timed = listSchedules(db).filter(({ cron, pause }) => cron && !pause);
    const zone = timed.length > 0 ? readZone() : '';
    for (const schedule of timed) this.#checkTimes(schedule, zone);
    for (const schedule of listSchedules(db)) {
      const { id, due } = schedule;
      if (due && !findTaskAtWork(db, id)) this.#inBackground(id, () => this.#startDueRun(schedule, due));
    }
  }

  /** A run that cannot be made is only reported to the caller, and does not count against the schedule. */
  async runNow(id: string): Promise<RunRecord & { task: string }> {
    const { db } = this.#services;
    while (this.#work.has(id)) await this.#work.get(id)?.catch(() => {});
    const schedule = getSchedule(db, id);
    const earlier = findTaskAtWork(db, id);
    if (earlier)
      throw new Failure(
        'sandbox_busy',
        `An earlier run, the task ${earlier}, has not ended. Let it finish, or stop it.`,
      );
    return this.#track(id, async () => {
      const run = await createRun(this.#services, schedule, { cause: 'user', at: Date.now() });
      await this.#send(schedule, run, run.task);
      return run;
    });
  }

  /** Resolves when no start or tidying is under way. */
  async settle(): Promise<void> {
    while (this.#work.size > 0) await Promise.allSettled(this.#work.values());
  }

  /** Starts nothing more. A run that is being made gets its message from the next engine. */
  async shutDown(): Promise<void> {
    this.#isStopped = true;
    await this.#services.arrivals.shutDown();
    await this.settle();
  }

  #track<T>(schedule: string, work: () => Promise<T>): Promise<T> {
    const done = work().finally(() => this.#work.delete(schedule));
    this.#work.set(schedule, done);
    return done;
  }

  /** Does nothing while other work for the schedule is under way. The next tick tries again. */
  #inBackground(schedule: string, work: () => Promise<unknown>): void {
    if (!this.#work.has(schedule)) this.#track(schedule, work).catch(this.#report);
  }

  readonly #report = (error: unknown): void => {
    if (!(error instanceof Failure)) console.error(error);
  };

  #checkTimes({ id, cron, checkedAt }: ScheduleRecord, zone: string): void {
    const { db } = this.#services;
    const now = Date.now();
    if (checkedAt - now > CLOCK_CORRECTION_MS) updateSchedule(db, id, { checked_at: now });
    const at = findNextTime(cron as string, zone, checkedAt);
    if (at === null || at > now) return;
    db.transaction(() => {
      requestRun(db, id, { cause: now - at > ON_TIME_MS ? 'missed' : 'time', at });
      updateSchedule(db, id, { checked_at: now });
    });
  }

  async #startDueRun(schedule: ScheduleRecord, due: DueRun): Promise<void> {
    const { db } = this.#services;
    let run: RunRecord & { task: string };
    try {
      run = await createRun(this.#services, schedule, due);
    } catch (error) {
      if (error instanceof ScheduleChanged || !findSchedule(db, schedule.id)?.due) return;
      db.transaction(() => {
        updateSchedule(db, schedule.id, { due: null });
        const id = insertRun(db, schedule.id, null, due, Date.now());
        recordEnding(this.#services, { id, schedule: schedule.id }, 'failed', toProblem(error));
      });
      throw error;
    }
    await this.#send(schedule, run, run.task);
  }

  /** A task that cannot be sent its request is of no use to anybody, and is deleted. */
  async #send(schedule: ScheduleRecord, run: RunRecord, task: string): Promise<void> {
    const { db, tasks } = this.#services;
    if (this.#isStopped) return;
    try {
      await sendRequest(this.#services, schedule, task);
    } catch (error) {
      if (this.#lacksRequest(run)) await deleteUnseenTask(this.#services, tasks.get(task));
      if (findSchedule(db, schedule.id)) recordEnding(this.#services, run, 'failed', toProblem(error));
      throw error;
    }
  }

  #lacksRequest({ task, outcome }: RunRecord): boolean {
    const { db, chat } = this.#services;
    return outcome === null && task !== null && !!findTask(db, task) && chat.lastRequestAt(task) === 0;
  }

  /** The answer to a further message of the user's says nothing about the run's own request. */
  #recordIfEnded(run: RunRecord): void {
    const task = findTask(this.#services.db, run.task ?? '');
    if (!task?.outcome) return;
    const { outcome, error } = task;
    const isSame = outcome === run.outcome && error?.message === run.problem?.message;
    if (run.outcome === null) recordEnding(this.#services, run, outcome, error);
    else if (!isSame && !isTakenUp(this.#services, task)) recordLaterEnding(this.#services, run, outcome, error);
  }

  #lookAfter(run: RunRecord): void {
    const { db } = this.#services;
    if (this.#work.has(run.schedule)) return;
    const task = findRunTask(this.#services, run);
    if (run.outcome !== null) {
      this.#waitingSince.delete(run.task ?? '');
      if (isQuiet(task)) this.#inBackground(run.schedule, () => this.#tidy(run.schedule));
      return;
    }
    const schedule = findSchedule(db, run.schedule);
    if (!task || (!schedule && this.#lacksRequest(run))) recordEnding(this.#services, run, 'stopped', null);
    else if (schedule && this.#lacksRequest(run))
      this.#inBackground(schedule.id, () => this.#send(schedule, run, task.id));
    else if (task.isWorking) this.#sleepIfWaiting(task);
    else this.#recordIfEnded(run);
  }

  /** A job that the agent has left running keeps the sandbox awake only as long as an idle one would stay. */
  #sleepIfWaiting(task: Task): void {
    const { id, machine } = task;
    if (task.state !== 'waiting' || !machine.sandbox || task.needsSandboxNow) return void this.#waitingSince.delete(id);
    const since = this.#waitingSince.get(id) ?? Date.now();
    this.#waitingSince.set(id, since);
    if (Date.now() - since >= (machine.isIdle ? SLEEP_AFTER_MS : this.#services.idleMs))
      machine.suspend(WAITED).catch(this.#report);
  }

  /** Tidies all of a schedule's runs that have ended. If that fails for one, it is left as it is, which loses nothing. */
  async #tidy(schedule: string): Promise<void> {
    const { db } = this.#services;
    for (const run of listUnsettledRuns(db)) {
      const task = findRunTask(this.#services, run);
      if (run.schedule !== schedule || run.outcome === null || !isQuiet(task) || this.#isStopped) continue;
      if (task) await tidyRun(this.#services, task).catch(this.#report);
      markRunTidied(db, run.id);
    }
    await deleteReviewedSandboxes(this.#services, schedule);
    await trashOldRuns(this.#services, schedule);
  }
}
