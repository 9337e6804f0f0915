import { statfsSync } from 'node:fs';
import { Failure } from '../../protocol/failure.ts';

export const MB = 1024 ** 2;
const MIN_FREE_TO_START = 32 * MB;
const NEARLY_FULL = 256 * MB;
/** SQLITE_FULL, and SQLITE_IOERR_SHMSIZE for an index of the log that cannot grow. */
const SQLITE_FULL = [13, 4874];

/** Whether a write failed for want of space, in a file or in the database. */
export function isDiskFull(error: unknown): boolean {
  const { code, errcode = 0 } = (error ?? {}) as { code?: string; errcode?: number };
  return code === 'ENOSPC' || code === 'EDQUOT' || code === 'disk_full' || SQLITE_FULL.includes(errcode);
}

/** Infinite when the system does not say, so that a disk which cannot be measured stops nothing. */
export function freeBytes(directory: string): number {
  try {
    const { bavail, blocks, bsize } = statfsSync(directory);
    return blocks > 0 ? bavail * bsize : Number.POSITIVE_INFINITY;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}

/** `consequence` completes the sentence "The disk is full, so ...". */
export function diskFull(consequence: string): Failure {
  return new Failure(
    'disk_full',
    `The disk that holds Guesthouse's data is full, so ${consequence}. Make room, then try again. ` +
      '"guesthouse clean", or Settings → Storage, shows what Guesthouse can give back.',
  );
}

export function checkFreeSpaceToStart(directory: string): void {
  if (freeBytes(directory) < MIN_FREE_TO_START) throw diskFull('the sandbox was not started');
}

/** Whether the disk is so full that data which is kept only for convenience should be deleted. */
export function isNearlyFull(directory: string): boolean {
  return freeBytes(directory) < NEARLY_FULL;
}

/** Whether this many bytes can be written without making the disk nearly full. */
export function hasRoomFor(directory: string, bytes: number): boolean {
  return freeBytes(directory) - bytes >= NEARLY_FULL;
}
