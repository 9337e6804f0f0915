import { setTimeout as sleep } from 'node:timers/promises';
import type { Failure } from '../../../../protocol/failure.ts';
import { describeJobState, type Job, PROCESS_LIMITS } from '../../../../protocol/jobs-and-terminals.ts';
import { escapeLine } from '../../../../protocol/text/hidden-characters.ts';
import { TurnPostponed } from '../../../gate/gate.ts';
import type { NetworkWatch } from '../../../network/failure-notes.ts';
import type { GuestScript, Stoppable } from '../../../sandbox/sandbox.ts';
import type { Database } from '../../../store/database.ts';
import { JobLog, type LogExcerpt } from './log.ts';
import { type JobOutput, NetworkNotes } from './output.ts';
import type { OverflowFile } from './overflow-file.ts';
import { createNoSuchJobError, type JobEnding, type JobRecord, JobRecords } from './records.ts';

const SAVE_INTERVAL_MS = 10_000;
/** How often a waiting reader checks for output, however fast the output comes. */
const POLL_INTERVAL_MS = 100;
const ORPHANED: JobEnding = { state: 'lost', status: null, reason: 'Guesthouse ended unexpectedly while it ran.' };

export interface JobHooks {
  /** Marks the sandbox as busy, so that its changes are collected, until the returned function is called. */
  occupy(): () => Promise<void>;
  watchNetwork(): NetworkWatch;
  onChange(): void;
}

export interface JobStart {
  command: string;
  origin: 'job' | 'agent';
  /** The chat position of the call that starts the job. */
  position: number;
  script: GuestScript;
  output: JobOutput;
  /** The signal of the turn that starts the job. */
  signal: AbortSignal;
  seconds: number | null;
}

interface RunningJob {
  number: number;
  process: Stoppable;
  log: JobLog;
  overflow: OverflowFile | null;
  network: NetworkNotes;
  programs: readonly string[];
  /** When the first process exited and left others running. After that, only a process listing shows the job's end. */
  detachedAt: number | null;
  stopping: Promise<void> | null;
  saved: { length: number; at: number };
  cleanUp: DisposableStack;
}

/**
 * One task's background jobs. A job that is `running` in the database but unknown to this engine is reported as lost.
 */
export class Jobs {
  readonly #records: JobRecords;
  readonly #hooks: JobHooks;
  readonly #running = new Map<number, RunningJob>();
  /** Whether a job may have ended without the agent being told. */
  hasUnreportedEndings = true;

  constructor(task: string, db: Database, hooks: JobHooks) {
    this.#records = new JobRecords(db, task);
    this.#hooks = hooks;
  }

  get anyRunning(): boolean {
    return this.#running.size > 0;
  }

  get isFull(): boolean {
    return this.#running.size >= PROCESS_LIMITS.jobs;
  }

  /** Returns the jobs, oldest first. */
  list(): Job[] {
    return this.#records.all().map((record) => this.#toJob(record));
  }

