import { dirname } from 'node:path';
import pLimit from 'p-limit';
import { Failure } from '../../../protocol/failure.ts';
import type { SandboxStatus } from '../../../protocol/task.ts';
import { settlesWithin, unlessAborted } from '../../base/abort.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { Egress } from '../../network/egress.ts';
import { getHostPackageSettings } from '../../network/settings/package-sources.ts';
import type { MachineLog } from '../../sandbox/machine-log.ts';
import type { Backend, Sandbox, StartOptions } from '../../sandbox/sandbox.ts';
import { checkFreeSpaceToStart } from '../../store/disk-space.ts';
import type { MachineDisk } from './disk.ts';
import type { Inventory } from './inventory.ts';
import type { StoppableLease } from './lease.ts';

const PROGRESS_INTERVAL_MS = 200;
const CAPACITY_POLL_MS = 500;
/** How long a stop waits for the sandbox's changes before it powers off without them. */
const FINAL_COLLECTION_MS = 30_000;
const IDLE = 'The sandbox was put to sleep because nothing was using it.';
const LOST = 'The sandbox stopped unexpectedly.';
const SHUT_DOWN = 'The sandbox was shut down.';

interface StopRequest {
  method: 'shutDown' | 'suspend' | 'kill';
  /** Whether to bring the sandbox's changes to the host first. */
  collect: boolean;
  /** Shown for each job and terminal that the stop ends. */
  reason: string;
}

export interface MachineOptions {
  task: string;
  idleMs: number;
  log: Pick<MachineLog, 'recordLifetime' | 'addFailure'>;
  disk: Pick<MachineDisk, 'directory' | 'prepare' | 'restoreTemplateFiles'>;
  workspace: Pick<
    Workspace,
    'hasUncollected' | 'scanAhead' | 'prepareDrives' | 'attach' | 'lockAndSync' | 'prepareToStop'
  >;
  egress: Pick<Egress, 'serve'>;
  inventory: Pick<Inventory, 'take' | 'forget'>;
  /** The back end of the task's present isolation, and the machines of all tasks that run on it now. */
  pool(): { backend: Pick<Backend, 'capacity' | 'start' | 'hasDisk'>; running: Set<Machine> };
  /** The installed images of the agents that the task may need. */
  listAgentImages(): readonly string[];
  /** Whether a turn, a job or a terminal needs the sandbox to stay awake. */
  isInUse(): boolean;
  onStatus(): void;
  onNotice(text: string): void;
  /** All that runs in the sandbox is about to end, or has ended, for this reason. */
  onProcessesEnded(reason: string): void;
}

/**
 * The life cycle of one task's sandbox. It starts when it is first needed, is suspended when it has been idle, and hands
 * its changes to the host before every orderly stop.
 */
