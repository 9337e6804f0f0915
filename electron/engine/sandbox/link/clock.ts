const TICK_MS = 1000;
/** A tick that is this late, or early, means that the host slept or that its clock was set. */
const JUMP_MS = 2000;

/** A guest's clock stands still while the host sleeps. This notices that on any system, with no help from a window. */
export class ClockKeeper implements Disposable {
  readonly #set: () => Promise<unknown>;
  readonly #timer = setInterval(() => void this.settled(), TICK_MS).unref();
  #seen = Date.now();
  #setting: Promise<unknown> = Promise.resolve();

  constructor(set: () => Promise<unknown>) {
    this.#set = set;
  }

  /** Settles when the guest's clock is as right as it can be made. */
  settled(): Promise<unknown> {
    const passed = Date.now() - this.#seen;
    this.#seen += passed;
    if (passed > TICK_MS + JUMP_MS || passed < -JUMP_MS) this.#setting = this.#setting.then(this.#set).catch(() => {});
    return this.#setting;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }
}
