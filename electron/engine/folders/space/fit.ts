import { ISOLATIONS } from '../../../protocol/isolation.ts';
import type { Isolation } from '../../../protocol/task.ts';
import type { Database } from '../../store/database.ts';
import type { HostFolder } from '../host/folder.ts';
import { estimateFolderSize, measureFolder } from './measure.ts';
import { buildRefusal, type Room } from './refusal.ts';
import { getHostRoom, VM_ROOM_BYTES } from './room.ts';
import { getStoredBytes } from './stored-bytes.ts';

export interface FitOptions {
  isolation: Isolation;
  /** The free bytes on the disk of a VM that runs. Without it, the VM's disk counts as empty. */
  guestRoom?: number | null;
  /** A file over the limit is no reason to refuse a folder that is connected already. The scan leaves that file out. */
  isConnected?: boolean;
  signal?: AbortSignal;
}

function findRoom(db: Database, { isolation, guestRoom }: FitOptions): Room {
  const host = getHostRoom(db.directory);
  const sandbox = ISOLATIONS[isolation].hasOwnSystem ? (guestRoom ?? VM_ROOM_BYTES) : Number.POSITIVE_INFINITY;
  return sandbox < host ? { bytes: sandbox, disk: 'sandbox' } : { bytes: host, disk: 'host' };
}

/** Throws `folder_too_large` unless one sandbox's copies of these folders fit. It reads sizes, and no contents. */
export async function checkFoldersFit(db: Database, hosts: readonly HostFolder[], options: FitOptions): Promise<void> {
  const { isolation, isConnected = false, signal } = options;
  const folders = [];
  for (const host of hosts) folders.push({ host, ...(await estimateFolderSize(db, host, { reuse: true, signal })) });
  const room = findRoom(db, options);
  // If they do not fit together, the largest is the one to refuse.
  for (const { host, bytes, hasLargeFiles } of folders.sort((a, b) => a.bytes - b.bytes)) {
    const stored = getStoredBytes(db, host.root, isolation);
    let neededBytes = Math.max(0, bytes - stored);
    if (neededBytes > room.bytes || (hasLargeFiles && !isConnected)) {
      const { tree, largeFiles } = await measureFolder(db, host, { isExact: true, signal });
      neededBytes = Math.max(0, tree.bytes - stored);
      const refusal = buildRefusal(host.root, { tree, largeFiles: isConnected ? [] : largeFiles, neededBytes }, room);
      if (refusal) throw refusal;
    }
    room.bytes -= neededBytes;
  }
}