export class Machine implements StoppableLease {
  readonly #options: MachineOptions;
  /** Work on the disk that needs the sandbox to be off. A start waits for its turn here. */
  readonly #offlineQueue = pLimit(1);
  #sandbox: Sandbox | null = null;
  /** Set from the moment that a start is asked for until that sandbox has ended. */
  #start: { ready: Promise<Sandbox>; abort: AbortController } | null = null;
  #stopping: Promise<void> | null = null;
  #isReady = false;
  #holds = 0;
  #retiredReason: string | null = null;
  #progress: string | null = null;
  #progressTimer: NodeJS.Timeout | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(options: MachineOptions) {
    this.#options = options;
  }

  get status(): SandboxStatus {
    const state = this.#isReady ? 'ready' : this.#start ? 'starting' : 'off';
    return { state, progress: this.#progress, mechanism: this.#sandbox?.mechanism ?? null };
  }

  get pid(): number | null {
    return this.#sandbox?.pid ?? null;
  }

  get sandbox(): Sandbox | null {
    return this.#isReady && !this.#stopping && this.#sandbox?.isAlive ? this.#sandbox : null;
  }

  /** This can outlast the sandbox's process, while its saved state is still being written. */
  get isStopping(): boolean {
    return this.#stopping !== null;
  }

  /** Whether something has asked the sandbox to stay awake until it is done, such as a command of the user's. */
  get isHeld(): boolean {
    return this.#holds > 0;
  }

  get isIdle(): boolean {
    return this.#isReady && this.#holds === 0 && !this.#options.isInUse();
  }

  async ensure(): Promise<Sandbox> {
    while (this.#stopping || (this.#isReady && !this.#sandbox?.isAlive)) await (this.#stopping ?? this.#sandbox?.ended);
    if (this.#retiredReason) throw new Failure('stopped', this.#retiredReason);
    if (!this.#start) {
      const abort = new AbortController();
      this.#start = { ready: this.#boot(abort.signal), abort };
      this.#options.onStatus();
    }
    return this.#start.ready;
  }

  /**
   * Starts the sandbox ahead of need, unless another would have to be suspended for it. A failure is not reported here,
   * since it happens again when the sandbox is really needed.
   */
  async warm(): Promise<void> {
    const { running, backend } = this.#options.pool();
    this.touch();
    if (running.has(this) || running.size < backend.capacity) await this.ensure().catch(() => {});
  }

  hold(): Disposable {
    this.#holds++;
    return {
      [Symbol.dispose]: () => {
        this.#holds--;
        this.touch();
      },
    };
  }

  touch(): void {
    clearTimeout(this.#idleTimer);
    if (this.#isReady)
      this.#idleTimer = setTimeout(() => (this.isIdle ? void this.suspend(IDLE) : this.touch()), this.#options.idleMs);
  }

  showProgress(step: string | null): void {
    if (step === this.#progress) return;
    this.#progress = step;
    this.#progressTimer ??= setTimeout(() => {
      this.#progressTimer = undefined;
      this.#options.onStatus();
    }, PROGRESS_INTERVAL_MS);
  }

  async cancelStart(): Promise<void> {
    if (!this.#isReady) await this.stop(SHUT_DOWN);
  }

  /** Collects the changes and powers off. Whatever could not be collected stays on the disk until the next start. */
  stop(reason: string): Promise<void> {
    return this.#requestStop({ method: 'shutDown', collect: true, reason });
  }

  stopWithoutCollecting(): Promise<void> {
    return this.#requestStop({ method: 'shutDown', collect: false, reason: SHUT_DOWN });
  }

  /** Stops for good: a start that is waiting for this stop, or that comes later, is refused. */
  retire(reason: string, { collect }: { collect: boolean }): Promise<void> {
    this.#retiredReason = reason;
    return this.#requestStop({ method: 'shutDown', collect, reason });
  }

  /**
   * Puts the sandbox to sleep. Like `stop`, this ends every command. It also saves the memory of the emptied guest, so
   * that the next start is quick.
   */
  suspend(reason: string): Promise<void> {
    return this.#requestStop({ method: 'suspend', collect: true, reason });
  }

  /** Ends the sandbox at once, even while an orderly stop hangs. */
  async kill(reason: string): Promise<void> {
    const killing = this.#stopping && this.#sandbox?.kill();
    await Promise.all([killing, this.#requestStop({ method: 'kill', collect: false, reason })]);
  }

  /** Stops or suspends the sandbox, and runs `work` on its disk. A start that is asked for meanwhile waits for `work`. */
  whileOff<T>(how: 'stop' | 'suspend', reason: string, work: () => Promise<T>): Promise<T> {
    return this.#offlineQueue(async () => {
      await this[how](reason);
      return work();
    });
  }

  /** A request that comes during a stop joins that stop. */
  #requestStop(request: StopRequest): Promise<void> {
    this.#stopping ??= this.#powerOff(request).finally(() => {
      this.#stopping = null;
    });
    return this.#stopping;
  }

  async #powerOff({ method, collect, reason }: StopRequest): Promise<void> {
    const { workspace, inventory, onProcessesEnded } = this.#options;
    this.#start?.abort.abort(new Failure('stopped', 'The sandbox was stopped before it was ready.'));
    const sandbox = await this.#start?.ready.catch(() => null);
    if (!sandbox) return;
    onProcessesEnded(reason);
    // A process that still ran could change a file after the collection had passed it.
    if (collect && workspace.hasUncollected) await sandbox.stopAll();
    if (collect && (await settlesWithin(workspace.lockAndSync({ host: 'none', collect: true }), FINAL_COLLECTION_MS)))
      await Promise.all([
        inventory.take(sandbox).catch(console.error),
        settlesWithin(workspace.prepareToStop(), FINAL_COLLECTION_MS),
      ]);
    await sandbox[method]();
  }

  async #boot(signal: AbortSignal): Promise<Sandbox> {
    const { task, log, disk, workspace, egress, inventory, onNotice } = this.#options;
    let running: Set<Machine> | undefined;
    try {
      // `ensure` has to store this start before a failure clears it again.
      await Promise.resolve();
      checkFreeSpaceToStart(dirname(disk.directory));
      const offlineWorkDone = this.#offlineQueue(() => {});
      await unlessAborted(offlineWorkDone, signal);
      await disk.prepare(signal);
      // The pool is chosen only now, since the work that this waited for may have changed the isolation.
      const pool = this.#options.pool();
      running = pool.running;
      while (running.size >= pool.backend.capacity) await this.#freeSlot(running, signal);
      running.add(this);
      using _scanning = workspace.scanAhead(signal);
      using preparing = this.#prepareDrives(pool.backend.hasDisk?.(disk.directory), signal);
      const sandbox = await pool.backend.start({
        network: getHostPackageSettings(),
        directory: disk.directory,
        drives: preparing.drives,
        listLaterDrives: this.#options.listAgentImages,
        signal,
        onProgress: (step) => this.showProgress(step),
        onNotice,
      });
      this.#sandbox = sandbox;
      await egress.serve(sandbox);
      await workspace.attach(sandbox, signal);
      log.recordLifetime(task, sandbox, () => this.isStopping);
      await disk.restoreTemplateFiles(signal);
      inventory.forget();
      void sandbox.ended.then(() => this.#markOff(running));
      this.#isReady = true;
      this.#progress = null;
      this.touch();
      this.#options.onStatus();
      return sandbox;
    } catch (error) {
      log.addFailure(task, error);
      await this.#sandbox?.kill();
      this.#markOff(running);
      throw error;
    }
  }

  /** Begins to make the drives, unless the back end takes none. Disposing of the result ends that work. */
  #prepareDrives(hasDisk: boolean | undefined, signal: AbortSignal): Pick<StartOptions, 'drives'> & Disposable {
    const { workspace, disk } = this.#options;
    const over = new AbortController();
    const drives =
      hasDisk === undefined
        ? undefined
        : workspace.prepareDrives(disk.directory, hasDisk, AbortSignal.any([signal, over.signal]));
    // The back end reports a failure once it needs the drives.
    drives?.catch(() => {});
    return { drives, [Symbol.dispose]: () => over.abort() };
  }

  /** Suspends another task's idle sandbox, or else waits a moment for one to become idle. */
  async #freeSlot(running: ReadonlySet<Machine>, signal: AbortSignal): Promise<void> {
    this.showProgress('Waiting for another task to free its sandbox. A job or a terminal in use keeps one busy');
    const idle = [...running].find((other) => other.isIdle);
    await (idle?.suspend(IDLE) ?? new Promise((resolve) => setTimeout(resolve, CAPACITY_POLL_MS)));
    signal.throwIfAborted();
  }

  #markOff(running: Set<Machine> | undefined): void {
    clearTimeout(this.#idleTimer);
    running?.delete(this);
    this.#sandbox = null;
    this.#start = null;
    this.#isReady = false;
    this.#progress = null;
    // After an orderly stop, the processes have been ended already, with that stop's own reason.
    this.#options.onProcessesEnded(LOST);
    this.#options.onStatus();
  }
}
