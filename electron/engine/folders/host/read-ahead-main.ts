import { lstatSync, readdirSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { inBatches } from '../../base/collections.ts';
import { isPlainUtf8 } from '../state/paths.ts';
import { addStamps, DIGEST_BATCH_SIZE, emptyStamps } from './directory-digest.ts';
import type { ReadAheadJob, ReadDirectory } from './read-ahead.ts';

const DIRECTORIES_PER_MESSAGE = 100;

const { root, directories, taken } = workerData as ReadAheadJob;

/** Returns nothing for a directory with any trouble or an unusual name. The scan reads that one itself. */
function read(directory: string, index: number): ReadDirectory[] {
  if (Atomics.load(taken, index) === 1) return [];
  try {
    const prefix = directory ? `${root}/${directory}/` : `${root}/`;
    const all = readdirSync(prefix);
    const names = all.join('/');
    if (!isPlainUtf8(directory + names)) return [];
    const stamps = emptyStamps();
    for (const batch of inBatches(all, DIGEST_BATCH_SIZE))
      addStamps(
        stamps,
        batch,
        batch.map((name) => lstatSync(prefix + name)),
      );
    return [{ index, names, ...stamps }];
  } catch {
    return [];
  }
}

for (const batch of inBatches([...directories.entries()], DIRECTORIES_PER_MESSAGE))
  parentPort?.postMessage(batch.flatMap(([index, directory]) => read(directory, index)));
