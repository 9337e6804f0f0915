import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { join } from 'node:path';

export interface StoredBlob {
  hash: string;
  size: number;
}

export class MissingBlobError extends Error {
  constructor() {
    super('Its saved bytes are missing or damaged.');
  }
}

/** Makes renames in a directory durable, on systems that can. */
export async function syncDirectory(path: string | Buffer, io: Pick<typeof fs, 'open'> = fs): Promise<void> {
  const directory = await io.open(path, 'r').catch(() => null);
  await directory?.sync().catch(() => {});
  await directory?.close();
}

const HASH = /^[0-9a-f]{64}$/;
const INCOMING = 'incoming-';

/** File contents by their SHA-256, each stored once. */
export class BlobStore {
  readonly #directory: string;
  readonly #io: Pick<typeof fs, 'open' | 'rename'>;
  /**
   * Whether each blob was intact when it was last written or read, with its file's inode, size and change time then.
   */
  readonly #checked = new Map<string, { stamp: string; isWhole: boolean }>();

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
    if (checked && checked.stamp === this.#stampOf(hash)) return checked.isWhole;
    try {
      for await (const _ of this.read(hash));
      return true;
    } catch {
      return false;
    }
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
      await this.#io.rename(temporary, join(this.#directory, hash)).catch(async (error) => {
        // Windows cannot replace a file that is being read. The existing blob is then kept, if it proves to be intact.
        if (error.code !== 'EPERM' || !this.has(hash)) throw error;
        for await (const _ of this.read(hash));
        await fs.rm(temporary);
      });
      await syncDirectory(this.#directory, this.#io);
      this.#checked.set(hash, { stamp: this.#stampOf(hash), isWhole: true });
      return { hash, size };
    } catch (error) {
      await fs.rm(temporary, { force: true });
      throw error;
    }
  }

  /** Throws MissingBlob, at the latest after the last chunk, unless the bytes are the right ones. */
  async *read(hash: string): AsyncGenerator<Buffer> {
    const file = await fs.open(join(this.#directory, hash)).catch(() => null);
    if (!file) throw new MissingBlobError();
    const [digest, stamp] = [createHash('sha256'), this.#stampOf(hash)];
    for await (const chunk of file.createReadStream({ highWaterMark: 256 * 1024 })) {
      digest.update(chunk);
      yield chunk;
    }
    const isWhole = digest.digest('hex') === hash;
    this.#checked.set(hash, { stamp, isWhole });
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
      rmSync(join(this.#directory, name), { force: true });
      this.#checked.delete(name);
    }
  }

  #stampOf(hash: string): string {
    const stats = statSync(this.pathOf(hash), { throwIfNoEntry: false });
    return `${stats?.ino}:${stats?.size}:${stats?.ctimeMs}`;
  }
}
