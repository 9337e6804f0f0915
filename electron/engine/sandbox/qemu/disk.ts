import { randomBytes } from 'node:crypto';
import { constants, copyFile, link, open, readdir, rename, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { makePrivateDirectory } from '../../base/files.ts';

/** The layer that a machine writes to. The layers below it are frozen, and shared between machines by hard links. */
export const QCOW2_DISK = 'disk.qcow2';
const LAYER_FILE = /^layer-[0-9a-f]+\.qcow2$/;
/** This is the virtual size. The file occupies only the space that is used. */
export const DISK_BYTES = 64 * 1024 ** 3;
const CLUSTER_BITS = 16;
const CLUSTER_BYTES = 1 << CLUSTER_BITS;
const EMPTY_BYTES = 4 * CLUSTER_BYTES;

/**
 * Builds an empty qcow2 file (version 3), with one cluster each for the header, the refcount table, the first refcount
 * block and the L1 table. Writing it here spares users from installing qemu-img, which is a separate package.
 */
function buildEmptyLayer(backingFile: string | null, bytes: number): Buffer {
  const file = Buffer.alloc(EMPTY_BYTES);
  const write64 = (value: number, offset: number): number => file.writeBigUInt64BE(BigInt(value), offset);
  file.write('QFI\xfb\0\0\0\x03', 'latin1');
  file.writeUInt32BE(CLUSTER_BITS, 20);
  write64(bytes, 24);
  file.writeUInt32BE(Math.ceil(bytes / (CLUSTER_BYTES * (CLUSTER_BYTES / 8))), 36);
  write64(3 * CLUSTER_BYTES, 40);
  write64(CLUSTER_BYTES, 48);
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
  write64(2 * CLUSTER_BYTES, CLUSTER_BYTES);
  for (let cluster = 0; cluster < 4; cluster++) file.writeUInt16BE(1, 2 * CLUSTER_BYTES + 2 * cluster);
  return file;
}

export function createDisk(path: string, backingFile: string | null = null, bytes: number = DISK_BYTES): Promise<void> {
  return writeFile(path, buildEmptyLayer(backingFile, bytes), { mode: 0o600, flush: true });
}

/** The copy gets its final name only once it is complete and flushed. */
async function copyAtomically(from: string, to: string): Promise<void> {
  const part = join(dirname(to), 'copy.part');
  await copyFile(from, part, constants.COPYFILE_FICLONE);
  {
    await using file = await open(part, 'r+');
    await file.sync();
  }
  await rename(part, to);
}

/** Use this only for files that never change again, since both names may be the same file. */
export async function linkOrCopy(from: string, to: string): Promise<void> {
  await link(from, to).catch(() => copyAtomically(from, to));
}

export function copyDisk(from: string, to: string): Promise<void> {
  return copyAtomically(join(from, QCOW2_DISK), join(to, QCOW2_DISK));
}

/**
 * Freezes what `from` has written, and gives both machines a new top layer. A crash at any step leaves `from` intact.
 */
export async function branchDisk(from: string, to: string): Promise<void> {
  const disk = join(from, QCOW2_DISK);
  if ((await stat(disk)).size !== EMPTY_BYTES) {
    const frozen = `layer-${randomBytes(8).toString('hex')}.qcow2`;
    await linkOrCopy(disk, join(from, frozen));
    await createDisk(`${disk}.new`, frozen);
    await rename(`${disk}.new`, disk);
  }
  await makePrivateDirectory(to);
  for (const name of await listLayers(from)) await linkOrCopy(join(from, name), join(to, name));
  await copyDisk(from, to);
}

export async function listLayers(directory: string): Promise<string[]> {
  return (await readdir(directory)).filter((name) => LAYER_FILE.test(name));
}
