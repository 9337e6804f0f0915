import { once } from 'node:events';
import { existsSync, unlinkSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { join, win32 } from 'node:path';
import type { Image } from '../image/images.ts';
import { createDisk, DISK } from './disk.ts';

/** The link where QEMU cannot inherit a socket: it dials a port of ours as it starts. */
export interface DialledLink {
  /** In place of `fd=3` in QEMU's options. */
  address: string;
  /** Rejects if QEMU ends without having dialled. */
  accept(ended: Promise<void>): Promise<Socket>;
}

/**
 * The port takes one connection and closes. Another account that is quicker than QEMU makes this one start fail and gains
 * nothing, since all that goes over the link is SSH with both keys pinned. That holds only for a boot: a machine that
 * wakes is sent its keys over the link, and must never use this.
 */
export async function listenForQemu(): Promise<DialledLink> {
  const server = createServer({ noDelay: true }).unref();
  server.maxConnections = 1;
  const dialled = new Promise<Socket>((resolve) =>
    server.once('connection', (socket) => {
      server.close();
      resolve(socket.on('error', () => {}));
    }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `host=127.0.0.1,port=${(server.address() as AddressInfo).port},nodelay=on`,
    accept(ended) {
      const gone = ended.then(() => {
        server.close();
        void dialled.then((socket) => socket.destroy());
        throw new Error('QEMU ended before it opened the link');
      });
      return Promise.race([dialled, gone]);
    },
  };
}

/**
 * A file's name for a QEMU that runs in `directory`. On Windows QEMU gets its arguments in the system's code page, and
 * opens some files by that and others by UTF-8, so only ASCII is safe. A relative path leaves out the account's name.
 */
export function pathFrom(directory: string, path: string, platform = process.platform): string {
  return platform === 'win32' && /\P{ASCII}/u.test(path) ? win32.relative(directory, path) : path;
}

export function imageFrom(directory: string, image: Image, platform = process.platform): Image {
  const from = (path: string): string => pathFrom(directory, path, platform);
  return { ...image, kernel: from(image.kernel), initrd: from(image.initrd), root: from(image.root) };
}

// Windows cannot rename a file that QEMU has open. So a new disk has its final name from the start, and a mark beside it
// says that it has never booted.
const markOf = (disk: string): string => `${disk}.unformatted`;

export function hasBootedDisk(directory: string): boolean {
  const disk = join(directory, DISK);
  return existsSync(disk) && !existsSync(markOf(disk));
}

export async function createMarkedDisk(disk: string): Promise<void> {
  await writeFile(markOf(disk), '', { flush: true });
  await createDisk(disk);
}

export function unmarkDisk(disk: string): Promise<void> {
  return rm(markOf(disk), { force: true });
}

/** Deletes a file at once, before the next boot can make one of its name. */
export function discard(file: string): void {
  try {
    unlinkSync(file);
  } catch {
    // The next boot writes over it.
  }
}
