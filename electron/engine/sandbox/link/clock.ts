const TICK_MS = 1000;
/** A tick that is this late or early means that the host slept, or that its clock was set. */
const JUMP_MS = 2000;

/**
 * Sets the guest's clock when the host's clock jumps, because a guest's clock stands still while the host sleeps.
 * Watching for a jump works on every system, and needs no power events from a window.
 */
export class GuestClockSync implements Disposable {
  readonly #setClock: () => Promise<unknown>;
  readonly #timer = setInterval(() => void this.sync(), TICK_MS).unref();
  #lastTick = Date.now();
  #pending: Promise<unknown> = Promise.resolve();

  constructor(set: () => Promise<unknown>) {
    this.#setClock = set;
  }

  /** Sets the guest's clock if the host's has jumped, and resolves when any such update has finished. */
  sync(): Promise<unknown> {
    const passed = Date.now() - this.#lastTick;
    this.#lastTick += passed;
    if (passed > TICK_MS + JUMP_MS || passed < -JUMP_MS)
      this.#pending = this.#pending.then(this.#setClock).catch(() => {});
    return this.#pending;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }
}
