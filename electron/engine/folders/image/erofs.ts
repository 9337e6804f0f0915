import { createHash } from 'node:crypto';
import { decodePath, encodePath, joinPath } from '../state/paths.ts';

// Writes and reads the part of the EROFS format that a tree needs: no compression, and one extent for each file. The
// tree holds the names, and the contents lie on other devices, the packs. Linux's fs/erofs/erofs_fs.h has the format.

export const BLOCK_BYTES = 512;
/** All devices share one range of block addresses. The tree has the first part of this size, and each pack the next. */
export const MAX_PACK_BLOCKS = 2 ** 29;
/** Stands for the pack of a file whose contents lie on the tree's own device, behind the tree. */
export const OWN_DEVICE = -1;

const MAGIC = 0xe0f5e1e2;
const SUPERBLOCK_AT = 1024;
const DEVICE_TABLE_FEATURE = 0x8;
const DEVICE_BYTES = 128;
const DEVICES_AT = SUPERBLOCK_AT + 128;
const INODES_AT = 2048;
const INODE_BYTES = 64;
/** An inode's number is its offset in these units. */
const INODE_UNIT = 32;
const ENTRY_BYTES = 12;
export const AGENT_ID = 1000;
const TYPES = {
  file: { mode: 0o100000, entry: 1 },
  folder: { mode: 0o040000, entry: 2 },
  link: { mode: 0o120000, entry: 7 },
};

/** `time` is when it was last modified, in milliseconds. */
export type TreeNode = { name: string; time: number } & (
  | { type: 'folder' }
  | { type: 'link'; target: string }
  | { type: 'file'; mode: number; size: number; pack: number; block: number }
);

export interface TreeFile {
  path: string;
  pack: number;
  block: number;
  inode: number;
  size: number;
  /** The time of its last modification, which is also that of its last change. */
  seconds: number;
  nanoseconds: number;
}

interface DirectoryEntry {
  name: Buffer;
  type: TreeNode['type'];
  /** The inode's place in the table of inodes. */
  place: number;
}

export function countBlocks(bytes: number): number {
  return Math.ceil(bytes / BLOCK_BYTES);
}

function toInodeNumber(place: number): number {
  return (INODES_AT + place * INODE_BYTES) / INODE_UNIT;
}

/** Each block has its entries first and their names after them. Linux finds a name by bisection, so they are sorted. */
function encodeDirectory(entries: DirectoryEntry[]): Buffer {
  const blocks: DirectoryEntry[][] = [];
  let free = 0;
  for (const entry of entries.sort((a, b) => a.name.compare(b.name))) {
    const bytes = ENTRY_BYTES + entry.name.length;
    if (bytes > free) {
      blocks.push([]);
      free = BLOCK_BYTES;
    }
    blocks.at(-1)?.push(entry);
    free -= bytes;
  }
  // Most directories are small, and only this kind of buffer comes from a pool.
  const data = Buffer.allocUnsafe(blocks.length * BLOCK_BYTES).fill(0);
  for (const [index, block] of blocks.entries()) {
    const start = index * BLOCK_BYTES;
    let nameAt = block.length * ENTRY_BYTES;
    for (const [row, { name, type, place }] of block.entries()) {
      const at = start + row * ENTRY_BYTES;
      data.writeUInt32LE(toInodeNumber(place), at);
      data.writeUInt16LE(nameAt, at + 8);
      data[at + 10] = TYPES[type].entry;
      data.set(name, start + nameAt);
      nameAt += name.length;
    }
  }
  return data;
}

function writeInode(table: Buffer, place: number, node: TreeNode): void {
  const at = place * INODE_BYTES;
  const permissions = node.type === 'file' ? node.mode : node.type === 'link' ? 0o777 : 0o755;
  const microseconds = Math.round(node.time * 1000);
  const seconds = Math.floor(microseconds / 1e6);
  // This format says: an inode of 64 bytes, whose data are whole blocks in a row.
  table.writeUInt16LE(1, at);
  table.writeUInt16LE(TYPES[node.type].mode | permissions, at + 4);
  table.writeUInt32LE(place + 1, at + 20);
  table.writeUInt32LE(AGENT_ID, at + 24);
  table.writeUInt32LE(AGENT_ID, at + 28);
  table.writeBigInt64LE(BigInt(seconds), at + 32);
  table.writeUInt32LE((microseconds - seconds * 1e6) * 1000, at + 40);
  table.writeUInt32LE(1, at + 44);
}

function writeExtent(table: Buffer, place: number, bytes: number, block: number): void {
  table.writeUIntLE(bytes, place * INODE_BYTES + 8, 6);
  table.writeUInt32LE(block, place * INODE_BYTES + 16);
}

function writeSuperblock(tree: Buffer, inodes: number, packs: number, blocks: number): void {
  const at = SUPERBLOCK_AT;
  tree.writeUInt32LE(MAGIC, at);
  tree[at + 12] = Math.log2(BLOCK_BYTES);
  tree.writeUInt16LE(toInodeNumber(0), at + 14);
  tree.writeUInt32LE(inodes, at + 16);
  tree.writeUInt32LE(blocks, at + 36);
  tree.writeUInt32LE(DEVICE_TABLE_FEATURE, at + 80);
  tree.writeUInt16LE(packs, at + 86);
  tree.writeUInt16LE(DEVICES_AT / DEVICE_BYTES, at + 88);
  for (let pack = 0; pack < packs; pack++) {
    tree.writeUInt32LE(MAX_PACK_BLOCKS, DEVICES_AT + pack * DEVICE_BYTES + 64);
    tree.writeUInt32LE((pack + 1) * MAX_PACK_BLOCKS, DEVICES_AT + pack * DEVICE_BYTES + 68);
  }
  // The overlay remembers a file's origin by this id, so different trees need different ones.
  tree.set(createHash('sha256').update(tree).digest().subarray(0, 16), at + 48);
}

