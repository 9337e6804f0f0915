import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../../protocol/failure.ts';
import type { SandboxStatus } from '../../../protocol/task.ts';
import { settlesWithin } from '../../base/abort.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { Egress } from '../../network/egress.ts';
import { hostSettings } from '../../network/sources.ts';
import type { MachineLog } from '../../sandbox/log.ts';
import type { Backend, Sandbox } from '../../sandbox/sandbox.ts';
import { checkRoomToStart } from '../../store/disk-space.ts';
import { forgetInventory, takeInventory } from './inventory.ts';
import type { Footing } from './disk.ts';

const PROGRESS_INTERVAL_MS = 200;
const LAST_COLLECTION_MS = 30_000;
const IDLE = 'The sandbox was put to sleep because nothing was using it.';
const LOST = 'The sandbox stopped unexpectedly.';

type Leaving = 'shutDown' | 'suspend' | 'kill';

export interface MachineOptions {
  task: string;
  log: MachineLog;
  backend: Backend;
  directory: string;
  idleMs: number;
  workspace: Workspace;
  egress: Egress;
  footing: Pick<Footing, 'beforeStart' | 'afterFill'>;
  /** The machines of all tasks that take up memory now. */
  running: Set<Machine>;
  /** The task's turn, a job or a terminal needs it. */
  isWanted(): boolean;
  onStatus(): void;
  onNotice(text: string): void;
  /** Whatever runs in it ends now, for this reason. */
  onGoing(reason: string): void;
}

