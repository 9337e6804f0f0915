import { type FileHandle, open } from 'node:fs/promises';
import { zstdDecompressSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';

// A packaged app has its image only as a SquashFS, and no system has a program that turns that into the tar file which a
// runtime imports. This reads what the recipe writes: version 4 with zstd. The image has been checked against its digest.

const MAGIC = 0x73717368;
const ZSTD = 6;
const METADATA_UNCOMPRESSED = 0x8000;
const DATA_UNCOMPRESSED = 0x100_0000;
const METADATA_BYTES = 8192;
const NO_FRAGMENT = 0xffff_ffff;
const CACHED_FRAGMENTS = 64;
const INODE_TYPES = { directory: 1, file: 2, symlink: 3, largeDirectory: 8, largeFile: 9, largeSymlink: 10 };

interface Attributes {
  path: string;
  /** Hard links share this number. */
  inode: number;
  mode: number;
  uid: number;
  gid: number;
  mtime: Date;
}

export type SquashfsEntry = Attributes &
  (
    | { type: 'directory' }
    | { type: 'symlink'; target: string }
    | { type: 'file'; size: number; read(): AsyncGenerator<Buffer> }
  );

/** A table of metadata blocks, unpacked. `starts` maps each block's offset in the packed table to its offset in `data`. */
interface Table {
  data: Buffer;
  starts: Map<number, number>;
}

function readOffset(buffer: Buffer, at: number): number {
  return Number(buffer.readBigUInt64LE(at));
}

function locate({ data, starts }: Table, block: number, offset: number): Buffer {
  return data.subarray((starts.get(block) ?? Number.POSITIVE_INFINITY) + offset);
}

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
  if (bytesRead < length) throw new Error('The image is cut short.');
  return buffer;
}

/** Reads metadata blocks from `start` for as long as `wantsMore` says so of the position and the number of blocks. */
async function readTable(
  file: FileHandle,
  start: number,
  wantsMore: (position: number, count: number) => boolean,
): Promise<Table> {
  const blocks: Buffer[] = [];
  const starts = new Map<number, number>();
  for (let position = start, unpacked = 0; wantsMore(position, blocks.length); ) {
    const header = (await readAt(file, position, 2)).readUInt16LE();
    const stored = await readAt(file, position + 2, header & ~METADATA_UNCOMPRESSED);
    const block = header & METADATA_UNCOMPRESSED ? stored : zstdDecompressSync(stored);
    starts.set(position - start, unpacked);
    blocks.push(block);
    unpacked += block.length;
    position += 2 + stored.length;
  }
  return { data: Buffer.concat(blocks), starts };
}

/** The superblock points at a list of the blocks' places. They follow each other, so the first place is enough. */
async function readLookupTable(file: FileHandle, list: number, bytes: number): Promise<Table & { start: number }> {
  const start = bytes === 0 ? list : readOffset(await readAt(file, list, 8), 0);
  return { ...(await readTable(file, start, (_, count) => count * METADATA_BYTES < bytes)), start };
}

class Squashfs {
  readonly #file: FileHandle;
  readonly #blockBytes: number;
  readonly #tables: Record<'inodes' | 'directories' | 'fragments' | 'ids', Table>;
  readonly #fragments = new LRUCache<number, Buffer>({ max: CACHED_FRAGMENTS });

  constructor(
    file: FileHandle,
    blockBytes: number,
    tables: Record<'inodes' | 'directories' | 'fragments' | 'ids', Table>,
  ) {
    this.#file = file;
    this.#blockBytes = blockBytes;
    this.#tables = tables;
  }

