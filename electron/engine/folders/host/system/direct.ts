import fs from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { setImmediate as yieldTurn } from 'node:timers/promises';
import { promisify } from 'node:util';
import { succeeds } from '../../../base/errors.ts';
import { readTextOr } from '../../../base/files.ts';
import { paced } from '../../../base/pacing.ts';
import { isOnLocalDisk } from '../fast-walk.ts';
import { type FileSystem, HostFolder, REAL_FILE_SYSTEM } from '../folder.ts';
import { systemError } from './calls.ts';
import { createLinuxCalls } from './linux.ts';
import { bindDirectCall } from './posix.ts';

// Handing a call to Node's thread pool costs many times as much as a call that the kernel answers from memory. So on a
// local disk the writer makes its calls on the main thread. Those that wait for the disk still go to the pool: a flush,
// and the transfer or deletion of much data.

const MAX_DIRECT_BYTES = 128 * 1024;
/** The writer looks for many names that do not exist, and creating an error takes longer than the lookup. */
const NOT_FOUND = systemError('ENOENT');

/** This flag opens any kind of file, or a link, without access to its contents. Node has no name for it. */
const O_PATH = 0o10000000;
const MAX_RELEASING_FILES = 16;

const [close, fsync] = [promisify(fs.close), promisify(fs.fsync)];
const [read, writeFile] = [promisify(fs.read), promisify(fs.writeFile)];

/** The deleted files whose space the system is still freeing. */
const releasing = new Set<Promise<unknown>>();

/**
 * Removes a name at once. Freeing the file's space can wait for the disk, and happens when its last descriptor is closed.
 * So the file is held open, and closed on the pool.
 */
async function unlink(path: Buffer): Promise<void> {
  const descriptor = fs.openSync(path, O_PATH | fs.constants.O_NOFOLLOW);
  let isLarge = false;
  try {
    isLarge = fs.fstatSync(descriptor).size > MAX_DIRECT_BYTES;
    fs.unlinkSync(path);
  } finally {
    // Waking a thread costs less when the files of one turn of the event loop are handed over together.
    const release: Promise<unknown> = succeeds(yieldTurn().then(() => close(descriptor))).then(() =>
      releasing.delete(release),
    );
    releasing.add(release);
    // The next file may need the space of a large one.
    if (isLarge || releasing.size >= MAX_RELEASING_FILES) await release;
  }
}

/** The part of a `FileHandle` that the writer uses, other than for a rewrite in place. */
class DirectFile {
  fd: number;

  constructor(fd: number) {
    this.fd = fd;
  }

  async read(buffer: Buffer): Promise<{ buffer: Buffer; bytesRead: number }> {
    if (buffer.length > MAX_DIRECT_BYTES) return read(this.fd, buffer, 0, buffer.length, null);
    return { buffer, bytesRead: fs.readSync(this.fd, buffer) };
  }

  async writeFile(data: Buffer): Promise<void> {
    return data.length > MAX_DIRECT_BYTES ? writeFile(this.fd, data) : fs.writeFileSync(this.fd, data);
  }

  async stat(options?: fs.StatOptions): Promise<fs.Stats | fs.BigIntStats> {
    return fs.fstatSync(this.fd, options);
  }

  async chmod(mode: number): Promise<void> {
    fs.fchmodSync(this.fd, mode);
  }

  async chown(uid: number, gid: number): Promise<void> {
    fs.fchownSync(this.fd, uid, gid);
  }

  sync(): Promise<void> {
    return fsync(this.fd);
  }

  /** The number is forgotten, because the system gives it to the next file that is opened. */
  async close(): Promise<void> {
    const { fd } = this;
    this.fd = -1;
    if (fd >= 0) fs.closeSync(fd);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

function createDirectFileSystem(): FileSystem {
  const open = (path: fs.PathLike, flags: fs.OpenMode = 'r', mode?: fs.Mode): Promise<FileHandle> =>
    paced(() => new DirectFile(fs.openSync(path, flags, mode)) as unknown as FileHandle);
  const calls = {
    open,
    lstat: (path: Buffer, options?: fs.StatOptions) =>
      paced(() => fs.lstatSync(path, { bigint: options?.bigint, throwIfNoEntry: false }) ?? Promise.reject(NOT_FOUND)),
    readdir: (path: Buffer) => paced(() => fs.readdirSync(path, { encoding: 'buffer' })),
    rename: async (from: Buffer, to: Buffer) => fs.renameSync(from, to),
    mkdir: async (path: Buffer, mode: number) => fs.mkdirSync(path, mode),
    rmdir: async (path: Buffer) => fs.rmdirSync(path),
    unlink,
  };
  // The cast is safe because the writer and HostFolder make these calls only in these forms.
  return {
    ...REAL_FILE_SYSTEM,
    ...createLinuxCalls(bindDirectCall, open),
    ...(calls as unknown as Partial<FileSystem>),
  };
}

let directFileSystem: FileSystem | undefined;

/** Returns a faster view of the folder for one write, or the folder itself if a call there could hang. */
export async function withDirectCalls(host: HostFolder): Promise<HostFolder> {
  if (host.io !== REAL_FILE_SYSTEM || process.platform !== 'linux') return host;
  if (!isOnLocalDisk(host.root, await readTextOr('/proc/self/mounts', ''))) return host;
  directFileSystem ??= createDirectFileSystem();
  return new HostFolder(host.root, directFileSystem);
}
