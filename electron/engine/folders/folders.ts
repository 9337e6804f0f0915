import pLimit from 'p-limit';
import type { Storage } from '../../protocol/changes.ts';
import type { Stores } from './copy.ts';
import { cleanStore } from './quota.ts';

/** What the workspaces of all tasks share: the one writer's turn, and the store. */
export class Folders {
  readonly stores: Stores;
  readonly #writer = pLimit(1);
  #busy = 0;
  #cleanups: PromiseWithResolvers<Storage> | null = null;

  constructor(stores: Stores) {
    this.stores = stores;
  }

  /** One apply or undo at a time, whichever task it is for. */
  asWriter<T>(work: () => Promise<T>): Promise<T> {
    return this.#writer(work);
  }

  /** Bytes are stored before the row that refers to them, so no clean-up runs during `work`. */
  async usingStore<T>(work: () => Promise<T>): Promise<T> {
    this.#busy++;
    try {
      return await work();
    } finally {
      this.#busy--;
      this.#cleanIfIdle();
    }
  }

  /** Cleans up as soon as nobody uses the store. */
  clean(): Promise<Storage> {
    this.#cleanups ??= Promise.withResolvers();
    const { promise } = this.#cleanups;
    this.#cleanIfIdle();
    return promise;
  }

  cleanSoon(): void {
    this.clean().catch((error) => console.error('Cleaning the store failed:', error));
  }

  #cleanIfIdle(): void {
    const cleanups = this.#cleanups;
    if (!cleanups || this.#busy > 0) return;
    this.#cleanups = null;
    try {
      cleanups.resolve(cleanStore(this.stores));
    } catch (error) {
      cleanups.reject(error);
    }
  }
}
