import { createHash } from 'node:crypto';
import { mkdir, open, rm, stat, writeFile } from 'node:fs/promises';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { readChunks } from '../../base/chunks.ts';
import { getOrCreate } from '../../base/collections.ts';
import { sha256 } from '../../base/hash.ts';
import { listImageFiles } from './recipe.ts';

export const DIGEST_PATTERN = /^[0-9a-f]{32}$/;

const RECORD_VALID_MS = 24 * 60 * 60 * 1000;

/** The checks that passed or are under way, keyed by the digest and the identity of the files. */
const checks = new Map<string, Promise<boolean>>();
let trustsRecords = true;

/** From now on this process hashes each image itself, and does not rely on an earlier process's result. */
export function ignoreEarlierImageChecks(): void {
  trustsRecords = false;
}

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

/** Identifies an image's files under any name. It leaves out their ctime, which each new hard link changes. */
async function identifyFiles(directory: string, digest: string): Promise<string | null> {
  const files = listImageFiles(directory).map((name) => join(directory, name));
  const stats = await Promise.all(files.map((file) => stat(file, { bigint: true }))).catch(() => null);
  return stats && [digest, ...stats.map(({ dev, ino, size, mtimeNs }) => `${dev}:${ino}:${size}:${mtimeNs}`)].join();
}

/** Whether the file was written within a day, and since the computer started. */
async function isRecent(record: string): Promise<boolean> {
  const ageMs = Date.now() - ((await stat(record).catch(() => null))?.mtimeMs ?? 0);
  return Math.abs(ageMs) < Math.min(RECORD_VALID_MS, uptime() * 1000);
}

/**
 * Whether the directory holds exactly the image with this digest. A process hashes the same files only once, until they
 * are written to. A good result is also cached for other processes, as an empty file in the folder `records`.
 */
export async function isImageIntact(directory: string, digest: string, records: string): Promise<boolean> {
  const key = await identifyFiles(directory, digest);
  if (!key) return false;
  const record = join(records, sha256(key));
  if (trustsRecords && (await isRecent(record))) return true;
  const check = getOrCreate(checks, key, async () => {
    if ((await computeDigest(directory, listImageFiles(directory)).catch(() => null)) !== digest) return false;
    // If the record cannot be written, the next process hashes again.
    await mkdir(records).catch(() => {});
    await writeFile(record, '').catch(() => {});
    return true;
  });
  if (await check) return true;
  checks.delete(key);
  await rm(record, { force: true }).catch(() => {});
  return false;
}
