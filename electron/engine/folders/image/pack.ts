import { statSync } from 'node:fs';
import { type FileHandle, open, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import * as z from 'zod';
import { readFileStart, writeAll } from '../../base/files.ts';
import { fsyncPath } from '../../base/fsync.ts';
import { renameWithRetry } from '../../base/held-files.ts';
import { MAX_DRIVES } from '../../sandbox/sandbox.ts';
import type { FileVersion } from '../state/version.ts';
import { BLOCK_BYTES, countBlocks } from './erofs.ts';

/** How many folders an image can have. Each one's pack takes a drive, and so does the tree. */
export const MAX_PACKS = MAX_DRIVES - 1;
/** A pack begins with an empty page, so that the guest's kernel never takes a user's file for a partition table. */
const FIRST_BLOCK = 8;
const MAX_HEADER_BYTES = 512;
const ZEROS = Buffer.alloc(1024 * 1024);

const PackHeader = z.object({
  format: z.literal(1),
  /** Where the next contents go. No block is ever used twice. */
  blocks: z.int(),
  /** It goes up whenever contents are taken out. */
  revision: z.int(),
  /** The digest of what was withheld when the pack was last pruned. */
  prunedFor: z.string(),
  /** What the folder would have taken as a plain copy when the pack was last filled. */
  folderBytes: z.int(),
  /** Contents have been taken out of the index, and may still be in the pack. */
  needsErasing: z.boolean(),
});
export type PackHeader = z.infer<typeof PackHeader>;

/** Names a file's contents, as `<size>:<sha256>`. */
export type ContentKey = string;

export function toContentKey({ size, hash }: Pick<FileVersion, 'size' | 'hash'>): ContentKey {
  return `${size}:${hash}`;
}

export function sizeOf(key: ContentKey): number {
  return Number.parseInt(key, 10);
}

export function getIndexPath(pack: string): string {
  return `${pack}.index`;
}

/** Returns null if the pack or its index is missing, cut short or unreadable. */
export function readPackHeader(pack: string): PackHeader | null {
  try {
    const [line = ''] = readFileStart(getIndexPath(pack), MAX_HEADER_BYTES).toString().split('\n');
    const header = PackHeader.parse(JSON.parse(line));
    return statSync(pack).size >= header.blocks * BLOCK_BYTES ? header : null;
  } catch {
    return null;
  }
}

export function isAllZeros(data: Buffer): boolean {
  return data.length <= ZEROS.length && data.equals(ZEROS.subarray(0, data.length));
}

/** Reads before it writes, so that the holes of a sparse file stay holes and need no space. */
async function writeZeros(file: FileHandle, start: number, bytes: number): Promise<void> {
  const buffer = Buffer.allocUnsafe(Math.min(bytes, ZEROS.length));
  for (let at = start; at < start + bytes; at += buffer.length) {
    const { bytesRead } = await file.read(buffer, 0, Math.min(buffer.length, start + bytes - at), at);
    if (!isAllZeros(buffer.subarray(0, bytesRead))) await writeAll(file, ZEROS.subarray(0, bytesRead), at);
  }
}

/**
 * The contents of one real folder's files, each once, in a file that virtual machines read as a drive. Its index, a
 * text file beside it, has a header line and then a line `<block> <key>` for each. A negative block is yet to be erased.
 */
export class Pack {
  readonly path: string;
  readonly header: PackHeader;
  /** Maps contents to their first block. */
  readonly contents = new Map<ContentKey, number>();
  readonly #toErase: [ContentKey, number][] = [];

  private constructor(path: string, header: PackHeader) {
    this.path = path;
    this.header = header;
  }

  /** The pack counts only once it is saved. */
  static async create(path: string): Promise<Pack> {
    await writeFile(path, Buffer.alloc(FIRST_BLOCK * BLOCK_BYTES), { mode: 0o600, flush: true });
    return new Pack(path, {
      format: 1,
      blocks: FIRST_BLOCK,
      revision: 0,
      prunedFor: '',
      folderBytes: 0,
      needsErasing: false,
    });
  }

  static async load(path: string): Promise<Pack | null> {
    const header = readPackHeader(path);
    if (!header) return null;
    const pack = new Pack(path, header);
    for (const line of (await readFile(getIndexPath(path), 'latin1')).split('\n').slice(1)) {
      const space = line.indexOf(' ');
      const [block, key] = [Number(line.slice(0, space)), line.slice(space + 1)];
      if (block > 0) pack.contents.set(key, block);
      else pack.#toErase.push([key, -block]);
    }
    return pack;
  }

  /** Under Windows this fails with EBUSY while a virtual machine has the pack open. */
  openForWriting(): Promise<FileHandle> {
    return open(this.path, 'r+');
  }

  /** Whether the file may hold bytes that the index does not list, as after a crash. */
  get needsErasing(): boolean {
    return this.header.needsErasing || statSync(this.path).size > this.header.blocks * BLOCK_BYTES;
  }

  /** Takes contents out of the index for good. `erase` must follow. */
  async remove(keys: readonly ContentKey[]): Promise<void> {
    for (const key of keys) {
      this.#toErase.push([key, this.contents.get(key) as number]);
      this.contents.delete(key);
    }
    this.header.revision++;
    this.header.needsErasing = true;
    await this.save();
  }

  /** Overwrites with zeros what was removed, and cuts off what was never listed. */
  async erase(): Promise<void> {
    await using file = await this.openForWriting();
    await file.truncate(this.header.blocks * BLOCK_BYTES);
    const extents: { start: number; end: number }[] = [];
    for (const [key, block] of this.#toErase.toSorted((a, b) => a[1] - b[1])) {
      const last = extents.at(-1);
      const end = block + countBlocks(sizeOf(key));
      if (last?.end === block) last.end = end;
      else extents.push({ start: block, end });
    }
    for (const { start, end } of extents) await writeZeros(file, start * BLOCK_BYTES, (end - start) * BLOCK_BYTES);
    await file.sync();
    this.#toErase.length = 0;
    this.header.needsErasing = false;
    await this.save();
  }

  /** The pack's own file must be durable first. */
  async save(): Promise<void> {
    const lines = [JSON.stringify(this.header)];
    for (const [key, block] of this.contents) lines.push(`${block} ${key}`);
    for (const [key, block] of this.#toErase) lines.push(`${-block} ${key}`);
    const index = getIndexPath(this.path);
    await writeFile(`${index}.new`, lines.join('\n'), { mode: 0o600, flush: true });
    await renameWithRetry(`${index}.new`, index);
    fsyncPath(dirname(index));
  }
}
