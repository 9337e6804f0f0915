import { type FileHandle, open } from 'node:fs/promises';
import { writeAll } from '../../base/files.ts';
import {
  buildEmptyLayer,
  CLUSTER_BYTES,
  EMPTY_BYTES,
  FIRST_REFCOUNT_BLOCK_OFFSET,
  L1_OFFSET,
  type LayerHeader,
  OFFSET_MASK,
  REFCOUNT_TABLE_OFFSET,
  readExactly,
  readHeader,
  TABLE_ENTRIES,
} from './qcow2.ts';

/** In a table's entry, this flag says that the cluster's reference count is one. */
const COPIED = 1n << 63n;
/** In an L2 entry, this flag says that the cluster reads as zeros, whatever the layers below hold. */
const ZERO = 1n;
const REFCOUNTS_PER_BLOCK = CLUSTER_BYTES / 2;
const BUFFER_BYTES = 64 * CLUSTER_BYTES;

interface Source extends LayerHeader {
  file: FileHandle;
  l1: Buffer;
}

/** Clusters that follow one another in a source file. */
interface Extent {
  file: FileHandle;
  offset: number;
  bytes: number;
}

/** Returns the offset in a table's entry. Any flag that is not `allowed`, such as that of compression, throws. */
function toOffset(entry: bigint, allowed: bigint): number {
  const offset = Number(entry & OFFSET_MASK);
  if (entry & ~(OFFSET_MASK | allowed) || offset % CLUSTER_BYTES !== 0)
    throw new Error('a layer has an entry of an unknown kind');
  return offset;
}

async function readL2Tables(sources: readonly Source[], index: number): Promise<{ file: FileHandle; l2: Buffer }[]> {
  const tables = [];
  for (const { file, l1 } of sources) {
    const offset = toOffset(l1.readBigUInt64BE(8 * index), COPIED);
    if (offset) tables.push({ file, l2: await readExactly(file, Buffer.alloc(CLUSTER_BYTES), offset) });
  }
  return tables;
}

/** Merges L2 tables, of which the first wins. The new table expects the extents to be written from `start` on. */
function mergeL2Tables(
  tables: readonly { file: FileHandle; l2: Buffer }[],
  start: number,
): { l2: Buffer; extents: Extent[] } {
  const merged = Buffer.alloc(CLUSTER_BYTES);
  const extents: Extent[] = [];
  let next = start;
  for (let at = 0; at < 8 * TABLE_ENTRIES; at += 8) {
    const table = tables.find(({ l2 }) => (l2.readBigUInt64BE(at) & ~COPIED) !== 0n);
    if (!table) continue;
    const entry = table.l2.readBigUInt64BE(at);
    const offset = toOffset(entry, COPIED | ZERO);
    merged.writeBigUInt64BE(entry & ZERO ? ZERO : BigInt(next) | COPIED, at);
    if (entry & ZERO) continue;
    next += CLUSTER_BYTES;
    const last = extents.at(-1);
    if (last?.file === table.file && last.offset + last.bytes === offset && last.bytes < BUFFER_BYTES)
      last.bytes += CLUSTER_BYTES;
    else extents.push({ file: table.file, offset, bytes: CLUSTER_BYTES });
  }
  return { l2: merged, extents };
}

/**
 * Gives every cluster of a file that ends at `end` a reference count of one. The counts that do not fit in `head` need
 * more blocks, which are returned, and belong at `end`.
 */
function fillRefcounts(head: Buffer, end: number): Buffer {
  const used = end / CLUSTER_BYTES;
  // The added blocks have to count themselves too.
  const added = Math.ceil(Math.max(0, used - REFCOUNTS_PER_BLOCK) / (REFCOUNTS_PER_BLOCK - 1));
  const blocks = Buffer.alloc((1 + added) * CLUSTER_BYTES).fill(Buffer.of(0, 1), 0, 2 * (used + added));
  blocks.copy(head, FIRST_REFCOUNT_BLOCK_OFFSET, 0, CLUSTER_BYTES);
  for (let block = 0; block < added; block++)
    head.writeBigUInt64BE(BigInt(end + block * CLUSTER_BYTES), REFCOUNT_TABLE_OFFSET + 8 * (1 + block));
  return blocks.subarray(CLUSTER_BYTES);
}

/**
 * Writes and flushes a new layer that reads exactly as a run of layers does, and has the backing file of the last. The
 * run is given from the top down, and is only read.
 */
export async function mergeLayers(paths: readonly string[], destination: string): Promise<void> {
  await using opened = new AsyncDisposableStack();
  const sources: Source[] = [];
  for (const path of paths) {
    const file = opened.use(await open(path));
    const header = await readHeader(file);
    sources.push({ ...header, file, l1: await readExactly(file, Buffer.alloc(8 * header.l1Entries), header.l1Offset) });
  }
  const { backingFile, diskBytes, l1Entries } = sources.at(-1) as Source;
  if (sources.some((source) => source.diskBytes !== diskBytes)) throw new Error('the layers differ in size');

  const output = opened.use(await open(destination, 'wx', 0o600));
  const head = buildEmptyLayer(backingFile, diskBytes);
  const buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  let end = EMPTY_BYTES;
  const append = async (bytes: Buffer): Promise<void> => {
    await writeAll(output, bytes, end);
    end += bytes.length;
  };
  for (let index = 0; index < l1Entries; index++) {
    const tables = await readL2Tables(sources, index);
    if (tables.length === 0) continue;
    const { l2, extents } = mergeL2Tables(tables, end + CLUSTER_BYTES);
    head.writeBigUInt64BE(BigInt(end) | COPIED, L1_OFFSET + 8 * index);
    await append(l2);
    for (const { file, offset, bytes } of extents)
      await append(await readExactly(file, buffer.subarray(0, bytes), offset));
  }
  await append(fillRefcounts(head, end));
  await writeAll(output, head, 0);
  await output.sync();
}
