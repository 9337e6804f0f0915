import pLimit from 'p-limit';
import type { Storage } from '../../protocol/changes.ts';
import type { Stores } from './copy.ts';
import { cleanStore } from './quota.ts';

/**
 * What the workspaces of all tasks share: the stores, the lock on writing to real folders, and the clean-up of blobs.
 */
export class Folders {
  readonly stores: Stores;
  readonly #writer = pLimit(1);
  #busy = 0;
  #cleanups: PromiseWithResolvers<Storage> | null = null;

  constructor(stores: Stores) {
    this.stores = stores;
  }

  /** Only one apply or undo runs at a time, across all tasks. */
  asWriter<T>(work: () => Promise<T>): Promise<T> {
    return this.#writer(work);
  }

  /** Holds off clean-ups during `work`, because bytes are stored before the row that refers to them is written. */
  async usingStore<T>(work: () => Promise<T>): Promise<T> {
    this.#busy++;
    try {
      return await work();
    } finally {
      this.#busy--;
      this.#cleanIfIdle();
    }
  }

  /** Cleans the blob store as soon as nobody is using it. */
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
