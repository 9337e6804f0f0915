import { unlessAborted } from '../../../base/abort.ts';

export interface InstallWaiter {
  signal: AbortSignal;
  onProgress(step: string): void;
}

/** One install that several tasks can wait for. It is cancelled when the last of them stops waiting. */
export class SharedInstall {
  readonly #cancel = new AbortController();
  readonly #waiters = new Set<InstallWaiter>();
  readonly #done: Promise<void>;
  #step: string | null = null;
  #isOver = false;

  constructor(install: (forAll: InstallWaiter) => Promise<void>) {
    const onProgress = (step: string): void => {
      if (step === this.#step) return;
      this.#step = step;
      for (const waiter of this.#waiters) waiter.onProgress(step);
    };
    this.#done = install({ signal: this.#cancel.signal, onProgress }).finally(() => {
      this.#isOver = true;
    });
  }

  get canBeJoined(): boolean {
    return !this.#isOver && !this.#cancel.signal.aborted;
  }

  async wait({ signal, onProgress }: InstallWaiter): Promise<void> {
    const waiter = { signal, onProgress };
    this.#waiters.add(waiter);
    try {
      if (this.#step) onProgress(this.#step);
      await unlessAborted(this.#done, signal);
    } finally {
      this.#waiters.delete(waiter);
      if (this.#waiters.size === 0) this.#cancel.abort();
    }
  }
}
