import { ISOLATIONS } from '../../../protocol/isolation.ts';
import type { Isolation } from '../../../protocol/task.ts';
import type { Database } from '../../store/database.ts';
import { MAX_HISTORY_BYTES, measureObjects } from '../git/mirror/history.ts';
import type { HostFolder } from '../host/folder.ts';
import { MAX_PACKS } from '../image/pack.ts';
import { FolderImageStore } from '../image/store.ts';
import { estimateFolderSize, measureFolder, toPartTree } from './measure.ts';
import { buildRefusal, type Room } from './refusal.ts';
import { getHostRoom, VM_ROOM_BYTES } from './room.ts';

export interface FitOptions {
  isolation: Isolation;
  /** The free bytes on the disk of a VM that runs. Without it, the VM's disk counts as empty. */
  guestRoom?: number | null;
  /** These are the first copies of a new sandbox. A VM gets those as drives, which take no room on its own disk. */
  isNewSandbox?: boolean;
  /** A file over the limit is no reason to refuse a folder that is connected already. The scan leaves that file out. */
  isConnected?: boolean;
  signal?: AbortSignal;
}

/** Each copy of a repository gets a history of its own. */
async function estimateHistoryBytes(host: HostFolder): Promise<number> {
  return Math.min(await measureObjects(host.root).catch(() => 0), MAX_HISTORY_BYTES);
}

/** Throws `folder_too_large` unless one sandbox's copies of these folders fit. It reads sizes, and no contents. */
export async function checkFoldersFit(db: Database, hosts: readonly HostFolder[], options: FitOptions): Promise<void> {
  const { isolation, guestRoom, isNewSandbox = false, isConnected = false, signal } = options;
  const folders = [];
  for (const host of hosts) folders.push({ host, ...(await estimateFolderSize(db, host, { reuse: true, signal })) });
  const images = new FolderImageStore(db.directory, []);
  const hostRoom: Room = { disk: 'host', bytes: getHostRoom(db.directory) };
  const sandboxRoom: Room = { disk: 'sandbox', bytes: guestRoom ?? VM_ROOM_BYTES };
  const onSandboxDisk = ISOLATIONS[isolation].hasOwnKernel ? hosts.slice(isNewSandbox ? MAX_PACKS : 0) : [];
  // If they do not fit together, the largest is the one to refuse.
  for (const { host, bytes, hasLargeFiles } of folders.sort((a, b) => a.bytes - b.bytes)) {
    const isOnSandboxDisk = onSandboxDisk.includes(host);
    const room = isOnSandboxDisk && sandboxRoom.bytes < hostRoom.bytes ? sandboxRoom : hostRoom;
    const stored = ISOLATIONS[isolation].hasOwnKernel && !isOnSandboxDisk ? await images.measureStored(host.root) : 0;
    // Git is asked only if the answer can matter.
    const history = bytes - stored + MAX_HISTORY_BYTES > room.bytes ? await estimateHistoryBytes(host) : 0;
    let neededBytes = Math.max(0, bytes - stored) + history;
    if (neededBytes > room.bytes || (hasLargeFiles && !isConnected)) {
      const { tree, largeFiles } = await measureFolder(db, host, { isExact: true, signal });
      neededBytes = Math.max(0, tree.bytes - stored) + history;
      const refusal = buildRefusal(host.root, { tree, largeFiles: isConnected ? [] : largeFiles, neededBytes }, room);
      if (refusal) throw refusal;
    }
    hostRoom.bytes -= neededBytes;
    if (isOnSandboxDisk) sandboxRoom.bytes -= neededBytes;
  }
}

/**
 * Throws `folder_too_large` unless the host has room for the files that are about to be added to a folder's image.
 * `checkFoldersFit` can only guess how much of the folder an image has already.
 */
export function checkAdditionsFit(
  db: Database,
  folder: string,
  bytes: number,
  files: Iterable<[string, number]>,
): void {
  const room: Room = { disk: 'host', bytes: getHostRoom(db.directory) };
  if (bytes > room.bytes)
    throw buildRefusal(folder, { tree: toPartTree(files), largeFiles: [], neededBytes: bytes }, room);
}
