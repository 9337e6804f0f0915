import assert from 'node:assert/strict';
import fs from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { setImmediate as yieldTurn } from 'node:timers/promises';
import { orNull } from '../../base/errors.ts';
import type { FileSystem } from '../host/folder.ts';
import { type SystemCalls, systemError } from '../host/system/calls.ts';
import { SYSTEM_CALLS } from '../host/system/current.ts';
import { createLinuxCalls } from '../host/system/linux.ts';
import { bindDirectCall } from '../host/system/posix.ts';

export { systemError };

export interface Call {
  name: string;
  /** For a rename, an exchange or a link, this is the new name. */
  path: string;
  /** Whether the call changes anything on the disk. */
  writes: boolean;
}

/** Intercepts the engine's calls to the disk. `proceed` makes the real call, and may return a promise. */
export type Fault = (call: Call, proceed: () => unknown) => unknown;

export interface DiskOptions {
  platform?: NodeJS.Platform;
  lacks?: MissingCalls;
  /** The disk finds a file by either Unicode form of its name, and keeps the form that it was given, as APFS does. */
  findsEitherForm?: boolean;
}

type MissingCalls = readonly ('exchange' | 'renameExclusive')[];

/**
 * The writer takes a different route on each of these disks. A real exFAT disk, which also lacks links, has its own
 * tests.
 */
export const DISKS: [name: string, lacks: MissingCalls][] = [
  ['a disk that exchanges names', []],
  ['a disk like NTFS', ['exchange']],
  ['a disk like NFS', ['exchange', 'renameExclusive']],
];

/** The calls that give a file a name. */
export const NAMING_CALLS = ['rename', 'renameExclusive', 'exchange', 'link', 'symlink'];
const WRITING_CALLS = new Set([
  ...NAMING_CALLS,
  ...['create', 'write', 'truncate', 'chmod', 'writeAttribute', 'setTimes', 'unlink', 'mkdir', 'rmdir'],
]);
const NODE_CALLS = [
  'lstat',
  'readdir',
  'readlink',
  'statfs',
  'unlink',
  'mkdir',
  'rmdir',
  'rename',
  'link',
  'symlink',
] as const;

const SYSTEM = process.platform === 'linux' ? createLinuxCalls(bindDirectCall) : SYSTEM_CALLS;

function findInEitherForm(path: fs.PathLike): string {
  const [, ...names] = String(path).split('/');
  return names.reduce((parent, name) => {
    const entries = orNull(() => fs.readdirSync(`${parent}/`)) ?? [];
    return `${parent}/${entries.find((entry) => entry.normalize() === name.normalize()) ?? name}`;
  }, '');
}

export function never(): Promise<never> {
  return new Promise(() => {});
}

/** Fails the calls that `matches` picks. */
export function failing(code: string, matches: (call: Call) => boolean): Fault {
  return (call, proceed) => {
    if (matches(call)) throw systemError(code);
    return proceed();
  };
}

/**
 * The real file system, with a `fault` that tests can set. Most calls are synchronous inside, for speed and a fixed
 * order. It refuses to give another name to a new file that has not been flushed, since a loss of power could then leave
 * an empty file under that name.
 */
export class Disk {
  fault: Fault | null = null;
  readonly io: FileSystem;
  readonly #descriptors = new Set<number>();
  readonly #unflushed = new Set<string>();
  readonly #leased = new Set<FileHandle>();

  constructor({ platform = process.platform, lacks = [], findsEitherForm }: DiskOptions = {}) {
    const locate = <T>(value: T): T =>
      findsEitherForm && Buffer.isBuffer(value) && value[0] === 0x2f
        ? (Buffer.from(findInEitherForm(value)) as T)
        : value;
    const real = {
      ...Object.fromEntries(NODE_CALLS.map((name) => [name, fs[`${name}Sync`]])),
      ...SYSTEM,
      openExclusive: async (path: Buffer) => this.#lease(path, await SYSTEM.openExclusive(path)),
    } as Record<keyof SystemCalls, (...values: never[]) => unknown>;
    const calls = Object.entries(real).map(([name, call]) => [
      name,
      async (...values: never[]) => {
        const isNaming = NAMING_CALLS.includes(name);
        if (isNaming) assert(!this.#unflushed.has(String(values[0])), `${values[0]} gets a name before it is flushed.`);
        return this.#call(name, values[isNaming ? 1 : 0], () => call(...values.map(locate)));
      },
    ]);
    const lacking = lacks.map((name) => [name, async () => false]);
    const open = (path: fs.PathLike, flags: fs.OpenMode, mode?: number): Promise<unknown> => {
      if (flags === 'wx') this.#unflushed.add(String(path));
      return this.#call(flags === 'wx' ? 'create' : 'open', path, () =>
        this.#open(path, fs.openSync(locate(path), flags, mode)),
      );
    };
    this.io = { ...Object.fromEntries([...calls, ...lacking]), open, platform, readTimeoutMs: 30_000 };
  }

  /** While the engine holds a lease on a file, opening that file blocks. A test that opened it would wait forever. */
  get isLeased(): boolean {
    return this.#leased.size > 0;
  }

  /** Closes every open file, as the end of a process does. */
  async closeAll(): Promise<void> {
    for (const descriptor of this.#descriptors) fs.closeSync(descriptor);
    this.#descriptors.clear();
    await Promise.all([...this.#leased].map((file) => file.close()));
    this.#leased.clear();
  }

  async #call(name: string, path: unknown, proceed: () => unknown): Promise<unknown> {
    return this.fault ? this.fault({ name, path: String(path), writes: WRITING_CALLS.has(name) }, proceed) : proceed();
  }

  #open(path: fs.PathLike, descriptor: number): object {
    this.#descriptors.add(descriptor);
    const close = async (): Promise<void> => void (this.#descriptors.delete(descriptor) && fs.closeSync(descriptor));
    return { ...this.#handle(path, descriptor), close };
  }

  #lease(path: Buffer, file: FileHandle): object {
    this.#leased.add(file);
    return { ...this.#handle(path, file.fd), close: () => file.close().then(() => this.#leased.delete(file)) };
  }

  #handle(path: fs.PathLike, descriptor: number): object {
    return {
      read: (buffer: Buffer, offset = 0, length = buffer.length, position: number | null = null) =>
        this.#call('read', path, () => ({
          buffer,
          bytesRead: fs.readSync(descriptor, buffer, offset, length, position),
        })),
      writeFile: (data: Buffer) => this.#call('write', path, () => fs.writeFileSync(descriptor, data)),
      // A write may be partial. These writes are, so that a crash can fall in the middle of a small file.
      write: (data: Buffer, offset: number, length: number, position: number) =>
        this.#call('write', path, () => ({
          bytesWritten: fs.writeSync(descriptor, data, offset, offset ? length : Math.ceil(length / 2), position),
        })),
      truncate: (size: number) => this.#call('truncate', path, () => fs.ftruncateSync(descriptor, size)),
      chmod: (mode: number) => this.#call('chmod', path, () => fs.fchmodSync(descriptor, mode)),
      chown: (uid: number, gid: number) => this.#call('chown', path, () => fs.fchownSync(descriptor, uid, gid)),
      // Nothing is really flushed. The call ends in a later turn, so that a caller who does not wait for it is found out.
      sync: () => this.#call('sync', path, () => yieldTurn().then(() => void this.#unflushed.delete(String(path)))),
      stat: () => this.#call('fstat', path, () => fs.fstatSync(descriptor)),
    };
  }
}
