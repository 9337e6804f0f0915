import { closeSync, fstatSync, ftruncateSync, openSync, readSync } from 'node:fs';

const KEPT_BYTES = 16_000;
const LARGEST_BYTES = 1024 * 1024;

/** The file to which vfkit writes whatever the guest prints, which is as much as the guest likes. */
export class ConsoleFile {
  readonly #path: string;
  #kept = '';

  constructor(path: string) {
    this.#path = path;
  }

  /** Its last few kilobytes, also once it is gone. A file that has grown large is emptied. */
  read(): string {
    try {
      using held = new DisposableStack();
      const file = held.adopt(openSync(this.#path, 'r+'), closeSync);
      // vfkit goes on writing where it was, so the size never falls for long, but what lies before that is a hole.
      const { size, blocks } = fstatSync(file);
      const end = Buffer.alloc(Math.min(size, KEPT_BYTES));
      readSync(file, end, 0, end.length, size - end.length);
      if (blocks * 512 > LARGEST_BYTES) ftruncateSync(file);
      this.#kept = end.toString().replace(/[\0\r]/g, '') || this.#kept;
    } catch {
      // vfkit has not made it yet, or has ended.
    }
    return this.#kept;
  }
}
