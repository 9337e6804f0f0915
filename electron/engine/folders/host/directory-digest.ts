import { hash } from 'node:crypto';
import type { Stats } from 'node:fs';

// A directory's digest covers the rules that apply in it, its names, and the stamp of each entry. If it equals the
// digest of an earlier scan, then no entry has changed and each would get the same verdict, so a scan can pass over them.

/** Stamps are hashed in batches of this size, so that those of a huge directory are never all in memory. */
export const DIGEST_BATCH_SIZE = 2000;
const NUMBERS_PER_ENTRY = 8;
const DIGEST_CHARACTERS = 22;

/** What a look at every entry of a directory has shown. */
export interface DirectoryStamps {
  /** A hash of the entries' names and stamps. */
  hash: string;
  /** The names of the entries that are directories. */
  subdirectories: string[];
}

/** One buffer serves all calls, because allocating one for each small directory would cost more than the hash. */
let scratch = Buffer.alloc(0);

export function emptyStamps(): DirectoryStamps {
  return { hash: '', subdirectories: [] };
}

/** Adds the next batch of a directory's entries to `stamps`. */
export function addStamps(stamps: DirectoryStamps, names: readonly string[], entries: readonly Stats[]): void {
  const text = `${stamps.hash}/${names.join('/')}`;
  const most = entries.length * NUMBERS_PER_ENTRY * Float64Array.BYTES_PER_ELEMENT + text.length * 3;
  if (scratch.length < most) scratch = Buffer.alloc(most * 2);
  const numbers = new Float64Array(scratch.buffer, 0, entries.length * NUMBERS_PER_ENTRY);
  let at = 0;
  for (const stats of entries) {
    if (stats.isDirectory()) stamps.subdirectories.push(names[at / NUMBERS_PER_ENTRY] as string);
    numbers[at++] = stats.mode;
    numbers[at++] = stats.size;
    numbers[at++] = stats.dev;
    numbers[at++] = stats.ino;
    numbers[at++] = stats.nlink;
    numbers[at++] = stats.mtimeMs;
    numbers[at++] = stats.ctimeMs;
    // A cloud drive can take a file's contents away and leave the rest of its stamp as it was.
    numbers[at++] = Number(stats.blocks === 0);
  }
  const length = numbers.byteLength + scratch.write(text, numbers.byteLength);
  stamps.hash = hash('sha256', scratch.subarray(0, length), 'base64');
}

/** `fingerprint` is that of the directory's rules. */
export function toDirectoryDigest(fingerprint: string, stamps: DirectoryStamps): string {
  return hash('sha256', `${fingerprint}/${stamps.hash}`, 'base64').slice(0, DIGEST_CHARACTERS);
}
