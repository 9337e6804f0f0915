import { hash } from 'node:crypto';
import type { Stats } from 'node:fs';

// A directory's digest covers the rules that apply in it, its names, and the stamp of each entry. If it equals the
// digest of an earlier scan, then no entry has changed and each would get the same verdict, so a scan can pass over them.

const NUMBERS_PER_ENTRY = 8;
const DIGEST_CHARACTERS = 22;

/** One buffer serves all calls, because allocating one for each small directory would cost more than the hash. */
let scratch = Buffer.alloc(0);

/**
 * Adds some of a directory's entries to a digest. The first call takes the fingerprint of the directory's rules as
 * `digest`. `isTracked` tells whether git tracks an entry.
 */
export function extendDigest(
  digest: string,
  names: readonly string[],
  entries: readonly Stats[],
  isTracked: (name: string) => boolean,
): string {
  const text = `${digest}/${names.join('/')}`;
  const most = entries.length * NUMBERS_PER_ENTRY * 8 + text.length * 3;
  if (scratch.length < most) scratch = Buffer.alloc(most * 2);
  const numbers = new Float64Array(scratch.buffer, 0, entries.length * NUMBERS_PER_ENTRY);
  let at = 0;
  for (const [index, stats] of entries.entries()) {
    numbers[at++] = stats.mode;
    numbers[at++] = stats.size;
    numbers[at++] = stats.dev;
    numbers[at++] = stats.ino;
    numbers[at++] = stats.nlink;
    numbers[at++] = stats.mtimeMs;
    numbers[at++] = stats.ctimeMs;
    numbers[at++] = Number(isTracked(names[index] as string));
  }
  const length = numbers.byteLength + scratch.write(text, numbers.byteLength);
  return hash('sha256', scratch.subarray(0, length), 'base64').slice(0, DIGEST_CHARACTERS);
}
