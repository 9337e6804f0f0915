import { createHash, randomUUID } from 'node:crypto';
import { constants, existsSync, mkdirSync, readdirSync, readFileSync, type Stats, statSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { join } from 'node:path';
import { removeWithRetry, removeWithRetrySync, retryWhileHeld } from '../base/held-files.ts';
import { paced } from '../base/pacing.ts';

export interface StoredBlob {
  hash: string;
  size: number;
}

export class MissingBlobError extends Error {
  constructor() {
    super('Its saved bytes are missing or damaged.');
  }
}

/** A disk can serve flushes that wait together with one write. Each of them blocks a thread of Node's pool. */
export const MAX_CONCURRENT_FLUSHES = 8;

/** Makes renames in a directory durable, on systems that can. */
export async function syncDirectory(path: string | Buffer, io: Pick<typeof fs, 'open'> = fs): Promise<void> {
  // Without the second flag, this would wait for ever if a pipe had taken the directory's place.
  const directory = await io.open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch(() => null);
  await directory?.sync().catch(() => {});
  await directory?.close().catch(() => {});
}

const HASH = /^[0-9a-f]{64}$/;
const INCOMING = 'incoming-';
/** A blob up to this size is read synchronously, as the database beside it is. A stream would cost ten times as much. */
const MAX_SMALL_BYTES = 128 * 1024;

function toStamp(stats: Stats | undefined): string {
  return `${stats?.ino}:${stats?.size}:${stats?.ctimeMs}`;
}

/** File contents by their SHA-256, each stored once. */
export class BlobStore {
  readonly #directory: string;
  readonly #io: Pick<typeof fs, 'open' | 'rename'>;
  /**
   * Whether each blob was intact when it was last written or read, with its file's inode, size and change time then.
   */
  readonly #checked = new Map<string, { stamp: string; isWhole: boolean }>();
  /** How many blobs are getting a name that may not be on the disk yet. */
  #unflushedNames = 0;
  /** The latest flush of the directory. An earlier engine may have crashed before its own, so one is always needed. */
  #latestFlush: Promise<void> | null = null;
  #isFlushQueued = false;

  constructor(directory: string, io: Pick<typeof fs, 'open' | 'rename'> = fs) {
    this.#directory = directory;
    this.#io = io;
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  }

  /** A blob that was found to be damaged counts as missing. */
  has(hash: string): boolean {
    const checked = this.#checked.get(hash);
    return existsSync(this.pathOf(hash)) && (checked?.isWhole !== false || checked.stamp !== this.#stampOf(hash));
  }

  /** Checks the blob against its hash, unless its file has not changed since the last check. */
  async isIntact(hash: string): Promise<boolean> {
    const checked = this.#checked.get(hash);
    return checked && checked.stamp === this.#stampOf(hash) ? checked.isWhole : this.#verify(hash);
  }

  /** Whether the blob would outlast a loss of power, as after `add`. Its bytes are read and checked now. */
  async isDurable(hash: string): Promise<boolean> {
    if (!(await this.#verify(hash))) return false;
    await (this.#unflushedNames > 0 ? this.#flushNames() : (this.#latestFlush ?? this.#flushNames()));
    return true;
  }

  /** For a reader that needs a path. The contents are not checked. */
  pathOf(hash: string): string {
    return join(this.#directory, hash);
  }

  listHashes(): string[] {
    return readdirSync(this.#directory).filter((name) => HASH.test(name));
  }

  /**
   * The blob is on the disk when this returns. An earlier blob with the same hash is replaced, which repairs a damaged
   * one.
   */
  async add(source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<StoredBlob> {
    const temporary = join(this.#directory, INCOMING + randomUUID());
    const digest = createHash('sha256');
    let size = 0;
    try {
      const file = await this.#io.open(temporary, 'wx', 0o600);
      try {
        for await (const chunk of source) {
          digest.update(chunk);
          size += chunk.length;
          await file.writeFile(chunk);
        }
        await file.sync();
      } finally {
        await file.close();
      }
      const hash = digest.digest('hex');
      await this.#publish(temporary, hash);
      this.#checked.set(hash, { stamp: this.#stampOf(hash), isWhole: true });
      return { hash, size };
    } catch (error) {
      await removeWithRetry(temporary, { force: true });
      throw error;
    }
  }

  /** Throws MissingBlob, at the latest after the last chunk, unless the bytes are the right ones. */
  async *read(hash: string): AsyncGenerator<Buffer> {
    const digest = createHash('sha256');
    const { stats, chunks } = await this.#open(hash).catch(() => Promise.reject(new MissingBlobError()));
    for await (const chunk of chunks) {
      digest.update(chunk);
      yield chunk;
    }
    const isWhole = digest.digest('hex') === hash;
    this.#checked.set(hash, { stamp: toStamp(stats), isWhole });
    if (!isWhole) throw new MissingBlobError();
  }

  async readPart(hash: string, offset: number, length: number): Promise<Buffer> {
    await using file = await fs.open(join(this.#directory, hash));
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, offset);
    return buffer.subarray(0, bytesRead);
  }

  async space(): Promise<{ free: number; total: number }> {
    const { bavail, blocks, bsize } = await fs.statfs(this.#directory);
    return { free: bavail * bsize, total: blocks * bsize };
  }

  /** Deletes all other blobs, and half-written ones. No `add` may be under way. */
  keepOnly(hashes: ReadonlySet<string>): void {
    for (const name of readdirSync(this.#directory)) {
      if (hashes.has(name) || !(HASH.test(name) || name.startsWith(INCOMING))) continue;
      removeWithRetrySync(join(this.#directory, name), { force: true });
      this.#checked.delete(name);
    }
  }

  async #open(hash: string): Promise<{ stats: Stats; chunks: Iterable<Buffer> | AsyncIterable<Buffer> }> {
    const path = this.pathOf(hash);
    const stats = await paced(() => statSync(path));
    if (stats.size <= MAX_SMALL_BYTES) return { stats, chunks: stats.size > 0 ? [readFileSync(path)] : [] };
    return { stats, chunks: (await fs.open(path)).createReadStream({ highWaterMark: 256 * 1024 }) };
  }

  async #verify(hash: string): Promise<boolean> {
    try {
      for await (const _ of this.read(hash));
      return true;
    } catch {
      return false;
    }
  }

  async #renameOrDrop(temporary: string, hash: string): Promise<void> {
    await this.#io.rename(temporary, this.pathOf(hash)).catch(async (error) => {
      // Windows cannot replace a file that is being read. The existing blob is then kept, if it proves to be intact.
      if (error.code !== 'EPERM' || !this.has(hash)) throw error;
      for await (const _ of this.read(hash));
      await removeWithRetry(temporary);
    });
  }

  /** Gives a flushed file its hash for a name, durably. */
  async #publish(temporary: string, hash: string): Promise<void> {
    this.#unflushedNames++;
    try {
      await retryWhileHeld(() => this.#renameOrDrop(temporary, hash));
      await this.#flushNames();
    } finally {
      this.#unflushedNames--;
    }
  }

  /** Waits for a flush of the directory that begins after this call. Callers that wait at the same time share one. */
  #flushNames(): Promise<void> {
    if (this.#latestFlush && this.#isFlushQueued) return this.#latestFlush;
    this.#isFlushQueued = true;
    this.#latestFlush = Promise.resolve(this.#latestFlush).then(() => {
      this.#isFlushQueued = false;
      return syncDirectory(this.#directory, this.#io);
    });
    return this.#latestFlush;
  }

  #stampOf(hash: string): string {
    return toStamp(statSync(this.pathOf(hash), { throwIfNoEntry: false }));
  }
}
