import { createHash } from 'node:crypto';
import { constants, type Dirent, type Stats } from 'node:fs';
import * as fs from 'node:fs/promises';
import { settlesWithin } from '../../base/abort.ts';
import { mapConcurrently } from '../../base/collections.ts';
import { isAbsent } from '../../base/errors.ts';
import { readAll } from '../../base/streams.ts';
import { ancestorsOf, decodePath, encodePath, escapeForWindows, isPlainUtf8, joinPath } from '../state/paths.ts';
import { type FileVersion, FOLDER, fileVersion, linkVersion, type Version } from '../state/version.ts';
import type { SystemCalls } from './system/calls.ts';
import { SYSTEM_CALLS } from './system/current.ts';

type NodeCall =
  'lstat' | 'readdir' | 'readlink' | 'open' | 'rename' | 'link' | 'symlink' | 'unlink' | 'mkdir' | 'rmdir' | 'statfs';

export interface FileSystem extends Pick<typeof fs, NodeCall>, SystemCalls {
  platform: NodeJS.Platform;
  /** How long one read may take before the file counts as unavailable. */
  readTimeoutMs: number;
}

export const REAL_FILE_SYSTEM: FileSystem = {
  ...fs,
  ...SYSTEM_CALLS,
  platform: process.platform,
  readTimeoutMs: 30_000,
};

/** A failure that affects only one path. Its message is a sentence for the user. */
export class PathError extends Error {}

export interface Observation {
  version: Version;
  stats: Stats | null;
}

const CHUNK_BYTES = 256 * 1024;
const PEEK_BYTES = 8192;
export const PARTLY_READ = 'Only part of it could be read.';
export const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
const IN_THE_CLOUD = 'It is in the cloud and has not been downloaded.';
/** FAT stores times in steps of two seconds. */
const RECENT_MS = 3000;
/** These are Linux's type numbers for FAT, exFAT, FUSE, CIFS and SMB2, whose change times are unreliable. */
const UNRELIABLE_TIME_DISKS = new Set([0x4d44, 0x2011bab0, 0x65735546, 0xff534d42, 0xfe534d42]);

const ERROR_DESCRIPTIONS: Record<string, string> = {
  EACCES: 'Permission was denied.',
  EPERM: 'The system did not permit it. The file may be locked, or the disk may not support it.',
  EBUSY: 'Another program has it open and locked. Close it there and try again.',
  ENOSPC: 'The disk is full.',
  EDQUOT: 'The disk quota is used up.',
  EROFS: 'The disk is read-only.',
  EIO: 'The disk reported an error. Check that it is still connected.',
  ENOENT: 'It is no longer there.',
  ENOSYS: 'This disk does not support it.',
  ENOTSUP: 'This disk does not support it.',
  ETXTBSY: 'It is a program that is running. End it and try again.',
  ENAMETOOLONG: 'Its path is too long for this disk. Rename it.',
};

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | null)?.code;
}

/** Describes a failed operation on one path in a sentence. Any other kind of error is rethrown. */
export function describePathError(error: unknown): string {
  if (error instanceof PathError) return error.message;
  const code = errorCode(error);
  // Windows reports errors that have no errno, such as a cloud drive's refusal, as UNKNOWN.
  if (typeof code !== 'string' || !/^(E[A-Z0-9]+|UNKNOWN)$/.test(code)) throw error;
  return ERROR_DESCRIPTIONS[code] ?? `The system reported ${code}.`;
}

/** A stamp changes whenever the file does, so an equal stamp saves hashing the file again. */
export function toFileStamp(stats: Stats): string {
  // A joined string takes a fraction of the memory of one that is concatenated, and a scan holds many.
  return [stats.mode, stats.size, stats.ino, stats.mtimeMs, stats.ctimeMs].join(':');
}

/** Returns an id that tells a directory apart from another that has taken its place. */
export function toDirectoryIdentity(stats: Stats): string {
  return `${stats.dev}:${stats.ino}:${stats.birthtimeMs}`;
}

/** Whether the file changed so recently that a second write could leave the same stamp. */
export function isRecentlyChanged(stats: Stats, now = Date.now()): boolean {
  return now - stats.ctimeMs < RECENT_MS;
}

/** Returns the buffer for the next read of a file that has `left` bytes to go. */
export function nextBuffer(left: number, reused?: Buffer): Buffer {
  return reused?.subarray(0, left) ?? Buffer.allocUnsafe(Math.min(CHUNK_BYTES, left));
}

export function toDirectoryNames(entries: readonly Dirent<Buffer>[]): string[] {
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => decodePath(name));
}

/** Reads a connected folder without ever following a link in it. */
export class HostFolder {
  readonly root: string;
  readonly io: FileSystem;
  /** How many paths a walk should work on at once. */
  readonly concurrency: number = 8;
  /** The files whose read still hangs. Each blocks one of Node's few threads, so no second read of them is started. */
  readonly #hangingReads = new Set<string>();

  constructor(root: string, io: FileSystem = REAL_FILE_SYSTEM) {
    this.root = root;
    this.io = io;
  }

  toAbsolute(path: string): Buffer {
    const name = this.io.platform === 'win32' ? escapeForWindows(path) : path;
    if (isPlainUtf8(name)) return Buffer.from(name ? `${this.root}/${name}` : this.root);
    return Buffer.concat([Buffer.from(`${this.root}/`), encodePath(name)]);
  }

