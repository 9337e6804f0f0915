import { closeSync, fstatSync, ftruncateSync, openSync, readSync } from 'node:fs';

const TAIL_BYTES = 16_000;
const MAX_FILE_BYTES = 1024 * 1024;

/** The file to which vfkit writes the guest's console. The guest can print without limit. */
export class ConsoleFile {
  readonly #path: string;
  #tail = '';

  constructor(path: string) {
    this.#path = path;
  }

  /** Returns the last few kilobytes, even after the file is gone. It also empties a file that has grown large. */
  read(): string {
    try {
      using held = new DisposableStack();
      const file = held.adopt(openSync(this.#path, 'r+'), closeSync);
      // After a truncation vfkit goes on writing at its old offset and leaves a hole, so blocks are counted, not size.
      const { size, blocks } = fstatSync(file);
      const end = Buffer.alloc(Math.min(size, TAIL_BYTES));
      readSync(file, end, 0, end.length, size - end.length);
      if (blocks * 512 > MAX_FILE_BYTES) ftruncateSync(file);
      this.#tail = end.toString().replace(/[\0\r]/g, '') || this.#tail;
    } catch {
      // vfkit has not created the file yet, or has ended.
    }
    return this.#tail;
  }
}