/** Builds a tree one directory at a time, parents first. The same directories always give the same bytes. */
export class TreeWriter {
  readonly #inodes: Buffer;
  /** The directories' entries and the links' targets, which follow the inodes. */
  readonly #data: Buffer[] = [];
  /** The directories that have no entries yet, by path. */
  readonly #open = new Map([['', { place: 0, parent: 0 }]]);
  #count = 1;
  #nextBlock: number;

  constructor(maxNodes: number) {
    this.#nextBlock = countBlocks(INODES_AT + (1 + maxNodes) * INODE_BYTES);
    this.#inodes = Buffer.alloc(this.#nextBlock * BLOCK_BYTES - INODES_AT);
    writeInode(this.#inodes, 0, { type: 'folder', name: '', time: 0 });
  }

  /** Whether this directory has been named in its parent, and has yet to get its own entries. `''` is the top. */
  isOpen(directory: string): boolean {
    return this.#open.has(directory);
  }

  /** The children get inodes in a row, so that the guest reads them together. */
  fill(directory: string, children: readonly TreeNode[]): void {
    const { place, parent } = this.#open.get(directory) as { place: number; parent: number };
    this.#open.delete(directory);
    const entries: DirectoryEntry[] = [
      { name: Buffer.from('.'), type: 'folder', place },
      { name: Buffer.from('..'), type: 'folder', place: parent },
    ];
    for (const child of children) {
      const own = this.#count++;
      entries.push({ name: encodePath(child.name), type: child.type, place: own });
      writeInode(this.#inodes, own, child);
      if (child.type === 'folder') this.#open.set(joinPath(directory, child.name), { place: own, parent: place });
      else if (child.type === 'link') this.#addData(own, encodePath(child.target));
      else if (child.size > 0)
        writeExtent(this.#inodes, own, child.size, (child.pack + 1) * MAX_PACK_BLOCKS + child.block);
    }
    // A directory has a link from its parent, from itself and from each subdirectory.
    this.#inodes.writeUInt32LE(entries.filter(({ type }) => type === 'folder').length, place * INODE_BYTES + 44);
    this.#addData(place, encodeDirectory(entries));
  }

  /** `deviceBlocks` is the size of the tree's own device, if that holds contents too. */
  finish(packs: number, deviceBlocks?: number): Buffer {
    for (const directory of [...this.#open.keys()]) this.fill(directory, []);
    // The guest reads whole pages.
    const bytes = Math.ceil(this.#nextBlock / 8) * 8 * BLOCK_BYTES;
    const tree = Buffer.concat([Buffer.alloc(INODES_AT), this.#inodes, ...this.#data], bytes);
    writeSuperblock(tree, this.#count, packs, deviceBlocks ?? bytes / BLOCK_BYTES);
    return tree;
  }

  #addData(place: number, data: Buffer): void {
    const blocks = countBlocks(data.length);
    writeExtent(this.#inodes, place, data.length, this.#nextBlock);
    this.#data.push(data.length === blocks * BLOCK_BYTES ? data : Buffer.concat([data], blocks * BLOCK_BYTES));
    this.#nextBlock += blocks;
  }
}

/** Returns the size that a file system's first page gives for its device, or null if it is not EROFS. */
export function readDeclaredBytes(start: Buffer): number | null {
  if (start.length < INODES_AT || start.readUInt32LE(SUPERBLOCK_AT) !== MAGIC) return null;
  return start.readUInt32LE(SUPERBLOCK_AT + 36) * BLOCK_BYTES;
}

function* readDirectory(tree: Buffer, inodeAt: number): Generator<{ name: string; inodeAt: number; type: number }> {
  const first = tree.readUInt32LE(inodeAt + 16) * BLOCK_BYTES;
  for (let start = first; start < first + tree.readUInt32LE(inodeAt + 8); start += BLOCK_BYTES) {
    const block = tree.subarray(start, start + BLOCK_BYTES);
    const namesAt = block.readUInt16LE(8);
    for (let at = 0; at < namesAt; at += ENTRY_BYTES) {
      const from = block.readUInt16LE(at + 8);
      const to = at + ENTRY_BYTES < namesAt ? block.readUInt16LE(at + ENTRY_BYTES + 8) : block.indexOf(0, from);
      const name = decodePath(block.subarray(from, to < 0 ? undefined : to));
      if (name !== '.' && name !== '..')
        yield { name, inodeAt: block.readUInt32LE(at) * INODE_UNIT, type: block.readUInt8(at + 10) };
    }
  }
}

/** Yields the files of a tree that have contents, and where those lie. A path begins with its folder's name. */
export function* listTreeFiles(tree: Buffer): Generator<TreeFile> {
  const queue = [{ path: '', inodeAt: INODES_AT }];
  for (const folder of queue) {
    for (const { name, inodeAt, type } of readDirectory(tree, folder.inodeAt)) {
      const path = joinPath(folder.path, name);
      const address = tree.readUInt32LE(inodeAt + 16);
      if (type === TYPES.folder.entry) queue.push({ path, inodeAt });
      else if (type === TYPES.file.entry && address > 0)
        yield {
          path,
          pack: Math.floor(address / MAX_PACK_BLOCKS) - 1,
          block: address % MAX_PACK_BLOCKS,
          inode: inodeAt / INODE_UNIT,
          size: tree.readUIntLE(inodeAt + 8, 6),
          seconds: tree.readIntLE(inodeAt + 32, 6),
          nanoseconds: tree.readUInt32LE(inodeAt + 40),
        };
    }
  }
}
