import { createHash } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import * as fs from 'node:fs/promises';
import { settlesWithin } from '../../base/abort.ts';
import { ancestorsOf, forWindows, fromBytes, toBytes } from '../names.ts';
import { type FileVersion, FOLDER, fileVersion, linkVersion, type Version } from '../version.ts';
import type { SystemCalls } from './system/calls.ts';
import { SYSTEM_CALLS } from './system/current.ts';

type Calls =
  'lstat' | 'readdir' | 'readlink' | 'open' | 'rename' | 'link' | 'symlink' | 'unlink' | 'mkdir' | 'rmdir' | 'statfs';

export interface FileSystem extends Pick<typeof fs, Calls>, SystemCalls {
  platform: NodeJS.Platform;
  /** How long one read may take before the file counts as unavailable. */
  patienceMs: number;
}

export const REAL_FILE_SYSTEM: FileSystem = { ...fs, ...SYSTEM_CALLS, platform: process.platform, patienceMs: 30_000 };

/** A failure that affects only one path. Its message is a sentence for the user. */
export class PathTrouble extends Error {}

export interface Observation {
  version: Version;
  stats: Stats | null;
}

const CHUNK = 256 * 1024;
const PEEK = 8192;
const IN_THE_CLOUD = 'It is in the cloud and has not been downloaded.';
/** FAT stores times in steps of two seconds. */
const RECENT_MS = 3000;
/** These are Linux's type numbers for FAT, exFAT, FUSE, CIFS and SMB2, whose change times are unreliable. */
const UNRELIABLE_TIMES = new Set([0x4d44, 0x2011bab0, 0x65735546, 0xff534d42, 0xfe534d42]);

