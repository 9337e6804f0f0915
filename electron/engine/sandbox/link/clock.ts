const TICK_MS = 1000;
/** A tick that is this late or early means that the host slept, or that its clock was set. */
const JUMP_MS = 2000;

/**
 * Sets the guest's clock when the host's clock jumps, because a guest's clock stands still while the host sleeps.
 * Watching for a jump works on every system, and needs no power events from a window.
 */
export class ClockKeeper implements Disposable {
  readonly #set: () => Promise<unknown>;
  readonly #timer = setInterval(() => void this.settled(), TICK_MS).unref();
  #seen = Date.now();
  #setting: Promise<unknown> = Promise.resolve();

  constructor(set: () => Promise<unknown>) {
    this.#set = set;
  }

  /** Sets the guest's clock if the host's has jumped, and resolves when any such update has finished. */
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