  /** Unlike `list`, this returns the job's command in full. */
  get(number: number): Job {
    const job = this.list().find((each) => each.number === number);
    if (!job) throw createNoSuchJobError(number);
    return { ...job, command: this.#records.getCommand(number) };
  }

  /** Registers a running script of the agent's as a job, and returns the job's number. */
  adopt({ command, origin, position, script, output, signal, seconds }: JobStart): number {
    const live = this.#add(command, origin, position, script, output.log, output.overflow);
    const stop = (reason: string): void => void this.stop(live.number, reason);
    // A suspension means that the engine is shutting down, which ends the job a moment later with the real reason.
    const onAbort = (): unknown =>
      signal.reason instanceof TurnPostponed || stop('The turn that started it was stopped.');
    if (signal.aborted) onAbort();
    signal.addEventListener('abort', onAbort);
    live.cleanUp.defer(() => signal.removeEventListener('abort', onAbort));
    if (seconds) live.cleanUp.use(setTimeout(stop, seconds * 1000, `It reached its limit of ${seconds} seconds.`));
    // Any other rejection means that the sandbox is lost, and `markAllLost` then ends all of its jobs.
    script.outcome.then(
      ({ status, stillRunning }) => {
        if (stillRunning.length > 0) live.detachedAt = performance.now();
        else if (!live.stopping) this.#end(live, { state: 'exited', status, reason: null });
      },
      (error: Failure) => {
        if (error.code === 'sandbox_busy')
          this.#end(live, { state: 'lost', status: null, reason: `It never started. ${error.message}` });
      },
    );
    this.#hooks.onChange();
    return live.number;
  }

  /** Registers as a job the programs that one of the user's own commands has left running. */
  adoptUserProcess(command: string, process: Stoppable, programs: readonly string[]): void {
    const live = this.#add(command, 'user', null, process, new JobLog(), null);
    Object.assign(live, { programs, detachedAt: performance.now() });
    this.#hooks.onChange();
  }

  /** Returns once the job has ended. A job that had already ended keeps its state. */
  async stop(number: number, reason: string): Promise<Job> {
    const live = this.#running.get(number);
    if (live) {
      live.stopping ??= live.process.stop().then(() => this.#end(live, { state: 'stopped', status: null, reason }));
      await live.stopping;
    }
    return this.get(number);
  }

  /** Stops the jobs whose calls a rewind takes back. The model no longer knows these jobs, so it is not told. */
  async rewind(position: number): Promise<void> {
    const later = this.#records.all().filter((record) => (record.position ?? 0) > position);
    for (const { number } of later) this.#records.markTold(number);
    await Promise.all(later.map(({ number }) => this.stop(number, 'The task was rewound to before it began.')));
  }

  /** Call this when the sandbox is about to stop, or has stopped. */
  markAllLost(reason: string): void {
    for (const live of this.#running.values()) this.#end(live, { state: 'lost', status: null, reason });
  }

  /** Updates the jobs from a listing of the sandbox's programs by command id, which was taken after `askedAt`. */
  observe(running: ReadonlyMap<string, readonly string[]>, askedAt: number): void {
    for (const live of this.#running.values()) {
      const programs = running.get(live.process.id);
      live.programs = programs ?? live.programs;
      live.network.update();
      if (!programs && !live.stopping && live.detachedAt !== null && live.detachedAt < askedAt)
        this.#end(live, { state: 'exited', status: null, reason: null });
      else if (Date.now() - live.saved.at > SAVE_INTERVAL_MS) this.#save(live);
    }
    if (this.anyRunning) this.#hooks.onChange();
  }

  read(number: number, from: number, most?: number): LogExcerpt {
    const live = this.#running.get(number);
    live?.network.update();
    return (live?.log ?? this.#records.getLog(number)).since(from, most);
  }

  /** Returns when the job has ended, its output after `from` is `enough`, or the signal aborts. */
  async wait(number: number, from: number, enough: (output: string) => boolean, signal: AbortSignal): Promise<void> {
    const live = this.#running.get(number);
    for (let seen = from; live && this.#running.has(number) && !signal.aborted; await sleep(POLL_INTERVAL_MS)) {
      live.network.update();
      if (live.log.length > seen && enough(live.log.since(from).output)) return;
      seen = live.log.length;
    }
  }

  getReadOffset(number: number, agent: string): number {
    return this.#records.getReadOffset(number, agent);
  }

  /**
   * Returns a job's state and up to `most` characters of the output that this agent has not read, and marks it read.
   */
  report(number: number, agent: string, most: number): string {
    const [job, live] = [this.get(number), this.#running.get(number)];
    const { output, missed, next } = this.read(number, this.getReadOffset(number, agent), most);
    if (live) this.#save(live);
    else this.#records.markTold(number);
    this.#records.saveReadOffset(number, agent, next);
    const locationNote = live?.overflow?.locationNote ?? this.#records.getLocationNote(number);
    return [
      missed > 0 && `[... ${missed} characters of output left out${locationNote && `. ${locationNote}`} ...]`,
      output.replace(/\n$/, '') || '[No new output.]',
      ...(live?.network.undecided ?? []),
      `[${describeJobState(job)}]`,
    ]
      .filter(Boolean)
      .join('\n');
  }

  /** Returns the ended jobs that the model has not been told about, and marks them as told. */
  takeUnreportedEndings(): { job: Job; sentence: string }[] {
    this.hasUnreportedEndings = false;
    const ended = this.#records.all().filter(({ number, told }) => !told && !this.#running.has(number));
    return ended.map((record) => {
      this.#records.markTold(record.number);
      const job = this.#toJob(record);
      return { job, sentence: `${describeJobState(job)} Its command was: ${escapeLine(job.command)}` };
    });
  }

  #toJob({ position: _position, told: _told, ...record }: JobRecord): Job {
    const live = this.#running.get(record.number);
    const programs = [...new Set(live?.programs)];
    return { ...record, programs, ...(record.state === 'running' && !live ? ORPHANED : {}) };
  }

  #add(
    command: string,
    origin: Job['origin'],
    position: number | null,
    process: Stoppable,
    log: JobLog,
    overflow: OverflowFile | null,
  ): RunningJob {
    let number: number;
    try {
      number = this.#records.insert(command, origin, position, [...this.#running.keys()]);
    } catch (error) {
      // Without a record, nobody could see or stop the process.
      void process.stop();
      throw error;
    }
    const cleanUp = new DisposableStack();
    const release = this.#hooks.occupy();
    const network = new NetworkNotes(log, this.#hooks.watchNetwork);
    cleanUp.defer(() => {
      network.close();
      void overflow?.close(0);
      void release();
    });
    const state = { programs: [], detachedAt: null, stopping: null, saved: { length: 0, at: 0 } };
    const live = { number, process, log, overflow, network, cleanUp, ...state };
    this.#running.set(number, live);
    return live;
  }

  #save(live: RunningJob): void {
    if (live.saved.length === live.log.length) return;
    this.#records.saveOutput(live.number, live.log, live.overflow?.locationNote ?? '');
    live.saved = { length: live.log.length, at: Date.now() };
  }

  #end(live: RunningJob, ending: JobEnding): void {
    if (!this.#running.delete(live.number)) return;
    live.cleanUp.dispose();
    this.hasUnreportedEndings = true;
    try {
      this.#records.saveEnding(live.number, ending);
      this.#save(live);
    } catch (error) {
      // The disk may be full. The sandbox's shutdown must go on, and the job will be reported as lost.
      console.error(error);
    }
    this.#hooks.onChange();
  }
}
