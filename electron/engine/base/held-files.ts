import { type PathLike, type RmOptions, renameSync, rmSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

// On Windows a virus scanner or the search indexer opens a file just after it has been written. Until it lets go, that
// file cannot be renamed, replaced or deleted, and nor can its folder. Node tries only once.

const PAUSES_MS = [10, 20, 40, 80, 160, 320, 640];

/** Whether an error may mean only that another program has the file open. */
export function mayBeHeld(error: unknown, platform: NodeJS.Platform): boolean {
  const code = (error as NodeJS.ErrnoException | null)?.code ?? '';
  return platform === 'win32' && ['EPERM', 'EACCES', 'EBUSY'].includes(code);
}

/**
 * Runs `attempt` again, for a little over a second, while it fails because a file is held. Anything may have happened
 * to the file during a pause, so an attempt that relies on an earlier check must repeat it when `isRetry` is set.
 */
export async function retryWhileHeld<T>(
  attempt: (isRetry: boolean) => Promise<T>,
  platform: NodeJS.Platform = process.platform,
): Promise<T> {
  for (let count = 0; ; count++) {
    try {
      return await attempt(count > 0);
    } catch (error) {
      if (count === PAUSES_MS.length || !mayBeHeld(error, platform)) throw error;
      await sleep(PAUSES_MS[count]);
    }
  }
}

/** Like `retryWhileHeld`, but each pause blocks the thread. */
export function retryWhileHeldSync(attempt: () => void, platform: NodeJS.Platform = process.platform): void {
  for (let count = 0; ; count++) {
    try {
      attempt();
      return;
    } catch (error) {
      if (count === PAUSES_MS.length || !mayBeHeld(error, platform)) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAUSES_MS[count]);
    }
  }
}

// These four do not look at a file again, so they are only for Guesthouse's own files, and never for a connected folder.

export function renameWithRetry(from: PathLike, to: PathLike): Promise<void> {
  return retryWhileHeld(() => rename(from, to));
}

export function renameWithRetrySync(from: PathLike, to: PathLike): void {
  retryWhileHeldSync(() => renameSync(from, to));
}

export function removeWithRetry(path: PathLike, options?: RmOptions): Promise<void> {
  return retryWhileHeld(() => rm(path, options));
}

export function removeWithRetrySync(path: PathLike, options?: RmOptions): void {
  retryWhileHeldSync(() => rmSync(path, options));
}
