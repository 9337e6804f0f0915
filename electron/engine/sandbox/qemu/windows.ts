import { existsSync, unlinkSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { join, win32 } from 'node:path';
import { removeWithRetry } from '../../base/held-files.ts';
import { listenOnLoopback } from '../../base/listen.ts';
import type { Image } from '../image/recipe.ts';
import { createDisk, QCOW2_DISK } from './disk.ts';

/** Carries the link where QEMU cannot inherit a socket. QEMU connects to a loopback port of ours as it starts. */
export interface TcpLink {
  /** Replaces `fd=3` in QEMU's options. */
  address: string;
  /** Rejects if QEMU ends without having connected. */
  accept(ended: Promise<void>): Promise<Socket>;
}

/**
 * The port accepts one connection and closes. Another account that connects before QEMU makes this one start fail and
 * gains nothing, since the link carries only SSH with both keys pinned. That is true only for a boot. A machine that
 * wakes from a saved state is sent its keys over the link, and must never use this.
 */
export async function listenForQemu(): Promise<TcpLink> {
  const server = createServer({ noDelay: true }).unref();
  server.maxConnections = 1;
  const dialled = new Promise<Socket>((resolve) =>
    server.once('connection', (socket) => {
      server.close();
      resolve(socket.on('error', () => {}));
    }),
  );
  const port = await listenOnLoopback(server);
  return {
    address: `host=127.0.0.1,port=${port},nodelay=on`,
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
 * Returns the path to give a QEMU that runs in `directory`. On Windows QEMU receives its arguments in the system's code
 * page, but opens some files as UTF-8, so only ASCII is safe. A relative path leaves out the account's name.
 */
export function toQemuPath(directory: string, path: string, platform = process.platform): string {
  return platform === 'win32' && /\P{ASCII}/u.test(path) ? win32.relative(directory, path) : path;
}

export function toQemuImagePaths(directory: string, image: Image, platform = process.platform): Image {
  const from = (path: string): string => toQemuPath(directory, path, platform);
  return { ...image, kernel: from(image.kernel), initrd: from(image.initrd), root: from(image.root) };
}

// Windows cannot rename a file that QEMU has open. So a new disk has its final name from the start, and a marker file
// beside it shows that it has never booted.
const getMarkerPath = (disk: string): string => `${disk}.unformatted`;

export function hasBootedDisk(directory: string): boolean {
  const disk = join(directory, QCOW2_DISK);
  return existsSync(disk) && !existsSync(getMarkerPath(disk));
}

export async function createMarkedDisk(disk: string): Promise<void> {
  await writeFile(getMarkerPath(disk), '', { flush: true });
  await createDisk(disk);
}

export function unmarkDisk(disk: string): Promise<void> {
  return removeWithRetry(getMarkerPath(disk), { force: true });
}

/** Deletes synchronously, so that the next boot cannot create a file of the same name in between. */
export function tryUnlink(file: string): void {
  try {
    unlinkSync(file);
  } catch {
    // The next boot overwrites the file.
  }
}
