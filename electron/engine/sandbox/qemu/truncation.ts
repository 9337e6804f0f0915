import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { DISK, layersIn } from './disk.ts';

const CLUSTER = 65536;
/** These bits of a qcow2 table's entry hold an offset in the file. */
const OFFSET = 0x00ff_ffff_ffff_fe00n;

async function offsetsIn(file: FileHandle, start: number, bytes: number): Promise<number[]> {
  const { buffer } = await file.read(Buffer.alloc(bytes), 0, bytes, start);
  return Array.from({ length: bytes / 8 }, (_, at) => Number(buffer.readBigUInt64BE(8 * at) & OFFSET)).filter(Boolean);
}

async function isCutShort(path: string): Promise<boolean> {
  await using file = await open(path);
  const { size } = await file.stat();
  const { buffer: header } = await file.read(Buffer.alloc(48), 0, 48, 0);
  const [length, start] = [8 * header.readUInt32BE(36), Number(header.readBigUInt64BE(40))];
  if (size < 48 || length > CLUSTER || start + length > size) return true;
  for (const table of await offsetsIn(file, start, length)) {
    if (table + CLUSTER > size) return true;
    if ((await offsetsIn(file, table, CLUSTER)).some((data) => data + CLUSTER > size)) return true;
  }
  return false;
}

/** QEMU reads zeros past the end of a file, so a machine with a truncated disk may boot and hold corrupt files. */
export async function isDiskCutShort(directory: string): Promise<boolean> {
  for (const name of [DISK, ...(await layersIn(directory))]) if (await isCutShort(join(directory, name))) return true;
  return false;
}
