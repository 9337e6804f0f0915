import { setTimeout as sleep } from 'node:timers/promises';
import type { Failure } from '../../../protocol/failure.ts';
import { type Job, RUNNING_LIMITS, standingOf } from '../../../protocol/running.ts';
import { visibleLine } from '../../../protocol/visible.ts';
import { Suspension } from '../../gate/gate.ts';
import type { NetworkWatch } from '../../network/egress.ts';
import type { GuestScript, Stoppable } from '../../sandbox/sandbox.ts';
import type { Database } from '../../store/database.ts';
import type { KeptOutput } from './kept.ts';
import { type Excerpt, JobLog } from './log.ts';
import { type JobOutput, NetworkNotes } from './output.ts';
import { type JobEnding, type JobRecord, JobRecords, noSuchJob } from './records.ts';

const SAVE_INTERVAL_MS = 10_000;
/** How often a waiting reader checks for output, however fast the output comes. */
const LOOK_INTERVAL_MS = 100;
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

interface Live {
  number: number;
  process: Stoppable;
  log: JobLog;
  kept: KeptOutput | null;
  network: NetworkNotes;
  programs: readonly string[];
  /** When the first process exited and left others running. After that, only a process listing shows the job's end. */
  leftAt: number | null;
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
  readonly #live = new Map<number, Live>();
  /** Whether a job may have ended without the agent being told. */
  hasNews = true;

  constructor(task: string, db: Database, hooks: JobHooks) {
    this.#records = new JobRecords(db, task);
    this.#hooks = hooks;
  }

  get anyRunning(): boolean {
    return this.#live.size > 0;
  }

  get isFull(): boolean {
    return this.#live.size >= RUNNING_LIMITS.jobs;
  }

  /** Returns the jobs, oldest first. */
  list(): Job[] {
    return this.#records.all().map((record) => this.#viewOf(record));
  }

  /** Unlike `list`, this returns the job's command in full. */
  get(number: number): Job {
    const job = this.list().find((each) => each.number === number);
    if (!job) throw noSuchJob(number);
    return { ...job, command: this.#records.command(number) };
  }

  /** Registers a running script of the agent's as a job, and returns the job's number. */
  adopt({ command, origin, position, script, output, signal, seconds }: JobStart): number {
    const live = this.#add(command, origin, position, script, output.log, output.kept);
    const stop = (reason: string): void => void this.stop(live.number, reason);
    // A suspension means that the engine is shutting down, which ends the job a moment later with the real reason.
    const onAbort = (): unknown => signal.reason instanceof Suspension || stop('The turn that started it was stopped.');
    if (signal.aborted) onAbort();
    signal.addEventListener('abort', onAbort);
    live.cleanUp.defer(() => signal.removeEventListener('abort', onAbort));
    if (seconds) live.cleanUp.use(setTimeout(stop, seconds * 1000, `It reached its limit of ${seconds} seconds.`));
    // Any other rejection means that the sandbox is lost, and `markAllLost` then ends all of its jobs.
    script.outcome.then(
      ({ status, stillRunning }) => {
        if (stillRunning.length > 0) live.leftAt = performance.now();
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
  adoptUsers(command: string, process: Stoppable, programs: readonly string[]): void {
    const live = this.#add(command, 'user', null, process, new JobLog(), null);
    Object.assign(live, { programs, leftAt: performance.now() });
    this.#hooks.onChange();
  }

  /** Returns once the job has ended. A job that had already ended keeps its state. */
  async stop(number: number, reason: string): Promise<Job> {
    const live = this.#live.get(number);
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
  cutOff(reason: string): void {
    for (const live of this.#live.values()) this.#end(live, { state: 'lost', status: null, reason });
  }

  /** Updates the jobs from a listing of the sandbox's programs by command id, which was taken after `askedAt`. */
  observe(running: ReadonlyMap<string, readonly string[]>, askedAt: number): void {
    for (const live of this.#live.values()) {
      const programs = running.get(live.process.id);
      live.programs = programs ?? live.programs;
      live.network.update();
      if (!programs && !live.stopping && live.leftAt !== null && live.leftAt < askedAt)
        this.#end(live, { state: 'exited', status: null, reason: null });
      else if (Date.now() - live.saved.at > SAVE_INTERVAL_MS) this.#save(live);
    }
    if (this.anyRunning) this.#hooks.onChange();
  }

  read(number: number, from: number, most?: number): Excerpt {
    const live = this.#live.get(number);
    live?.network.update();
    return (live?.log ?? this.#records.log(number)).since(from, most);
  }

  /** Returns when the job has ended, its output after `from` is `enough`, or the signal aborts. */
  async wait(number: number, from: number, enough: (output: string) => boolean, signal: AbortSignal): Promise<void> {
    const live = this.#live.get(number);
    for (let seen = from; live && this.#live.has(number) && !signal.aborted; await sleep(LOOK_INTERVAL_MS)) {
      live.network.update();
      if (live.log.length > seen && enough(live.log.since(from).output)) return;
      seen = live.log.length;
    }
  }

  placeOf(number: number, agent: string): number {
    return this.#records.place(number, agent);
  }

  /**
   * Returns a job's state and up to `most` characters of the output that this agent has not read, and marks it read.
   */
  report(number: number, agent: string, most: number): string {
    const [job, live] = [this.get(number), this.#live.get(number)];
    const { output, missed, next } = this.read(number, this.placeOf(number, agent), most);
    if (live) this.#save(live);
    else this.#records.markTold(number);
    this.#records.savePlace(number, agent, next);
    const whereabouts = live?.kept?.whereabouts ?? this.#records.whereabouts(number);
    return [
      missed > 0 && `[... ${missed} characters of output left out${whereabouts && `. ${whereabouts}`} ...]`,
      output.replace(/\n$/, '') || '[No new output.]',
      ...(live?.network.undecided ?? []),
      `[${standingOf(job)}]`,
    ]
      .filter(Boolean)
      .join('\n');
  }

  /** Returns the ended jobs that the model has not been told about, and marks them as told. */
  takeNews(): { job: Job; sentence: string }[] {
    this.hasNews = false;
    const ended = this.#records.all().filter(({ number, told }) => !told && !this.#live.has(number));
    return ended.map((record) => {
      this.#records.markTold(record.number);
      const job = this.#viewOf(record);
      return { job, sentence: `${standingOf(job)} Its command was: ${visibleLine(job.command)}` };
    });
  }

  #viewOf({ position: _position, told: _told, ...record }: JobRecord): Job {
    const live = this.#live.get(record.number);
    const programs = [...new Set(live?.programs)];
    return { ...record, programs, ...(record.state === 'running' && !live ? ORPHANED : {}) };
  }

  #add(
    command: string,
    origin: Job['origin'],
    position: number | null,
    process: Stoppable,
    log: JobLog,
    kept: KeptOutput | null,
  ): Live {
    let number: number;
    try {
      number = this.#records.insert(command, origin, position, [...this.#live.keys()]);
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
      void kept?.close(0);
      void release();
    });
    const state = { programs: [], leftAt: null, stopping: null, saved: { length: 0, at: 0 } };
    const live = { number, process, log, kept, network, cleanUp, ...state };
    this.#live.set(number, live);
    return live;
  }

  #save(live: Live): void {
    if (live.saved.length === live.log.length) return;
    this.#records.saveOutput(live.number, live.log, live.kept?.whereabouts ?? '');
    live.saved = { length: live.log.length, at: Date.now() };
  }

  #end(live: Live, ending: JobEnding): void {
    if (!this.#live.delete(live.number)) return;
    live.cleanUp.dispose();
    this.hasNews = true;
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