/** The life of one task's sandbox: started when first needed, suspended when idle. */
export class Machine {
  readonly #options: MachineOptions;
  #sandbox: Sandbox | null = null;
  #start: { ready: Promise<Sandbox>; abort: AbortController } | null = null;
  #stopping: Promise<void> | null = null;
  #ready = false;
  #holds = 0;
  /** Why it will never start again. */
  #retired: string | null = null;
  #progress: string | null = null;
  #progressTimer: NodeJS.Timeout | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(options: MachineOptions) {
    this.#options = options;
  }

  get status(): SandboxStatus {
    const state = this.#ready ? 'ready' : this.#start ? 'starting' : 'off';
    return { state, progress: this.#progress, mechanism: this.#sandbox?.mechanism ?? null };
  }

  get pid(): number | null {
    return this.#sandbox?.pid ?? null;
  }

  /** The sandbox, if it is ready and staying. Unlike `ensure`, this starts none. */
  get sandbox(): Sandbox | null {
    return this.#ready && !this.#stopping && this.#sandbox?.isAlive ? this.#sandbox : null;
  }

  /** Its state may still be being saved when its process has gone. */
  get isLeaving(): boolean {
    return this.#stopping !== null;
  }

  get isIdle(): boolean {
    return this.#ready && this.#holds === 0 && !this.#options.isWanted();
  }

  /** A sandbox with the task's copies in it. */
  async ensure(): Promise<Sandbox> {
    while (this.#stopping || (this.#ready && !this.#sandbox?.isAlive)) await (this.#stopping ?? this.#sandbox?.ended);
    if (this.#retired) throw new Failure('stopped', this.#retired);
    if (!this.#start) {
      const abort = new AbortController();
      this.#start = { ready: this.#boot(abort.signal), abort };
      this.#options.onStatus();
    }
    return this.#start.ready;
  }

  /** Starts it ahead of need, unless another would have to make room. Whatever fails now is told when it is needed. */
  async warm(): Promise<void> {
    const { running, backend } = this.#options;
    this.touch();
    if (running.has(this) || running.size < backend.capacity) await this.ensure().catch(() => {});
  }

  /** Keeps it awake until the returned object is disposed of. */
  hold(): Disposable {
    this.#holds++;
    return {
      [Symbol.dispose]: () => {
        this.#holds--;
        this.touch();
      },
    };
  }

  /** Starts the idle time anew. */
  touch(): void {
    clearTimeout(this.#idleTimer);
    if (this.#ready)
      this.#idleTimer = setTimeout(() => (this.isIdle ? void this.suspend(IDLE) : this.touch()), this.#options.idleMs);
  }

  showProgress(step: string | null): void {
    this.#progress = step;
    this.#progressTimer ??= setTimeout(() => {
      this.#progressTimer = undefined;
      this.#options.onStatus();
    }, PROGRESS_INTERVAL_MS);
  }

  /** Gives up a start that is under way, with its first copy. */
  async cancelStart(): Promise<void> {
    if (!this.#ready) await this.stop();
  }

  /** Powers off. What was not collected stays on the disk, and is collected after the next start. */
  stop(collect = true, reason = 'The sandbox was shut down.'): Promise<void> {
    return this.#leave(collect, reason, 'shutDown');
  }

  /** As `stop`, and for good: a start that waits for the stop, or comes later, is refused. */
  retire(collect: boolean, reason: string): Promise<void> {
    this.#retired = reason;
    return this.stop(collect, reason);
  }

  /** As `stop`, but the next start is quick. */
  suspend(reason: string): Promise<void> {
    return this.#leave(true, reason, 'suspend');
  }

  /** Ends it at once, even while an orderly stop hangs. */
  async kill(reason: string): Promise<void> {
    await Promise.all([this.#stopping && this.#sandbox?.kill(), this.#leave(false, reason, 'kill')]);
  }

  #leave(collect: boolean, reason: string, how: Leaving): Promise<void> {
    this.#stopping ??= this.#powerOff(collect, reason, how).finally(() => {
      this.#stopping = null;
    });
    return this.#stopping;
  }

  async #powerOff(collect: boolean, reason: string, how: Leaving): Promise<void> {
    this.#start?.abort.abort(new Failure('stopped', 'The sandbox was stopped before it was ready.'));
    const sandbox = await this.#start?.ready.catch(() => null);
    if (!sandbox) return;
    this.#options.onGoing(reason);
    const { workspace } = this.#options;
    if (collect && workspace.hasUncollected) await sandbox.stopAll();
    if (collect && (await settlesWithin(workspace.sync({ host: 'none', collect: true }), LAST_COLLECTION_MS)))
      await takeInventory(workspace, sandbox).catch(console.error);
    await sandbox[how]();
  }

  async #boot(signal: AbortSignal): Promise<Sandbox> {
    const { task, log, directory, workspace, egress, onNotice } = this.#options;
    try {
      // Returns to `ensure` first, so that a failure finds the start that it ends.
      await Promise.resolve();
      checkRoomToStart(dirname(directory));
      await this.#options.footing.beforeStart(signal);
      // Only now, since the user may have changed the isolation during that wait.
      const { backend, running } = this.#options;
      while (running.size >= backend.capacity) {
        this.showProgress('Waiting for another task to free its sandbox. A job or a terminal in use keeps one busy');
        await ([...running].find((other) => other.isIdle)?.suspend(IDLE) ?? sleep(500));
        signal.throwIfAborted();
      }
      running.add(this);
      using _reading = workspace.readAhead(signal);
      const sandbox = await backend.start({
        network: hostSettings(),
        directory,
        signal,
        onProgress: (step) => this.showProgress(step),
        onNotice,
      });
      this.#sandbox = sandbox;
      await egress.serve(sandbox);
      await workspace.attach(sandbox, signal);
      log.follow(task, sandbox, () => this.isLeaving);
      await this.#options.footing.afterFill(signal);
      forgetInventory(workspace);
      void sandbox.ended.then(() => this.#reset());
      this.#ready = true;
      this.#progress = null;
      this.touch();
      this.#options.onStatus();
      return sandbox;
    } catch (error) {
      log.addFailure(task, error);
      await this.#sandbox?.kill();
      this.#reset();
      throw error;
    }
  }

  #reset(): void {
    clearTimeout(this.#idleTimer);
    this.#options.running.delete(this);
    this.#sandbox = null;
    this.#start = null;
    this.#ready = false;
    this.#progress = null;
    this.#options.onGoing(LOST);
    this.#options.onStatus();
  }
}
