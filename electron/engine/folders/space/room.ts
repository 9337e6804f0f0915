import { statfsSync } from 'node:fs';
import { unlessAborted } from '../../base/abort.ts';
import { GUEST_WORK, type Sandbox } from '../../sandbox/sandbox.ts';
import { MB } from '../../store/disk-space.ts';
import { getReservedBytes } from '../guest/disk-space.ts';
import { runGuestProgram } from '../guest/program.ts';

/** A VM's disk of 64 GB has this much for copies. The rest is for its file system, and for the task's own work. */
export const VM_ROOM_BYTES = 60 * 1024 * MB;
/** So little is never refused. On a disk that is as full as that, the failure says that the disk is full. */
const MIN_HOST_ROOM_BYTES = MB;
const ANSWER_DEADLINE_MS = 15_000;

export interface DiskSpace {
  free: number;
  total: number;
}

/** Returns null for a disk that cannot be measured. */
export function readDiskSpace(folder: string): DiskSpace | null {
  try {
    const { bavail, blocks, bsize } = statfsSync(folder);
    return blocks === 0 ? null : { free: bavail * bsize, total: blocks * bsize };
  } catch {
    return null;
  }
}

/** Returns how many bytes copies may take on the data folder's disk. A disk that cannot be measured stops nothing. */
export function getHostRoom(dataFolder: string): number {
  const space = readDiskSpace(dataFolder);
  return space ? Math.max(MIN_HOST_ROOM_BYTES, space.free - getReservedBytes(space.total)) : Number.POSITIVE_INFINITY;
}

/**
 * Asks a VM for the free bytes on its disk. It returns null for a sandbox that has no disk of its own, or gives no
 * answer. A guest that lies only keeps files from itself, or fills its own disk.
 */
export async function readGuestRoom(sandbox: Sandbox): Promise<number | null> {
  if (sandbox.layout) return null;
  const signal = AbortSignal.timeout(ANSWER_DEADLINE_MS);
  const argv = ['/usr/bin/stat', '--file-system', '--format=%a %S', GUEST_WORK];
  const asking = runGuestProgram(sandbox, argv, { cwd: '/', limit: 100, failure: ['sync_failed', ''], signal });
  const [, blocks, size] = /^(\d+) (\d+)\n$/.exec(await unlessAborted(asking, signal).then(String, () => '')) ?? [];
  return blocks ? Number(blocks) * Number(size) : null;
}

/** Returns how many bytes a running sandbox can be sent. A VM's disk grows on the host, so both need the room. */
export async function readSandboxRoom(sandbox: Sandbox, dataFolder: string): Promise<number> {
  return Math.min(getHostRoom(dataFolder), (await readGuestRoom(sandbox)) ?? Number.POSITIVE_INFINITY);
}
