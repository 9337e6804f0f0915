import fs from 'node:fs';
import type { FileSystem } from '../host/folder.ts';

export interface Call {
  name: string;
  /** For a rename or a link, the new name. */
  path: string;
  /** Whether it changes what a later look would find. */
  writes: boolean;
}

/** Stands between the engine and the disk. `proceed` makes the real call. */
export type Fault = (call: Call, proceed: () => unknown) => unknown;

const WRITING = new Set(['create', 'write', 'chmod', 'rename', 'link', 'symlink', 'unlink', 'mkdir', 'rmdir']);

export function systemError(code: string): Error {
  return Object.assign(new Error(code), { code });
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

/** The real file system behind a fault that can be changed. Its calls are synchronous inside, for speed and order. */
export class Disk {
  fault: Fault | null = null;
  readonly io: FileSystem;
  readonly #descriptors = new Set<number>();

  constructor(platform: NodeJS.Platform = process.platform) {
    const calls = Object.fromEntries(
      (
        ['lstat', 'readdir', 'readlink', 'statfs', 'unlink', 'mkdir', 'rmdir', 'rename', 'link', 'symlink'] as const
      ).map((name) => [
        name,
        (...args: unknown[]) => {
          const path = ['rename', 'link', 'symlink'].includes(name) ? args[1] : args[0];
          return this.#call(name, path, () => Reflect.apply(fs[`${name}Sync`], fs, args));
        },
      ]),
    );
    const open = (path: fs.PathLike, flags: fs.OpenMode, mode?: number): Promise<unknown> =>
      this.#call(flags === 'wx' ? 'create' : 'open', path, () => this.#handle(path, fs.openSync(path, flags, mode)));
    this.io = { ...calls, open, platform, patienceMs: 30_000 } as unknown as FileSystem;
  }

  /** As the end of a process does. */
  closeAll(): void {
    for (const descriptor of this.#descriptors) fs.closeSync(descriptor);
    this.#descriptors.clear();
  }

  async #call(name: string, path: unknown, proceed: () => unknown): Promise<unknown> {
    return this.fault ? this.fault({ name, path: String(path), writes: WRITING.has(name) }, proceed) : proceed();
  }

  #handle(path: fs.PathLike, descriptor: number): object {
    this.#descriptors.add(descriptor);
    return {
      read: (buffer: Buffer) =>
        this.#call('read', path, () => ({ buffer, bytesRead: fs.readSync(descriptor, buffer) })),
      writeFile: (data: Buffer) => this.#call('write', path, () => fs.writeFileSync(descriptor, data)),
      chmod: (mode: number) => this.#call('chmod', path, () => fs.fchmodSync(descriptor, mode)),
      chown: (uid: number, gid: number) => this.#call('chown', path, () => fs.fchownSync(descriptor, uid, gid)),
      sync: () => this.#call('sync', path, () => fs.fsyncSync(descriptor)),
      stat: () => this.#call('fstat', path, () => fs.fstatSync(descriptor)),
      close: async () => void (this.#descriptors.delete(descriptor) && fs.closeSync(descriptor)),
    };
  }
}