  /** Yields the entry of this inode, and then all below it. Devices, pipes and sockets are left out. */
  *walk(path: string, block: number, offset: number): Generator<SquashfsEntry> {
    const inode = locate(this.#tables.inodes, block, offset);
    const [uid = 0, gid = 0] = [4, 6].map((at) => this.#tables.ids.data.readUInt32LE(inode.readUInt16LE(at) * 4));
    const [u16, u32] = [(at: number): number => inode.readUInt16LE(at), (at: number): number => inode.readUInt32LE(at)];
    const attributes = { path, inode: u32(12), mode: u16(2) & 0o7777, uid, gid, mtime: new Date(u32(8) * 1000) };
    switch (u16(0)) {
      case INODE_TYPES.directory:
        yield { ...attributes, type: 'directory' };
        return yield* this.#walkDirectory(path, u32(16), u16(26), u16(24));
      case INODE_TYPES.largeDirectory:
        yield { ...attributes, type: 'directory' };
        return yield* this.#walkDirectory(path, u32(24), u16(34), u32(20));
      case INODE_TYPES.symlink:
      case INODE_TYPES.largeSymlink:
        return yield { ...attributes, type: 'symlink', target: inode.toString('utf8', 24, 24 + u32(20)) };
      case INODE_TYPES.file: {
        const read = (): AsyncGenerator<Buffer> =>
          this.#readFile(u32(16), u32(28), inode.subarray(32), u32(20), u32(24));
        return yield { ...attributes, type: 'file', size: u32(28), read };
      }
      case INODE_TYPES.largeFile: {
        const [start, size] = [readOffset(inode, 16), readOffset(inode, 24)];
        const read = (): AsyncGenerator<Buffer> => this.#readFile(start, size, inode.subarray(56), u32(44), u32(48));
        return yield { ...attributes, type: 'file', size, read };
      }
    }
  }

  /** A listing is a series of runs, each with a header that names the block of its inodes. Its size counts three too many. */
  *#walkDirectory(path: string, block: number, offset: number, size: number): Generator<SquashfsEntry> {
    const listing = locate(this.#tables.directories, block, offset);
    for (let at = 0; at < size - 3; ) {
      const [count, inodeBlock] = [listing.readUInt32LE(at) + 1, listing.readUInt32LE(at + 4)];
      at += 12;
      for (let index = 0; index < count; index++) {
        const end = at + 8 + listing.readUInt16LE(at + 6) + 1;
        const name = listing.toString('utf8', at + 8, end);
        yield* this.walk(path ? `${path}/${name}` : name, inodeBlock, listing.readUInt16LE(at));
        at = end;
      }
    }
  }

  /** `sizes` lists the stored size of each whole block. The rest of the file may lie in a fragment that files share. */
  async *#readFile(
    start: number,
    size: number,
    sizes: Buffer,
    fragment: number,
    offset: number,
  ): AsyncGenerator<Buffer> {
    const tail = fragment === NO_FRAGMENT ? 0 : size % this.#blockBytes;
    for (let index = 0, position = start, left = size - tail; left > 0; index++, left -= this.#blockBytes) {
      const stored = sizes.readUInt32LE(index * 4);
      // A block of zeros is not stored.
      yield stored === 0 ? Buffer.alloc(Math.min(left, this.#blockBytes)) : await this.#readBlock(position, stored);
      position += stored & ~DATA_UNCOMPRESSED;
    }
    if (tail === 0) return;
    const entry = this.#tables.fragments.data.subarray(fragment * 16);
    const shared =
      this.#fragments.get(fragment) ?? (await this.#readBlock(readOffset(entry, 0), entry.readUInt32LE(8)));
    this.#fragments.set(fragment, shared);
    yield shared.subarray(offset, offset + tail);
  }

  async #readBlock(position: number, stored: number): Promise<Buffer> {
    const block = await readAt(this.#file, position, stored & ~DATA_UNCOMPRESSED);
    return stored & DATA_UNCOMPRESSED ? block : zstdDecompressSync(block, { chunkSize: this.#blockBytes + 1 });
  }
}

/** Yields every directory, file and link of an image, each directory before its contents. The root's path is empty. */
export async function* readSquashfs(path: string): AsyncGenerator<SquashfsEntry> {
  await using file = await open(path);
  const header = await readAt(file, 0, 96);
  if (header.readUInt32LE(0) !== MAGIC || header.readUInt16LE(20) !== ZSTD || header.readUInt16LE(28) !== 4)
    throw new Error('The image is not a SquashFS of version 4 with zstd.');
  const [inodeStart, directoryStart] = [readOffset(header, 64), readOffset(header, 72)];
  const ids = await readLookupTable(file, readOffset(header, 48), header.readUInt16LE(26) * 4);
  const fragments = await readLookupTable(file, readOffset(header, 80), header.readUInt32LE(16) * 16);
  const inodes = await readTable(file, inodeStart, (position) => position < directoryStart);
  const directories = await readTable(file, directoryStart, (position) => position < fragments.start);
  const image = new Squashfs(file, header.readUInt32LE(12), { inodes, directories, fragments, ids });
  yield* image.walk('', header.readUInt32LE(34), header.readUInt16LE(32));
}
