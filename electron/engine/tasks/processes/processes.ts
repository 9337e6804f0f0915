import { setTimeout as sleep } from 'node:timers/promises';
import type { Handovers } from '../../agent/handovers.ts';
import { Jobs } from '../../agent/jobs/jobs.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { Egress } from '../../network/egress.ts';
import type { GuestProcess, Sandbox, TerminalSize } from '../../sandbox/sandbox.ts';
import type { Services } from '../services.ts';
import type { Machine } from '../machine/machine.ts';
import { recordOf, getTaskPolicy } from '../policy.ts';
import { SHELL } from './terminals/terminal.ts';
import { Terminals } from './terminals/terminals.ts';

const INTERVAL_MS = 2000;

export interface ActivityParts {
  workspace: Workspace;
  egress: Egress;
  machine: Machine;
  handovers: Handovers;
  isRemoved(): boolean;
  onChange(): void;
}

/** What runs in a task's sandbox with no tool call waiting for it: the user's commands, terminals and jobs. */
export class Activity {
  readonly jobs: Jobs;
  readonly terminals: Terminals;
  readonly #task: string;
  readonly #context: Services;
  readonly #parts: ActivityParts;
  /** One for each thing that may be changing the copies. */
  readonly #occupants = new Set<Disposable>();
  #collecting = false;
  #observing = false;

  constructor(task: string, context: Services, parts: ActivityParts) {
    this.#task = task;
    this.#context = context;
    this.#parts = parts;
    const onChange = (): void => {
      parts.machine.touch();
      parts.onChange();
    };
    this.terminals = new Terminals({ spawn: (size) => this.spawn([SHELL], size), onChange });
    this.jobs = new Jobs(task, context.db, {
      occupy: () => this.#occupy(),
      watchNetwork: () => parts.egress.watch(),
      onChange,
    });
    this.#tellOfJobs();
  }

  /** Whether the sandbox must stay awake for it. */
  get isWanted(): boolean {
    return this.jobs.anyRunning || this.terminals.all.some((terminal) => terminal.isInUse);
  }

  /** The user's own process. Its `exit` settles only once its changes have been collected. */
  async spawn(argv: readonly string[], terminal?: TerminalSize): Promise<GuestProcess> {
    const { machine, workspace } = this.#parts;
    using _awake = machine.hold();
    const wasReady = machine.status.state === 'ready';
    const sandbox = await machine.ensure();
    await workspace.sync({ host: wasReady ? 'all' : 'hints', collect: wasReady && 'events' });
    await this.#parts.handovers.deliver(sandbox);
    const release = this.#occupy();
    try {
      const process = await sandbox.spawn(argv, getTaskPolicy(this.#context.db, this.#task).cwd, terminal);
      const exit = process.exit.finally(async () => {
        await release();
        await this.#adoptRest(sandbox, process, terminal ? '(a terminal)' : argv.join(' '));
      });
      exit.catch(() => {});
      return { ...process, exit };
    } catch (error) {
      void release();
      throw error;
    }
  }

  /** Call it whenever something may have begun or ended. */
  review(): void {
    this.#tellOfJobs();
    void this.#collectNowAndThen();
    void this.#observeNowAndThen();
  }

  /** For a sandbox that is about to go, or has gone. */
  cutOff(reason: string): void {
    for (const terminal of this.terminals.all) if (terminal.view.state === 'running') terminal.markEnded(reason);
    this.jobs.cutOff(reason);
    for (const working of this.#occupants) working[Symbol.dispose]();
    this.#occupants.clear();
  }

  /** Changes are collected now and then until the returned function is called, and once more by it. */
  #occupy(): () => Promise<void> {
    const working = this.#parts.workspace.working();
    this.#occupants.add(working);
    void this.#collectNowAndThen();
    return async () => {
      if (!this.#occupants.delete(working)) return;
      working[Symbol.dispose]();
      await this.#collect();
      void this.#collectNowAndThen();
    };
  }

  /** Makes a job of what the user's process has left running. */
  async #adoptRest(sandbox: Sandbox, process: GuestProcess, command: string): Promise<void> {
    const { machine, workspace } = this.#parts;
    // A collection that found the sandbox quiet has answered this already.
    if (machine.sandbox !== sandbox || !workspace.hasUncollected) return;
    const programs = (await sandbox.running())?.get(process.id);
    if (programs && machine.sandbox === sandbox) this.jobs.adoptUsers(command, process, programs);
  }

  /** The model learns between turns of the jobs whose end it has not seen, and the user of those that were cut off. */
  #tellOfJobs(): void {
    const { db, chat } = this.#context;
    if (!this.jobs.hasNews || recordOf(db, this.#task).turn !== null) return;
    db.transaction(() => {
      for (const { job, sentence } of this.jobs.takeNews())
        chat.addNotice(this.#task, 'notice', job.state === 'lost' ? sentence : '', sentence);
    });
  }

  /** A failure here shows again, with its reason, in the next listing. */
  async #collect(): Promise<void> {
    await this.#parts.workspace.sync({ host: 'none', collect: 'events' }).catch(() => {});
  }

  async #collectNowAndThen(): Promise<void> {
    const { workspace, isRemoved } = this.#parts;
    const isNeeded = (): boolean => !isRemoved() && (this.#occupants.size > 0 || workspace.hasBackgroundWork);
    if (this.#collecting) return;
    this.#collecting = true;
    // On a large folder it rests four times as long as it works.
    for (let rest = INTERVAL_MS; isNeeded(); ) {
      await sleep(rest, undefined, { ref: false });
      if (!isNeeded()) break;
      const started = Date.now();
      await this.#collect();
      rest = Math.max(INTERVAL_MS, 4 * (Date.now() - started));
    }
    this.#collecting = false;
  }

  /** Asks the sandbox what runs, for as long as a job or a shell does. */
  async #observeNowAndThen(): Promise<void> {
    if (this.#observing) return;
    this.#observing = true;
    try {
      while (this.jobs.anyRunning || this.terminals.all.some(({ view }) => view.state === 'running')) {
        await sleep(INTERVAL_MS, undefined, { ref: false });
        const askedAt = performance.now();
        const running = await this.#parts.machine.sandbox?.running();
        if (!running) continue;
        for (const terminal of this.terminals.all) terminal.updateProgram(running);
        this.jobs.observe(running, askedAt);
      }
    } finally {
      this.#observing = false;
    }
  }
}
