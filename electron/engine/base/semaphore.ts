/** Limits how many callers hold a permit at once. The others wait in order, and can abort their wait. */
export class Semaphore {
  readonly #waiting = new Set<(release: () => void) => void>();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  /** Resolves to a function that releases the permit. Calling that function twice is harmless. */
  acquire(signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const leave = (): void => {
        this.#waiting.delete(admit);
        reject(signal.reason);
      };
      const admit = (release: () => void): void => {
        signal.removeEventListener('abort', leave);
        resolve(release);
      };
      signal.addEventListener('abort', leave, { once: true });
      this.#waiting.add(admit);
      this.#admitNext();
    });
  }

  #admitNext(): void {
    const [next] = this.#waiting;
    if (!next || this.#free === 0) return;
    this.#waiting.delete(next);
    this.#free--;
    let held = true;
    next(() => {
      if (!held) return;
      held = false;
      this.#free++;
      this.#admitNext();
    });
  }
}