const REASONS: Record<string, string> = {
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
export function reasonFor(error: unknown): string {
  if (error instanceof PathTrouble) return error.message;
  const code = errorCode(error);
  // Windows reports errors that have no errno, such as a cloud drive's refusal, as UNKNOWN.
  if (typeof code !== 'string' || !/^(E[A-Z0-9]+|UNKNOWN)$/.test(code)) throw error;
  return REASONS[code] ?? `The system reported ${code}.`;
}

/** A stamp changes whenever the file does, so an equal stamp saves hashing the file again. */
export function stampOf(stats: Stats): string {
  return `${stats.mode}:${stats.size}:${stats.ino}:${stats.mtimeMs}:${stats.ctimeMs}`;
}

/** Returns an id that tells a directory apart from another that has taken its place. */
export function identityOf(stats: Stats): string {
  return `${stats.dev}:${stats.ino}:${stats.birthtimeMs}`;
}

/** Whether the file changed so recently that a second write could leave the same stamp. */
export function isRecent(stats: Stats): boolean {
  return Date.now() - stats.ctimeMs < RECENT_MS;
}

/** Reads a connected folder without ever following a link in it. */
export class HostFolder {
  readonly root: string;
  readonly io: FileSystem;
  /** The files whose read still hangs. Each blocks one of Node's few threads, so no second read of them is started. */
  readonly #hanging = new Set<string>();

  constructor(root: string, io: FileSystem = REAL_FILE_SYSTEM) {
    this.root = root;
    this.io = io;
  }

  at(path: string): Buffer {
    const name = this.io.platform === 'win32' ? forWindows(path) : path;
    return path ? Buffer.concat([Buffer.from(`${this.root}/`), toBytes(name)]) : Buffer.from(this.root);
  }

  /** Returns null if nothing is at the path. */
  async stat(path: string): Promise<Stats | null> {
    try {
      return await this.io.lstat(this.at(path));
    } catch (error) {
      if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return null;
      throw error;
    }
  }

  async list(directory: string): Promise<string[]> {
    return (await this.io.readdir(this.at(directory), { encoding: 'buffer' })).map(fromBytes);
  }

  /** Returns the first ancestor of the path that is not a real directory, or null if all are. */
  async badParent(path: string): Promise<string | null> {
    for (const parent of ancestorsOf(path)) if (!(await this.stat(parent))?.isDirectory()) return parent;
    return null;
  }

  async hasReliableTimes(): Promise<boolean> {
    return !UNRELIABLE_TIMES.has((await this.io.statfs(this.root)).type);
  }

  /** Whether a cloud drive lists this file without having downloaded it. Reading it would start the download. */
  isPlaceholder(stats: Stats): boolean {
    // On Linux a file without blocks is merely sparse. Elsewhere, a very small file may be stored inside its own
    // record.
    return this.io.platform !== 'linux' && stats.isFile() && stats.blocks === 0 && stats.size > 4096;
  }

  /**
   * Hashes whatever is at a path. The caller must have checked its parents. `onChunk` gets the bytes that were hashed.
   */
  async observe(path: string, known?: Stats, onChunk?: (chunk: Buffer) => void): Promise<Observation> {
    const stats = known ?? (await this.stat(path));
    if (!stats) return { version: null, stats };
    if (stats.isDirectory()) return { version: FOLDER, stats };
    if (stats.isSymbolicLink()) {
      return { version: linkVersion(fromBytes(await this.io.readlink(this.at(path), { encoding: 'buffer' }))), stats };
    }
    if (!stats.isFile()) throw new PathTrouble('It is not an ordinary file.');
    if (this.isPlaceholder(stats)) throw new PathTrouble(IN_THE_CLOUD);
    const digest = createHash('sha256');
    for await (const chunk of this.#chunks(path, stats.size)) {
      digest.update(chunk);
      onChunk?.(chunk);
    }
    return { version: fileVersion({ mode: stats.mode, size: stats.size, hash: digest.digest('hex') }), stats };
  }

  /** Reads the first bytes of a file. */
  async peek(path: string, stats: Stats): Promise<Buffer> {
    if (this.isPlaceholder(stats)) throw new PathTrouble(IN_THE_CLOUD);
    return Buffer.concat(await Array.fromAsync(this.#chunks(path, Math.min(PEEK, stats.size))));
  }

  /**
   * Streams a file. Throws, at the latest after the last chunk, unless the file begins with exactly the expected
   * version.
   */
  async *read(path: string, expected: FileVersion): AsyncGenerator<Buffer> {
    const changed = new PathTrouble('It changed in your folder while it was read.');
    const stats = (await this.badParent(path)) === null ? await this.stat(path) : null;
    if (!stats?.isFile() || stats.size < expected.size || this.isPlaceholder(stats)) throw changed;
    const digest = createHash('sha256');
    for await (const chunk of this.#chunks(path, expected.size)) {
      digest.update(chunk);
      yield chunk;
    }
    if (digest.digest('hex') !== expected.hash) throw changed;
  }

  async *#chunks(path: string, size: number): AsyncGenerator<Buffer> {
    const slow = 'Reading it takes too long. It may be in the cloud, or on a drive that does not answer.';
    if (this.#hanging.has(path)) throw new PathTrouble(slow);
    const opening = this.io.open(this.at(path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const patiently = async <T>(work: Promise<T>): Promise<T> => {
      if (await settlesWithin(work, this.io.patienceMs)) return work;
      this.#hanging.add(path);
      Promise.allSettled([work]).then(() => this.#hanging.delete(path));
      throw new PathTrouble(slow);
    };
    try {
      const file = await patiently(opening);
      for (let left = size; left > 0; ) {
        const { buffer, bytesRead } = await patiently(file.read(Buffer.allocUnsafe(Math.min(CHUNK, left))));
        if (bytesRead === 0) throw new PathTrouble('Only part of it could be read.');
        left -= bytesRead;
        yield buffer.subarray(0, bytesRead);
      }
    } finally {
      const closing = opening.then((file) => file.close()).catch(() => {});
      if (!this.#hanging.has(path)) await closing;
    }
  }
}
