// A machine's disk is a chain of qcow2 files, each of which names the one below it. Those names are looked up in the
// machine's own directory, so replacing a file there changes nothing for the machines that have hard links to it.

import { open, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import { fsyncPath } from '../../base/fsync.ts';
import { removeWithRetry, renameWithRetry } from '../../base/held-files.ts';
import { hasRoomFor } from '../../store/disk-space.ts';
import { copyDisk, freezeDisk, linkOrCopy, listLayers, PARTIAL_FILE, QCOW2_DISK } from './disk.ts';
import { mergeLayers } from './merge-layers.ts';
import { readHeader } from './qcow2.ts';

/** A chain has at most this many frozen layers. Each takes QEMU a descriptor and a cache, and slows a read. */
export const MAX_LAYERS = 8;

/** Lists the frozen layers from the top down. It is null unless the whole chain can be followed. */
async function readChain(directory: string): Promise<string[] | null> {
  const chain: string[] = [];
  try {
    const unvisited = new Set(await listLayers(directory));
    for (;;) {
      await using file = await open(join(directory, chain.at(-1) ?? QCOW2_DISK));
      const { backingFile } = await readHeader(file);
      if (backingFile === null) return chain;
      // QEMU can write to the top layer's header, so only the name of a layer in this directory is followed.
      if (!unvisited.delete(backingFile)) return null;
      chain.push(backingFile);
    }
  } catch {
    return null;
  }
}

/** Deletes the layers that a stopped machine's chain does not use. A chain that cannot be followed keeps them all. */
export async function deleteUnusedLayers(directory: string): Promise<void> {
  const chain = await readChain(directory);
  const unused = chain ? (await listLayers(directory)).filter((name) => !chain.includes(name)) : [];
  if (unused.length === 0) return;
  // The rename that made them unused must reach the disk before they go.
  fsyncPath(directory);
  // Windows may refuse while another machine has the file open. The next start tries again.
  for (const name of unused) await removeWithRetry(join(directory, name)).catch(() => {});
}

/** Finds the run of `length` neighbours with the smallest total size. */
function findSmallestRun(sizes: readonly number[], length: number): { start: number; bytes: number } {
  return sizes
    .slice(length - 1)
    .map((_, start) => ({ start, bytes: sizes.slice(start, start + length).reduce((sum, size) => sum + size) }))
    .reduce((best, run) => (run.bytes < best.bytes ? run : best));
}

/**
 * Merges the smallest layers of a chain that is too long. The result takes the name of the topmost of them, in one
 * rename, so the disk reads the same at every moment, and the machine's saved state stays valid.
 */
async function shortenChain(directory: string): Promise<void> {
  const paths = ((await readChain(directory)) ?? []).map((name) => join(directory, name));
  if (paths.length <= MAX_LAYERS) return;
  const length = paths.length - MAX_LAYERS + 1;
  const sizes = await Promise.all(paths.map(async (path) => (await stat(path)).size));
  const { start, bytes } = findSmallestRun(sizes, length);
  if (!hasRoomFor(directory, bytes)) return;
  const part = join(directory, PARTIAL_FILE);
  try {
    await removeWithRetry(part, { force: true });
    await mergeLayers(paths.slice(start, start + length), part);
    await renameWithRetry(part, paths[start] as string);
  } catch (error) {
    console.error(`A disk's layers were not merged, and stay as they are: ${getErrorMessage(error)}`);
    await removeWithRetry(part, { force: true });
  }
}

/** Gives `to` the same disk as the stopped machine `from`. They share its frozen layers, under a top layer each. */
export async function branchDisk(from: string, to: string): Promise<void> {
  await freezeDisk(from);
  await shortenChain(from);
  await deleteUnusedLayers(from);
  await makePrivateDirectory(to);
  for (const name of await listLayers(from)) await linkOrCopy(join(from, name), join(to, name));
  await copyDisk(from, to);
}
