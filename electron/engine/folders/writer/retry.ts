import { mayBeHeld, retryWhileHeld } from '../../base/held-files.ts';
import type { HostFolder } from '../host/folder.ts';
import { systemError } from '../host/system/calls.ts';

/**
 * Windows refuses a file that is protected, or open for good, just as it does one that is held for a moment. After this
 * many waits in vain the writer stops waiting for a while, or a thousand such files would take twenty minutes.
 */
const MAX_FAILED_WAITS = 3;
const FAILED_WAIT_MEMORY_MS = 20_000;

/** For each folder, the times at which its last few waits failed. */
const failedWaits = new WeakMap<HostFolder, number[]>();

/** Like `retryWhileHeld`, for a call that changes a connected folder. */
export async function retryInFolder<T>(host: HostFolder, attempt: (isRetry: boolean) => Promise<T>): Promise<T> {
  const recent = (failedWaits.get(host) ?? []).filter((time) => performance.now() - time < FAILED_WAIT_MEMORY_MS);
  if (recent.length >= MAX_FAILED_WAITS) return attempt(false);
  try {
    return await retryWhileHeld(attempt, host.io.platform);
  } catch (error) {
    if (mayBeHeld(error, host.io.platform)) failedWaits.set(host, [...recent, performance.now()]);
    throw error;
  }
}

/** Deletes a temporary file that never holds anything of the user's, and so needs no second look. */
export function removeTemporary(host: HostFolder, name: string): Promise<void> {
  return retryInFolder(host, () => host.io.unlink(host.toAbsolute(name)));
}

/** Like `findWriter`, but waits for a program that soon closes the file. Windows cannot tell a scanner from a writer. */
export async function findLastingWriter(host: HostFolder, path: string): Promise<string | null> {
  const busy = systemError('EBUSY');
  let writer: string | null = null;
  await retryInFolder(host, async () => {
    writer = await host.io.findWriter(host.toAbsolute(path));
    if (writer) throw busy;
  }).catch((error: unknown) => {
    if (error !== busy) throw error;
  });
  return writer;
}
