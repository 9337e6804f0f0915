import pLimit from 'p-limit';
import type { StorageUsage } from '../../protocol/changes.ts';
import type { Stores } from './copy.ts';
import type { FolderImageStore } from './image/store.ts';
import { readDiskSpace } from './space/room.ts';
import { SendRoom } from './space/send-room.ts';
import { cleanStore } from './storage/quota.ts';

/**
 * What the workspaces of all tasks share: the stores, the lock on writing to real folders, and the clean-up of blobs.
 */
export class Folders {
  readonly stores: Stores;
  readonly images: FolderImageStore;
  readonly sendRoom = new SendRoom(() => readDiskSpace(this.stores.db.directory));
  readonly #writeLock = pLimit(1);
  #storeUsers = 0;
  #pendingCleanup: PromiseWithResolvers<StorageUsage> | null = null;

  constructor(stores: Stores, images: FolderImageStore) {
    this.stores = stores;
    this.images = images;
  }

  /** Only one apply or undo runs at a time, across all tasks. */
  withWriteLock<T>(work: () => Promise<T>): Promise<T> {
    return this.#writeLock(work);
  }

  /** Holds off clean-ups during `work`, because bytes are stored before the row that refers to them is written. */
  async usingStore<T>(work: () => Promise<T>): Promise<T> {
    this.#storeUsers++;
    try {
      return await work();
    } finally {
      this.#storeUsers--;
      this.#cleanIfIdle();
    }
  }

  /** Cleans the blob store as soon as nobody is using it. */
  clean(): Promise<StorageUsage> {
    this.#pendingCleanup ??= Promise.withResolvers();
    const { promise } = this.#pendingCleanup;
    this.#cleanIfIdle();
    return promise;
  }

  /** Also deletes the folder images that no machine has any more. */
  cleanSoon(): void {
    Promise.all([this.clean(), this.images.sweep()]).catch((error) =>
      console.error('Cleaning the store failed:', error),
    );
  }

  #cleanIfIdle(): void {
    const cleanups = this.#pendingCleanup;
    if (!cleanups || this.#storeUsers > 0) return;
    this.#pendingCleanup = null;
    try {
      cleanups.resolve(cleanStore(this.stores));
    } catch (error) {
      cleanups.reject(error);
    }
  }
}
