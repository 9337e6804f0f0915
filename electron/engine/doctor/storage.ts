import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, realpath, rm, statfs, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { amount, type Finding, fine, GB, problem, warning } from './finding.ts';

const TOO_LITTLE = GB / 2;
const LITTLE = 4 * GB;
/** SQLite accepts paths of up to 512 bytes, and that has to include the names of its own files. */
const LONGEST_HOME = 480;

const CAUSES: Record<string, string> = {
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
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(probe, 'probe', { flag: 'wx' });
    return fine(folder);
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    return problem(
      `${folder} cannot be written to: ${CAUSES[code] ?? message}. Mend that, or name another folder in ${variable}.`,
    );
  } finally {
    await rm(probe).catch(() => {});
  }
}

export async function checkDataFolder(home: string): Promise<Finding> {
  const length = Buffer.byteLength(await realpath(home).catch(() => home));
  if (length <= LONGEST_HOME) return checkWritable(home, 'GUESTHOUSE_HOME');
  return problem(
    `The data folder's real path has ${length} bytes, and the database allows ${LONGEST_HOME}. Move the folder, and name it in GUESTHOUSE_HOME.`,
  );
}

async function freeBytes(path: string): Promise<number> {
  if (!existsSync(path) && dirname(path) !== path) return freeBytes(dirname(path));
  const { bavail, bsize } = await statfs(path);
  return bavail * bsize;
}

export function judgeRoom(free: { home: number; cache: number }): Finding {
  const found = `${amount(free.home)} free for the data folder, and ${amount(free.cache)} for the cache.`;
  const remedy = 'Make room: Settings → Storage shows what old tasks and images take.';
  const least = Math.min(free.home, free.cache);
  if (least < TOO_LITTLE) return problem(`${found} Tasks may fail to start or to save. ${remedy}`);
  return least < LITTLE ? warning(`${found} A large task or a new image may not fit. ${remedy}`) : fine(found);
}

export async function checkRoom(home: string, cache: string): Promise<Finding> {
  return judgeRoom({ home: await freeBytes(home), cache: await freeBytes(cache) });
}
