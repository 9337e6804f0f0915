import { createHash } from 'node:crypto';
import { open, stat, writeFile } from 'node:fs/promises';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { readChunks } from '../../base/chunks.ts';
import { getOrCreate } from '../../base/collections.ts';
import { readTextOr } from '../../base/files.ts';
import { IMAGE_FILES } from './recipe.ts';

export const DIGEST_PATTERN = /^[0-9a-f]{32}$/;

const RECORD_VALID_MS = 24 * 60 * 60 * 1000;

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

/** Whether `record` names these files, and was written within a day and since the computer started. */
async function isRecentlyVerified(record: string, key: string): Promise<boolean> {
  const ageMs = Date.now() - ((await stat(record).catch(() => null))?.mtimeMs ?? 0);
  return Math.abs(ageMs) < Math.min(RECORD_VALID_MS, uptime() * 1000) && (await readTextOr(record, '')) === key;
}

async function verify(directory: string, digest: string, key: string, record?: string): Promise<boolean> {
  if (record && (await isRecentlyVerified(record, key))) return true;
  if ((await computeDigest(directory, IMAGE_FILES).catch(() => null)) !== digest) return false;
  // Without the record, the next engine only has to hash again.
  if (record) await writeFile(record, key).catch(() => {});
  return true;
}

/**
 * Whether the directory holds exactly the image with this digest. A process hashes the same files only once, under any
 * name, until they are written to. The key leaves out their ctime, which each new hard link changes. The file `record`
 * passes the result on to later engines, since the command line starts a new one after each pause.
 */
export async function isImageIntact(directory: string, digest: string, record?: string): Promise<boolean> {
  const stats = await Promise.all(IMAGE_FILES.map((name) => stat(join(directory, name), { bigint: true }))).catch(
    () => null,
  );
  if (!stats) return false;
  const key = [digest, ...stats.map(({ dev, ino, size, mtimeNs }) => `${dev}:${ino}:${size}:${mtimeNs}`)].join();
  if (await getOrCreate(checks, key, () => verify(directory, digest, key, record))) return true;
  checks.delete(key);
  return false;
}
