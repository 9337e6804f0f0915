import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { listLayers, QCOW2_DISK } from './disk.ts';
import { CLUSTER_BYTES, OFFSET_MASK } from './qcow2.ts';

async function readTableOffsets(file: FileHandle, start: number, bytes: number): Promise<number[]> {
  const { buffer } = await file.read(Buffer.alloc(bytes), 0, bytes, start);
  return Array.from({ length: bytes / 8 }, (_, at) => Number(buffer.readBigUInt64BE(8 * at) & OFFSET_MASK)).filter(
    Boolean,
  );
}

async function isFileTruncated(path: string): Promise<boolean> {
  await using file = await open(path);
  const { size } = await file.stat();
  const { buffer: header } = await file.read(Buffer.alloc(48), 0, 48, 0);
  const [length, start] = [8 * header.readUInt32BE(36), Number(header.readBigUInt64BE(40))];
  if (size < 48 || length > CLUSTER_BYTES || start + length > size) return true;
  for (const table of await readTableOffsets(file, start, length)) {
    if (table + CLUSTER_BYTES > size) return true;
    if ((await readTableOffsets(file, table, CLUSTER_BYTES)).some((data) => data + CLUSTER_BYTES > size)) return true;
  }
  return false;
}

/** QEMU reads zeros past the end of a file, so a machine with a truncated disk may boot and hold corrupt files. */
export async function isDiskTruncated(directory: string): Promise<boolean> {
  for (const name of [QCOW2_DISK, ...(await listLayers(directory))])
    if (await isFileTruncated(join(directory, name))) return true;
  return false;
}
