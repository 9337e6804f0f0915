import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { realpath, statfs, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { makePrivateDirectory } from '../base/files.ts';
import { removeWithRetry } from '../base/held-files.ts';
import { type Finding, formatSize, GB, okFinding, problemFinding, warningFinding } from './finding.ts';

const MIN_FREE_BYTES = GB / 2;
const LOW_FREE_BYTES = 4 * GB;
/** SQLite accepts paths of up to 512 bytes, and that has to include the names of its own files. */
const MAX_HOME_PATH_BYTES = 480;

const WRITE_ERROR_CAUSES: Record<string, string> = {
  EACCES: 'your account may not write there',
  EPERM: 'your account may not write there',
  EROFS: 'its disk is read-only',
  ENOSPC: 'its disk is full',
  EDQUOT: 'your disk quota is used up',
  ENOTDIR: 'a file stands where a folder should be',
  EEXIST: 'a file stands where a folder should be',
  ENOENT: 'it is a link to something that is not there, such as a drive that is not connected',
  ELOOP: 'its links form a loop',
  ENAMETOOLONG: 'its path is too long',
};

/** Writes a real file, since permissions do not reveal a read-only or full disk. */
export async function checkWritable(folder: string, variable: string): Promise<Finding> {
  const probe = join(folder, `probe-${randomUUID()}`);
  try {
    await makePrivateDirectory(folder);
    await writeFile(probe, 'probe', { flag: 'wx' });
    return okFinding(folder);
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    return problemFinding(
      `${folder} cannot be written to: ${WRITE_ERROR_CAUSES[code] ?? message}. Mend that, or name another folder in ${variable}.`,
    );
  } finally {
    await removeWithRetry(probe).catch(() => {});
  }
}

export async function checkDataFolder(home: string): Promise<Finding> {
  const length = Buffer.byteLength(await realpath(home).catch(() => home));
  if (length <= MAX_HOME_PATH_BYTES) return checkWritable(home, 'GUESTHOUSE_HOME');
  return problemFinding(
    `The data folder's real path has ${length} bytes, and the database allows ${MAX_HOME_PATH_BYTES}. Move the folder, and name it in GUESTHOUSE_HOME.`,
  );
}

async function freeBytes(path: string): Promise<number> {
  if (!existsSync(path) && dirname(path) !== path) return freeBytes(dirname(path));
  const { bavail, bsize } = await statfs(path);
  return bavail * bsize;
}

export function gradeDiskSpace(free: { home: number; cache: number }): Finding {
  const found = `${formatSize(free.home)} free for the data folder, and ${formatSize(free.cache)} for the cache.`;
  const remedy = 'Make room: Settings → Storage shows what old tasks and images take.';
  const least = Math.min(free.home, free.cache);
  if (least < MIN_FREE_BYTES) return problemFinding(`${found} Tasks may fail to start or to save. ${remedy}`);
  return least < LOW_FREE_BYTES
    ? warningFinding(`${found} A large task or a new image may not fit. ${remedy}`)
    : okFinding(found);
}

export async function checkDiskSpace(home: string, cache: string): Promise<Finding> {
  return gradeDiskSpace({ home: await freeBytes(home), cache: await freeBytes(cache) });
}
