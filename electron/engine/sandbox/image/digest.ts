import { createHash } from 'node:crypto';
import { open, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { readChunks } from '../../base/chunks.ts';
import { getOrCreate } from '../../base/collections.ts';
import { IMAGE_FILES } from './recipe.ts';

export const DIGEST_PATTERN = /^[0-9a-f]{32}$/;

/** The checks that passed or are under way, keyed by the digest and the identity of the files. */
const checks = new Map<string, Promise<boolean>>();

export async function computeDigest(directory: string, names: readonly string[], salt = ''): Promise<string> {
  const hash = createHash('sha256').update(salt);
  for (const name of names) {
    const path = join(directory, name);
    hash.update(`${name}\0${(await stat(path)).size}\0`);
    await using file = await open(path);
    for await (const chunk of readChunks(file)) hash.update(chunk);
  }
  return hash.digest('hex').slice(0, 32);
}

/**
 * Whether the directory holds exactly the image with this digest. A process hashes the same files only once, under any
 * name, until they are written to. The key leaves out their ctime, which each new hard link changes.
 */
export async function isImageIntact(directory: string, digest: string): Promise<boolean> {
  const stats = await Promise.all(IMAGE_FILES.map((name) => stat(join(directory, name), { bigint: true }))).catch(
    () => null,
  );
  if (!stats) return false;
  const key = [digest, ...stats.map(({ dev, ino, size, mtimeNs }) => `${dev}:${ino}:${size}:${mtimeNs}`)].join();
  const check = getOrCreate(checks, key, () =>
    computeDigest(directory, IMAGE_FILES).then(
      (found) => found === digest,
      () => false,
    ),
  );
  if (await check) return true;
  checks.delete(key);
  return false;
}
