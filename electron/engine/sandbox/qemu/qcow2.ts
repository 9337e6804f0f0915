// The parts of the qcow2 format (version 3) that the engine reads and writes. Doing that here spares users from
// installing qemu-img, which is a separate package.
import type { FileHandle } from 'node:fs/promises';

const MAGIC_AND_VERSION = 'QFI\xfb\0\0\0\x03';
const CLUSTER_BITS = 16;
export const CLUSTER_BYTES = 1 << CLUSTER_BITS;
/** An L1, L2 or refcount table of one cluster has this many entries. */
export const TABLE_ENTRIES = CLUSTER_BYTES / 8;
/** These bits of a table's entry hold an offset in the file. */
export const OFFSET_MASK = 0x00ff_ffff_ffff_fe00n;

/** The clusters of a file that `buildEmptyLayer` made. */
export const REFCOUNT_TABLE_OFFSET = CLUSTER_BYTES;
export const FIRST_REFCOUNT_BLOCK_OFFSET = 2 * CLUSTER_BYTES;
export const L1_OFFSET = 3 * CLUSTER_BYTES;
export const EMPTY_BYTES = 4 * CLUSTER_BYTES;

export interface LayerHeader {
  backingFile: string | null;
  /** The size of the disk that the guest sees. */
  diskBytes: number;
  l1Offset: number;
  l1Entries: number;
}

/** Builds an empty file, with one cluster each for the header, the refcount table, its first block and the L1 table. */
export function buildEmptyLayer(backingFile: string | null, bytes: number): Buffer {
  const file = Buffer.alloc(EMPTY_BYTES);
  const write64 = (value: number, offset: number): number => file.writeBigUInt64BE(BigInt(value), offset);
  file.write(MAGIC_AND_VERSION, 'latin1');
  file.writeUInt32BE(CLUSTER_BITS, 20);
  write64(bytes, 24);
  file.writeUInt32BE(Math.ceil(bytes / (CLUSTER_BYTES * TABLE_ENTRIES)), 36);
  write64(L1_OFFSET, 40);
  write64(REFCOUNT_TABLE_OFFSET, 48);
  file.writeUInt32BE(1, 56);
  // Reference counts have 2^4 bits, and the header has 104 bytes.
  file.writeUInt32BE(4, 96);
  file.writeUInt32BE(104, 100);
  if (backingFile) {
    // This header extension names the backing file's format, so that QEMU never guesses it.
    file.write('\xe2\x79\x2a\xca\0\0\0\x05qcow2', 104, 'latin1');
    write64(256, 8);
    file.writeUInt32BE(file.write(backingFile, 256), 16);
  }
  write64(FIRST_REFCOUNT_BLOCK_OFFSET, REFCOUNT_TABLE_OFFSET);
  for (let cluster = 0; cluster < 4; cluster++) file.writeUInt16BE(1, FIRST_REFCOUNT_BLOCK_OFFSET + 2 * cluster);
  return file;
}

/** Fills the buffer from the file, and throws if the file ends first. */
export async function readExactly(file: FileHandle, buffer: Buffer, position: number): Promise<Buffer> {
  for (let done = 0; done < buffer.length; ) {
    const { bytesRead } = await file.read(buffer, done, buffer.length - done, position + done);
    if (bytesRead === 0) throw new Error('a layer is cut short');
    done += bytesRead;
  }
  return buffer;
}

/** Throws for a file that is damaged, or that uses a feature which the engine's own disks never have. */
export async function readHeader(file: FileHandle): Promise<LayerHeader> {
  const header = await readExactly(file, Buffer.alloc(CLUSTER_BYTES), 0);
  const read64 = (offset: number): number => Number(header.readBigUInt64BE(offset));
  const [encryption, snapshots, incompatibleFeatures] = [header.readUInt32BE(32), header.readUInt32BE(60), read64(72)];
  const [diskBytes, l1Entries, nameOffset] = [read64(24), header.readUInt32BE(36), read64(8)];
  if (
    header.toString('latin1', 0, MAGIC_AND_VERSION.length) !== MAGIC_AND_VERSION ||
    header.readUInt32BE(20) !== CLUSTER_BITS ||
    encryption + snapshots + incompatibleFeatures !== 0 ||
    l1Entries > TABLE_ENTRIES ||
    l1Entries !== Math.ceil(diskBytes / (CLUSTER_BYTES * TABLE_ENTRIES))
  )
    throw new Error('a layer is damaged, or has an unknown format');
  const backingFile = nameOffset ? header.toString('latin1', nameOffset, nameOffset + header.readUInt32BE(16)) : null;
  return { backingFile, diskBytes, l1Offset: read64(40), l1Entries };
}
