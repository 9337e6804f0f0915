import { setTimeout as sleep } from 'node:timers/promises';
import { Jobs } from '../../agent/tools/jobs/jobs.ts';
import type { TaskFiles } from '../../agent/tools/task-files.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { Egress } from '../../network/egress.ts';
import type { GuestProcess, Sandbox, TerminalSize } from '../../sandbox/sandbox.ts';
import { isInTurn } from '../../store/tables/tasks.ts';
import type { SandboxLease } from '../machine/lease.ts';
import { getTaskPolicy } from '../policy.ts';
import type { Services } from '../services.ts';
import { Terminals } from './terminals/terminals.ts';

const INTERVAL_MS = 2000;

export interface ProcessParts {
  workspace: Workspace;
  egress: Egress;
  machine: SandboxLease;
  files: TaskFiles;
  isRemoved(): boolean;
  onChange(): void;
}

/** What runs in a task's sandbox with no tool call waiting for it: the user's commands, terminals and jobs. */
export class TaskProcesses {
  readonly jobs: Jobs;
  readonly terminals: Terminals;
  readonly #task: string;
  readonly #services: Pick<Services, 'db' | 'chat'>;
  readonly #parts: ProcessParts;
  /** An entry for each process that may be changing the copies. */
  readonly #writers = new Set<Disposable>();
  #isCollecting = false;
  #isPolling = false;

  constructor(services: Pick<Services, 'db' | 'chat'>, parts: ProcessParts) {
    const { task } = parts.workspace;
    this.#task = task;
    this.#services = services;
    this.#parts = parts;
    const onChange = (): void => {
      parts.machine.touch();
      parts.onChange();
    };
    this.terminals = new Terminals({ spawn: (size, prepare) => this.#spawn(prepare, size), onChange });
    this.jobs = new Jobs(task, services.db, {
      occupy: () => this.#trackWriter(),
      watchNetwork: () => parts.egress.watchFailures(),
      onChange,
    });
    this.#reportEndedJobs();
  }

  /** Whether a job or a terminal needs the sandbox to stay awake. */
  get isInUse(): boolean {
    return this.jobs.anyRunning || this.terminals.all.some((terminal) => terminal.isInUse);
  }

  /** Runs a command of the user's, and keeps the sandbox awake for it. Its `exit` settles once its changes are collected. */
  async runCommand(argv: readonly string[]): Promise<GuestProcess> {
    const hold = this.#parts.machine.hold();
    const release = (): void => hold[Symbol.dispose]();
    const spawning = this.#spawn(async () => argv);
    spawning.then(({ exit }) => exit).then(release, release);
    return spawning;
  }

  async #spawn(
    prepare: (sandbox: Sandbox) => Promise<readonly string[]>,
    terminal?: TerminalSize,
  ): Promise<GuestProcess> {
    const { machine, workspace } = this.#parts;
    using _awake = machine.hold();
    const wasReady = machine.status.state === 'ready';
    const sandbox = await machine.ensure();
    const argv = await prepare(sandbox);
    await workspace.lockAndSync({ host: wasReady ? 'all' : 'hints', collect: wasReady && 'events' });
    await this.#parts.files.deliver(sandbox);
    const release = this.#trackWriter();
    try {
      const process = await sandbox.spawn(argv, getTaskPolicy(this.#services.db, this.#task).cwd, terminal);
      const exit = process.exit.finally(async () => {
        await release();
        await this.#adoptLeftovers(sandbox, process, terminal ? '(a terminal)' : argv.join(' '));
      });
      exit.catch(() => {});
      return { ...process, exit };
    } catch (error) {
      void release();
      throw error;
    }
  }

  /** Call it whenever a process may have begun or ended. It starts the periodic checks that are needed. */
  monitor(): void {
    this.#reportEndedJobs();
    void this.#collectPeriodically();
    void this.#pollProcesses();
  }

  /** For a sandbox that is about to stop, or has stopped. */
  markAllEnded(reason: string): void {
    for (const terminal of this.terminals.all) if (terminal.view.state === 'running') terminal.markEnded(reason);
    this.jobs.markAllLost(reason);
    for (const working of this.#writers) working[Symbol.dispose]();
    this.#writers.clear();
  }

  /** Changes are collected periodically until the returned function is called, and once more by that function. */
  #trackWriter(): () => Promise<void> {
    const working = this.#parts.workspace.trackCommand();
    this.#writers.add(working);
    void this.#collectPeriodically();
    return async () => {
      if (!this.#writers.delete(working)) return;
      working[Symbol.dispose]();
      await this.#collect();
      void this.#collectPeriodically();
    };
  }

  /** Makes a job of what the user's process has left running. */
  async #adoptLeftovers(sandbox: Sandbox, process: GuestProcess, command: string): Promise<void> {
    const { machine, workspace } = this.#parts;
    // If the last collection found no process running, there are no leftovers.
    if (machine.sandbox !== sandbox || !workspace.hasUncollected) return;
    const programs = (await sandbox.listRunning())?.get(process.id);
    if (programs && machine.sandbox === sandbox) this.jobs.adoptUserProcess(command, process, programs);
  }

  /** Between turns, the model is told of jobs whose end it has not seen. The user is told only of jobs that were lost. */
  #reportEndedJobs(): void {
    const { db, chat } = this.#services;
    if (!this.jobs.hasUnreportedEndings || isInTurn(db, this.#task)) return;
    db.transaction(() => {
      for (const { job, sentence } of this.jobs.takeUnreportedEndings())
        chat.addNotice(this.#task, 'notice', job.state === 'lost' ? sentence : '', sentence);
    });
  }

  /** A failure here shows again, with its reason, in the next listing. */
  async #collect(): Promise<void> {
    await this.#parts.workspace.lockAndSync({ host: 'none', collect: 'events' }).catch(() => {});
  }

  async #collectPeriodically(): Promise<void> {
    const { workspace, isRemoved } = this.#parts;
    const isNeeded = (): boolean => !isRemoved() && (this.#writers.size > 0 || workspace.hasBackgroundWork);
    if (this.#isCollecting) return;
    this.#isCollecting = true;
    // On a large folder, the pause is four times as long as the collection took.
    for (let pause = INTERVAL_MS; isNeeded(); ) {
      await sleep(pause, undefined, { ref: false });
      if (!isNeeded()) break;
      const started = Date.now();
      await this.#collect();
      pause = Math.max(INTERVAL_MS, 4 * (Date.now() - started));
    }
    this.#isCollecting = false;
  }

  /** Asks the sandbox what runs, for as long as a job or a shell does. */
  async #pollProcesses(): Promise<void> {
    if (this.#isPolling) return;
    this.#isPolling = true;
    try {
      while (this.jobs.anyRunning || this.terminals.all.some(({ view }) => view.state === 'running')) {
        await sleep(INTERVAL_MS, undefined, { ref: false });
        const askedAt = performance.now();
        const running = await this.#parts.machine.sandbox?.listRunning();
        if (!running) continue;
        for (const terminal of this.terminals.all) terminal.updateProgram(running);
        this.jobs.observe(running, askedAt);
      }
    } finally {
      this.#isPolling = false;
    }
  }
}
