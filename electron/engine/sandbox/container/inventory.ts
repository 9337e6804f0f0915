import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { readTextOrEmptySync, replaceFileSync } from '../../base/files.ts';
import { sha256 } from '../../base/hash.ts';
import { removeWithRetrySync } from '../../base/held-files.ts';
import { parseJson } from '../../base/json.ts';
import { DISK_ID_PATTERN } from './names.ts';
import { Target } from './runtime.ts';

/** `mayRun` says that the disk's container may still be running, so the clean-up must check. */
const Entry = z.object({ owner: z.string(), target: Target, mayRun: z.boolean() });
export type InventoryEntry = z.infer<typeof Entry> & { id: string };

/**
 * Lists the disks that this data folder has begun to make, each in a file that is written first and deleted last. The
 * clean-up touches no other disk, and contacts only the machines that have something to do.
 */
export class DiskInventory {
  readonly folder: string;
  readonly #inUse = new Map<string, number>();
  #owner: string | undefined;

  constructor(folder: string) {
    this.folder = folder;
  }

  /**
   * Identifies the data folder in labels. A copy of the folder, even one at the same path on another computer, has another
   * inode, and so never touches the original's disks.
   */
  get owner(): string {
    if (this.#owner) return this.#owner;
    const path = join(this.folder, 'identity');
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    if (!existsSync(path)) replaceFileSync(path, randomBytes(16).toString('hex'), { flush: true });
    this.#owner = sha256(`${readTextOrEmptySync(path)} ${statSync(path, { bigint: true }).ino}`).slice(0, 16);
    return this.#owner;
  }

  list(): InventoryEntry[] {
    const ids = existsSync(this.folder) ? readdirSync(this.folder).filter((name) => DISK_ID_PATTERN.test(name)) : [];
    return ids.flatMap((id) => {
      const entry = parseJson(readTextOrEmptySync(join(this.folder, id)), Entry);
      return entry ? { id, ...entry } : [];
    });
  }

  save({ id, ...entry }: InventoryEntry): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    replaceFileSync(join(this.folder, id), JSON.stringify(entry));
  }

  delete(id: string): void {
    removeWithRetrySync(join(this.folder, id), { force: true });
  }

  /** Keeps the clean-up away from a disk, which may have no record yet, until the result is disposed of. */
  use(id: string, target: Target): Disposable {
    this.save({ id, owner: this.owner, target, mayRun: true });
    this.#inUse.set(id, (this.#inUse.get(id) ?? 0) + 1);
    const stack = new DisposableStack();
    stack.defer(() => {
      const count = (this.#inUse.get(id) ?? 1) - 1;
      if (count > 0) this.#inUse.set(id, count);
      else this.#inUse.delete(id);
    });
    return stack;
  }

  isInUse(id: string): boolean {
    return this.#inUse.has(id);
  }
}