  /** Returns null if nothing is at the path. */
  async stat(path: string): Promise<Stats | null> {
    try {
      return await this.io.lstat(this.toAbsolute(path));
    } catch (error) {
      if (isAbsent(error)) return null;
      throw error;
    }
  }

  /** Like `stat`, for several entries of one directory. */
  statEach(directory: string, names: readonly string[]): Promise<(Stats | null)[]> {
    return mapConcurrently(names, this.concurrency, (name) => this.stat(joinPath(directory, name)));
  }

  async list(directory: string): Promise<string[]> {
    return (await this.io.readdir(this.toAbsolute(directory), { encoding: 'buffer' })).map(decodePath);
  }

  async listDirectories(directory: string): Promise<string[]> {
    return toDirectoryNames(
      await this.io.readdir(this.toAbsolute(directory), { encoding: 'buffer', withFileTypes: true }),
    );
  }

  /** Returns the first ancestor of the path that is not a real directory, or null if all are. */
  async findNonDirectoryParent(path: string): Promise<string | null> {
    for (const parent of ancestorsOf(path)) if (!(await this.stat(parent))?.isDirectory()) return parent;
    return null;
  }

  async hasReliableTimes(): Promise<boolean> {
    return !UNRELIABLE_TIME_DISKS.has((await this.io.statfs(this.root)).type);
  }

  /** Whether a cloud drive lists this file without having downloaded it. Reading it would start the download. */
  isCloudPlaceholder(stats: Stats): boolean {
    // On Linux a file without blocks is merely sparse. Elsewhere, a very small file may be stored inside its own
    // record.
    return this.io.platform !== 'linux' && stats.isFile() && stats.blocks === 0 && stats.size > 4096;
  }

  /**
   * Hashes whatever is at a path. The caller must have checked its parents. `onChunk` gets the bytes that were hashed,
   * and must copy what it keeps.
   */
  async observe(path: string, known?: Stats, onChunk?: (chunk: Buffer) => void): Promise<Observation> {
    const stats = known ?? (await this.stat(path));
    if (!stats) return { version: null, stats };
    if (stats.isDirectory()) return { version: FOLDER, stats };
    if (stats.isSymbolicLink()) {
      return {
        version: linkVersion(decodePath(await this.io.readlink(this.toAbsolute(path), { encoding: 'buffer' }))),
        stats,
      };
    }
    if (!stats.isFile()) throw new PathError('It is not an ordinary file.');
    if (this.isCloudPlaceholder(stats)) throw new PathError(IN_THE_CLOUD);
    const digest = createHash('sha256');
    // With a new buffer for each chunk, a large file would take twice as long.
    const reused = stats.size > CHUNK_BYTES ? Buffer.allocUnsafe(CHUNK_BYTES) : undefined;
    for await (const chunk of this.readChunks(path, stats.size, reused)) {
      digest.update(chunk);
      onChunk?.(chunk);
    }
    return { version: fileVersion({ mode: stats.mode, size: stats.size, hash: digest.digest('hex') }), stats };
  }

  /** Reads the first bytes of a file. */
  async peek(path: string, stats: Stats): Promise<Buffer> {
    if (this.isCloudPlaceholder(stats)) throw new PathError(IN_THE_CLOUD);
    return readAll(this.readChunks(path, Math.min(PEEK_BYTES, stats.size)));
  }

  /**
   * Streams a file. Throws, at the latest after the last chunk, unless the file begins with exactly the expected
   * version.
   */
  async *read(path: string, expected: FileVersion): AsyncGenerator<Buffer> {
    const changed = new PathError('It changed in your folder while it was read.');
    const stats = (await this.findNonDirectoryParent(path)) === null ? await this.stat(path) : null;
    if (!stats?.isFile() || stats.size < expected.size || this.isCloudPlaceholder(stats)) throw changed;
    const digest = createHash('sha256');
    for await (const chunk of this.readChunks(path, expected.size)) {
      digest.update(chunk);
      yield chunk;
    }
    if (digest.digest('hex') !== expected.hash) throw changed;
  }

  protected async *readChunks(path: string, size: number, reused?: Buffer): AsyncGenerator<Buffer> {
    const slow = 'Reading it takes too long. It may be in the cloud, or on a drive that does not answer.';
    if (this.#hangingReads.has(path)) throw new PathError(slow);
    const opening = this.io.open(this.toAbsolute(path), READ_FLAGS);
    const withTimeout = async <T>(work: Promise<T>): Promise<T> => {
      if (await settlesWithin(work, this.io.readTimeoutMs)) return work;
      this.#hangingReads.add(path);
      Promise.allSettled([work]).then(() => this.#hangingReads.delete(path));
      throw new PathError(slow);
    };
    try {
      const file = await withTimeout(opening);
      for (let left = size; left > 0; ) {
        const { buffer, bytesRead } = await withTimeout(file.read(nextBuffer(left, reused)));
        if (bytesRead === 0) throw new PathError(PARTLY_READ);
        left -= bytesRead;
        yield buffer.subarray(0, bytesRead);
      }
    } finally {
      const closing = opening.then((file) => file.close()).catch(() => {});
      if (!this.#hangingReads.has(path)) await closing;
    }
  }
}
