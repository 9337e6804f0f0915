import { randomBytes } from 'node:crypto';
import { constants, copyFile, link, open, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { writeAll } from '../../base/files.ts';
import { renameWithRetry } from '../../base/held-files.ts';
import { buildEmptyLayer, EMPTY_BYTES } from './qcow2.ts';

/** The layer that a machine writes to. The layers below it are frozen, and shared between machines by hard links. */
export const QCOW2_DISK = 'disk.qcow2';
const LAYER_FILE = /^layer-[0-9a-f]+\.qcow2$/;
/** A file has this name until it is complete. The engine's next start deletes one that a crash has left. */
export const PARTIAL_FILE = 'copy.part';
/** This is the virtual size. The file occupies only the space that is used. */
export const DISK_BYTES = 64 * 1024 ** 3;
const HOLE_BYTES = 16 * 1024;

export function createDisk(path: string, backingFile: string | null = null, bytes: number = DISK_BYTES): Promise<void> {
  return writeFile(path, buildEmptyLayer(backingFile, bytes), { mode: 0o600, flush: true });
}

function cloneFile(from: string, to: string): Promise<void> {
  return copyFile(from, to, constants.COPYFILE_FICLONE);
}

/** Leaves holes where the file has zeros. It holds the whole file in memory. */
async function copySparsely(from: string, to: string): Promise<void> {
  const data = await readFile(from);
  const zeros = Buffer.alloc(HOLE_BYTES);
  await using file = await open(to, 'w', 0o600);
  await file.truncate(data.length);
  for (let at = 0, start = 0; start < data.length; at += HOLE_BYTES) {
    if (at < data.length && !zeros.equals(data.subarray(at, at + HOLE_BYTES))) continue;
    if (start < at) await writeAll(file, data.subarray(start, at), start);
    start = at + HOLE_BYTES;
  }
}

/** The copy gets its final name only once it is complete and flushed. */
async function copyAtomically(from: string, to: string, copy = cloneFile): Promise<void> {
  const part = join(dirname(to), PARTIAL_FILE);
  await copy(from, part);
  {
    await using file = await open(part, 'r+');
    await file.sync();
  }
  await renameWithRetry(part, to);
}

/** Use this only for files that never change again, since both names may be the same file. */
export async function linkOrCopy(from: string, to: string): Promise<void> {
  await link(from, to).catch(() => copyAtomically(from, to));
}

export function copyDisk(from: string, to: string): Promise<void> {
  return copyAtomically(join(from, QCOW2_DISK), join(to, QCOW2_DISK));
}

/** Copies a disk that has only just been formatted, and so is small and mostly zeros. */
export function copyBlankDisk(from: string, to: string): Promise<void> {
  return copyAtomically(join(from, QCOW2_DISK), join(to, QCOW2_DISK), copySparsely);
}

/** Makes what a machine has written a frozen layer, under a new top layer. A crash at any step leaves the disk intact. */
export async function freezeDisk(directory: string): Promise<void> {
  const disk = join(directory, QCOW2_DISK);
  if ((await stat(disk)).size === EMPTY_BYTES) return;
  const frozen = `layer-${randomBytes(8).toString('hex')}.qcow2`;
  await linkOrCopy(disk, join(directory, frozen));
  await createDisk(`${disk}.new`, frozen);
  await renameWithRetry(`${disk}.new`, disk);
}

export async function listLayers(directory: string): Promise<string[]> {
  return (await readdir(directory)).filter((name) => LAYER_FILE.test(name));
}
