import { closeSync, lstatSync, openSync, readdirSync, readSync, type Stats } from 'node:fs';
import { isAbsent } from '../../base/errors.ts';
import { readTextOr } from '../../base/files.ts';
import { isTurnDue, yieldTurn } from '../../base/pacing.ts';
import { isWithin } from '../../sandbox/fence/visibility.ts';
import { decodePath, isPlainUtf8, joinPath } from '../state/paths.ts';
import {
  HostFolder,
  nextBuffer,
  PARTLY_READ,
  PathError,
  READ_FLAGS,
  REAL_FILE_SYSTEM,
  toDirectoryNames,
} from './folder.ts';

/** These file systems are on a disk or in memory, so a call never waits for a server or another program. */
const LOCAL_FILE_SYSTEMS = new Set(['ext2', 'ext3', 'ext4', 'xfs', 'btrfs', 'f2fs', 'zfs', 'bcachefs', 'tmpfs']);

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

function statOrNull(path: string | Buffer): Stats | null {
  try {
    return lstatSync(path);
  } catch (error) {
    if (isAbsent(error)) return null;
    throw error;
  }
}

/** Reads a folder on a local disk with synchronous calls, and lets the event loop turn between them. */
class LocalFolder extends HostFolder {
  override readonly concurrency = 1;

  override async stat(path: string): Promise<Stats | null> {
    if (isTurnDue()) await yieldTurn();
    return statOrNull(this.#locate(path));
  }

  override async statEach(directory: string, names: readonly string[]): Promise<(Stats | null)[]> {
    const entries: (Stats | null)[] = [];
    const prefix = isPlainUtf8(directory + names.join('')) && `${this.#locate(directory)}/`;
    for (const name of names) {
      if (isTurnDue()) await yieldTurn();
      entries.push(statOrNull(prefix ? prefix + name : this.toAbsolute(joinPath(directory, name))));
    }
    return entries;
  }

  override async list(directory: string): Promise<string[]> {
    if (isTurnDue()) await yieldTurn();
    const place = this.#locate(directory);
    const names = readdirSync(place);
    return isPlainUtf8(names.join('')) ? names : readdirSync(place, { encoding: 'buffer' }).map(decodePath);
  }

  override async listDirectories(directory: string): Promise<string[]> {
    if (isTurnDue()) await yieldTurn();
    return toDirectoryNames(readdirSync(this.#locate(directory), { encoding: 'buffer', withFileTypes: true }));
  }

  protected override async *readChunks(path: string, size: number, reused?: Buffer): AsyncGenerator<Buffer> {
    const descriptor = openSync(this.#locate(path), READ_FLAGS);
    try {
      for (let left = size; left > 0; ) {
        if (isTurnDue()) await yieldTurn();
        const buffer = nextBuffer(left, reused);
        const bytesRead = readSync(descriptor, buffer);
        if (bytesRead === 0) throw new PathError(PARTLY_READ);
        left -= bytesRead;
        yield buffer.subarray(0, bytesRead);
      }
    } finally {
      closeSync(descriptor);
    }
  }

  /** Node takes a path as a string much faster than as a buffer. */
  #locate(path: string): string | Buffer {
    return path && isPlainUtf8(path) ? `${this.root}/${path}` : this.toAbsolute(path);
  }
}

/**
 * Returns a faster view of the folder for one full walk. Handing a call to Node's thread pool costs several times as
 * much as the call, so synchronous calls are used where none can hang.
 */
export async function withFastWalk(host: HostFolder): Promise<HostFolder> {
  if (host.io !== REAL_FILE_SYSTEM || process.platform !== 'linux') return host;
  const mounts = await readTextOr('/proc/self/mounts', '');
  return isOnLocalDisk(host.root, mounts) ? new LocalFolder(host.root) : host;
}
