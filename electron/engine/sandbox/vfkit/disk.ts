import { execFile } from 'node:child_process';
import { open, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { makePrivateDirectory } from '../../base/files.ts';

/** Apple's hypervisor reads only raw disks. */
export const RAW_DISK = 'disk.raw';
const DISK_BYTES = 64 * 1024 ** 3;
const TRIAL_BYTES = 64 * 1024 ** 2;

/** Creates a sparse file. A small size is tried first, to learn whether the file system supports sparse files. */
export async function createDisk(path: string): Promise<void> {
  await using file = await open(path, 'w', 0o600);
  await file.truncate(TRIAL_BYTES);
  if ((await file.stat()).blocks * 512 < TRIAL_BYTES) return await file.truncate(DISK_BYTES);
  await rm(path);
  throw new Failure(
    'vm_boot_failed',
    `The disk that holds ${dirname(path)} has no sparse files, which vfkit needs. Set GUESTHOUSE_HOME to a folder on ` +
      'an APFS volume, or set GUESTHOUSE_HYPERVISOR=qemu.',
  );
}

export async function isDiskTruncated(path: string): Promise<boolean> {
  return (await stat(path)).size < DISK_BYTES;
}

/** `cp` is used because Node's own copy cannot clone on macOS, and would write out every hole. */
export function cloneArguments(platform: NodeJS.Platform, from: string, to: string): string[] {
  return [...(platform === 'darwin' ? ['-c'] : ['--reflink=auto', '--sparse=auto']), from, to];
}

/** On APFS the two disks share their blocks until one is written to. The copy gets its name once it is complete. */
export async function cloneDisk(from: string, to: string): Promise<void> {
  const part = join(to, `${RAW_DISK}.new`);
  await makePrivateDirectory(to);
  await rm(part, { force: true });
  try {
    await promisify(execFile)('/bin/cp', cloneArguments(process.platform, join(from, RAW_DISK), part));
  } catch (error) {
    await rm(part, { force: true });
    const code = /No space left/.test(getErrorMessage(error)) ? 'disk_full' : 'vm_boot_failed';
    throw new Failure(code, `The sandbox's disk could not be cloned. ${getErrorMessage(error)}`);
  }
  await rename(part, join(to, RAW_DISK));
}
