import type { FileHandle } from 'node:fs/promises';
import { mapConcurrently } from '../../base/collections.ts';
import { writeAll } from '../../base/files.ts';
import type { Copy } from '../copy.ts';
import { withFastWalk } from '../host/fast-walk.ts';
import { describePathError, type HostFolder, toFileStamp } from '../host/folder.ts';
import type { Amount } from '../progress.ts';
import { asFile } from '../state/version.ts';
import { BLOCK_BYTES, countBlocks, MAX_PACK_BLOCKS } from './erofs.ts';
import { type ContentKey, isAllZeros, type Pack, sizeOf, toContentKey } from './pack.ts';

/** Files up to this size are read whole and checked before any of them is written. */
const SMALL_FILE_BYTES = 1024 * 1024;
const BATCH_BYTES = 4 * SMALL_FILE_BYTES;
/** A long copy is synced as it goes, so that the sync at its end is short. */
const SYNC_BYTES = 8 * 1024 * 1024;

/** Where the real folder had some contents at its last scan. */
interface ContentSource {
  key: ContentKey;
  path: string;
}

export interface FillOptions {
  signal: AbortSignal;
  onProgress(done: Amount): void;
}

/** Returns null unless the file still has exactly these contents. */
async function readSmallFile(host: HostFolder, { key, path }: ContentSource): Promise<Buffer[] | null> {
  try {
    const stats = await host.stat(path);
    if (stats?.size !== sizeOf(key)) return null;
    const chunks: Buffer[] = [];
    const file = asFile((await host.observe(path, stats, (chunk) => chunks.push(Buffer.from(chunk)))).version);
    return file && toContentKey(file) === key ? chunks : null;
  } catch (error) {
    describePathError(error);
    return null;
  }
}

/** Yields a file's bytes, and then null if they turn out not to be these contents. */
async function* readLargeFile({ host, ledger }: Copy, { key, path }: ContentSource): AsyncGenerator<Buffer | null> {
  try {
    const file = { mode: 0, size: sizeOf(key), hash: key.slice(key.indexOf(':') + 1) };
    // A file that has changed since it was searched may hold a secret now, and must not be written even for a moment.
    // Reading it to its end throws in that case. The empty chunks let the caller stop meanwhile.
    const stats = await host.stat(path);
    if (!stats || toFileStamp(stats) !== ledger.get(path).stamp)
      for await (const _ of host.read(path, file)) yield Buffer.alloc(0);
    yield* host.read(path, file);
  } catch (error) {
    describePathError(error);
    yield null;
  }
}

class PackWriter {
  readonly #pack: Pack;
  readonly #file: FileHandle;
  readonly #options: FillOptions;
  readonly #added = new Map<ContentKey, number>();
  readonly #done: Amount = { files: 0, bytes: 0 };
  #nextBlock: number;
  #unsyncedBytes = 0;
  #syncing: Promise<void> = Promise.resolve();

  constructor(pack: Pack, file: FileHandle, options: FillOptions) {
    this.#pack = pack;
    this.#file = file;
    this.#options = options;
    this.#nextBlock = pack.header.blocks;
  }

  hasRoomFor(bytes: number): boolean {
    return this.#nextBlock + countBlocks(bytes + 2 * BATCH_BYTES) < MAX_PACK_BLOCKS;
  }

  async addSmallFiles(host: HostFolder, files: readonly ContentSource[]): Promise<void> {
    const read = await mapConcurrently(files, host.concurrency, (file) => readSmallFile(host, file));
    const data = Buffer.alloc(files.reduce((sum, { key }) => sum + countBlocks(sizeOf(key)), 0) * BLOCK_BYTES);
    const start = this.#nextBlock;
    for (const [index, { key }] of files.entries()) {
      const chunks = read[index];
      if (!chunks) continue;
      let at = (this.#nextBlock - start) * BLOCK_BYTES;
      for (const chunk of chunks) at += chunk.copy(data, at);
      this.#record(key);
    }
    await this.#write(data.subarray(0, (this.#nextBlock - start) * BLOCK_BYTES), start * BLOCK_BYTES);
    this.#report(
      files.length,
      files.reduce((sum, { key }) => sum + sizeOf(key), 0),
    );
  }

  async addLargeFile(copy: Copy, source: ContentSource): Promise<void> {
    const start = this.#nextBlock * BLOCK_BYTES;
    let at = start;
    for await (const chunk of readLargeFile(copy, source)) {
      if (!chunk) return this.#file.truncate(start);
      await this.#write(chunk, at);
      at += chunk.length;
      this.#report(0, chunk.length);
    }
    this.#record(source.key);
    this.#report(1, 0);
  }

  async commit(): Promise<void> {
    // The guest reads whole pages.
    const blocks = Math.ceil(this.#nextBlock / 8) * 8;
    await this.#file.truncate(blocks * BLOCK_BYTES);
    await this.#syncing;
    await this.#file.sync();
    this.#pack.header.blocks = blocks;
    for (const [key, block] of this.#added) this.#pack.contents.set(key, block);
    await this.#pack.save();
  }

  #report(files: number, bytes: number): void {
    this.#done.files += files;
    this.#done.bytes += bytes;
    this.#options.onProgress(this.#done);
  }

  #record(key: ContentKey): void {
    this.#added.set(key, this.#nextBlock);
    this.#nextBlock += countBlocks(sizeOf(key));
  }

  /** Zeros are left as holes, so a sparse file stays small. */
  async #write(data: Buffer, position: number): Promise<void> {
    this.#options.signal.throwIfAborted();
    if (isAllZeros(data)) return;
    await writeAll(this.#file, data, position);
    this.#unsyncedBytes += data.length;
    if (this.#unsyncedBytes < SYNC_BYTES) return;
    await this.#syncing;
    this.#unsyncedBytes = 0;
    this.#syncing = this.#file.datasync();
    this.#syncing.catch(() => {});
  }
}

/**
 * Adds contents from their paths in the real folder to a pack. Each is hashed as it is read, and one that has changed since the scan or
 * cannot be read is left out. After a failure the pack is as it was.
 */
export async function fillPack(
  pack: Pack,
  copy: Copy,
  missing: ReadonlyMap<ContentKey, string>,
  options: FillOptions,
): Promise<void> {
  await using file = await pack.openForWriting();
  const committedBytes = pack.header.blocks * BLOCK_BYTES;
  const writer = new PackWriter(pack, file, options);
  try {
    const host = await withFastWalk(copy.host);
    let batch: ContentSource[] = [];
    let batchBytes = 0;
    for (const [key, path] of missing) {
      const [source, size] = [{ key, path }, sizeOf(key)];
      if (!writer.hasRoomFor(size)) continue;
      if (size > SMALL_FILE_BYTES) {
        await writer.addLargeFile(copy, source);
        continue;
      }
      batch.push(source);
      batchBytes += size + BLOCK_BYTES;
      if (batchBytes < BATCH_BYTES) continue;
      await writer.addSmallFiles(host, batch);
      [batch, batchBytes] = [[], 0];
    }
    await writer.addSmallFiles(host, batch);
  } catch (error) {
    await file.truncate(committedBytes);
    throw error;
  }
  await writer.commit();
}
