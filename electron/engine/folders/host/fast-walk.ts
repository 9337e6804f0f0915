import { closeSync, lstatSync, openSync, readdirSync, readSync } from 'node:fs';
import { setImmediate as yieldTurn } from 'node:timers/promises';
import { readTextOr } from '../../base/files.ts';
import { isWithin } from '../../sandbox/fence/visibility.ts';
import { type FileSystem, HostFolder, REAL_FILE_SYSTEM } from './folder.ts';

/** These file systems are on a disk or in memory, so a call never waits for a server or another program. */
const LOCAL_FILE_SYSTEMS = new Set(['ext2', 'ext3', 'ext4', 'xfs', 'btrfs', 'f2fs', 'zfs', 'bcachefs', 'tmpfs']);
/** The longest time for which synchronous calls may block the event loop before they yield. */
const MAX_BLOCKING_MS = 8;

/** Whether the folder and everything below it are on local file systems. `mounts` is the text of /proc/self/mounts. */
export function isOnLocalDisk(root: string, mounts: string): boolean {
  let holder = { place: '', type: '' };
  for (const line of mounts.split('\n')) {
    const [, escaped, type = ''] = line.split(' ');
    if (!escaped) continue;
    const place = escaped.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
    if (isWithin(place, root) && !LOCAL_FILE_SYSTEMS.has(type)) return false;
    // A later mount hides an earlier mount at or below its mount point.
    if (isWithin(root, place))
      holder = place.length >= holder.place.length || !LOCAL_FILE_SYSTEMS.has(type) ? { place, type } : holder;
  }
  return LOCAL_FILE_SYSTEMS.has(holder.type);
}

function createSyncFileSystem(): FileSystem {
  let due = performance.now() + MAX_BLOCKING_MS;
  let yielding: Promise<void> | null = null;
  async function paced<T>(call: () => T): Promise<T> {
    while (performance.now() > due) {
      yielding ??= yieldTurn().then(() => {
        yielding = null;
        due = performance.now() + MAX_BLOCKING_MS;
      });
      await yielding;
    }
    return call();
  }
  const calls = {
    lstat: (path: Buffer) => paced(() => lstatSync(path)),
    readdir: (path: Buffer) => paced(() => readdirSync(path, { encoding: 'buffer' })),
    async open(path: Buffer, flags: number) {
      const descriptor = await paced(() => openSync(path, flags));
      return {
        read: (buffer: Buffer) => paced(() => ({ buffer, bytesRead: readSync(descriptor, buffer) })),
        close: async () => closeSync(descriptor),
      };
    },
  };
  // The cast is safe because HostFolder makes these calls only in these forms.
  return { ...REAL_FILE_SYSTEM, ...(calls as unknown as Partial<FileSystem>) };
}

/**
 * Returns a faster view of the folder for one full walk. Handing a call to Node's thread pool costs several times as
 * much as the call, so synchronous calls are used where none can hang.
 */
export async function withFastWalk(host: HostFolder): Promise<HostFolder> {
  if (host.io !== REAL_FILE_SYSTEM || process.platform !== 'linux') return host;
  const mounts = await readTextOr('/proc/self/mounts', '');
  return isOnLocalDisk(host.root, mounts) ? new HostFolder(host.root, createSyncFileSystem()) : host;
}
