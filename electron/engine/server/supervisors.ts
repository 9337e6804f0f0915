import { EventEmitter, once } from 'node:events';
import type { Params } from '../../protocol/methods.ts';
import type { Autostart } from '../autostart/autostart.ts';

const MAINTENANCE_MS = 10_000;
const ATTACH_TIMEOUT_MS = 10_000;

interface Supervisor extends Params<'engine/supervise'> {
  release(): void;
}

/** These are the `guesthouse engine run` processes that wait for this engine to end, and tell a stop from a crash. */
export class Supervisors {
  readonly #autostart: Autostart;
  readonly #all = new Set<Supervisor>();
  readonly #events = new EventEmitter();
  #isLoginOff = false;
  #isStopping = false;
  #startingService: Promise<void> | undefined;

  constructor(autostart: Autostart) {
    this.#autostart = autostart;
  }

  get isSupervised(): boolean {
    return this.#all.size > this.dismissed;
  }

  /** Counts those that no longer keep the engine running, because start at login has been switched off. */
  get dismissed(): number {
    return this.#isLoginOff ? [...this.#all].filter(({ login }) => login).length : 0;
  }

  /** Resolves when the engine is stopped on purpose. `gone` aborts when the supervisor has disconnected. */
  add(params: Params<'engine/supervise'>, gone: AbortSignal): Promise<void> {
    return new Promise((release) => {
      const supervisor = { ...params, release };
      this.#all.add(supervisor);
      gone.addEventListener('abort', () => this.#all.delete(supervisor), { once: true });
      this.#events.emit('added');
    });
  }

  /**
   * Tells the supervisors that this stop is no crash. A signal counts as deliberate only for the one that started the
   * engine. An engine that the desktop started is also signalled at logout, and the service should then take over.
   */
  async release(isSignal: boolean): Promise<void> {
    this.#isStopping = true;
    // A service that arrived just after this stop would start a new engine.
    if (!isSignal) await this.#startingService;
    for (const { pid, release } of this.#all) if (!isSignal || pid === process.ppid) release();
  }

  dismissLoginService(): void {
    this.#isLoginOff = true;
  }

  /** Starts the login service if it is on, and waits until it watches over this engine. */
  startLoginService(): Promise<void> {
    this.#isLoginOff = false;
    const start = async (): Promise<void> => {
      if (this.#isStopping || this.isSupervised || !(await this.#autostart.startService()) || this.isSupervised) return;
      await once(this.#events, 'added', { signal: AbortSignal.timeout(ATTACH_TIMEOUT_MS) }).catch(() => {});
    };
    this.#startingService = start();
    return this.#startingService;
  }

  /**
   * Keeps the login entries pointed at this app. It also starts the service once, since an engine that a command or
   * the window started would otherwise not come back after a crash.
   */
  maintainLoginEntries(): void {
    // A failure to follow the app shows as a problem in the state, and in doctor.
    const follow = (): Promise<void> => this.#autostart.followApp().catch(() => {});
    setInterval(follow, MAINTENANCE_MS).unref();
    setTimeout(
      () => follow().then(() => (this.#isLoginOff ? undefined : this.startLoginService())),
      MAINTENANCE_MS,
    ).unref();
  }
}
