import { randomBytes } from 'node:crypto';
import { appendFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { fileSize } from './database-file.ts';
import { freeBytes, MB } from './disk-space.ts';

const RESERVE_FILE = 'reserve';

const FULL_SIZE = 16 * MB;
const SMALLEST_STEP = MB / 2;
/** With less than this, the engine may be unable to start or to record that something was removed. */
const MIN_WORKING_SPACE = MB;
const MIN_FREE_TO_REFILL = 64 * MB;

/**
 * A file that only takes up space, so that the engine can free some when the disk is full. It is freed by halves, since
 * whatever filled the disk may take the first half too.
 */
export class SpaceReserve {
  readonly #home: string;
  readonly #path: string;

  constructor(home: string) {
    this.#home = home;
    this.#path = join(home, RESERVE_FILE);
  }

  refill(): void {
    try {
      const lacking = FULL_SIZE - fileSize(this.#path);
      // Random bytes take their room on a disk that compresses, too.
      if (lacking > 0 && freeBytes(this.#home) > MIN_FREE_TO_REFILL)
        appendFileSync(this.#path, randomBytes(lacking), { mode: 0o600 });
    } catch {
      // The engine works without it, and the next call tries again.
    }
  }

  /** Frees a part of the reserve if less than `wanted` bytes are free. Returns whether that was so. */
  freeSpace(wanted = MIN_WORKING_SPACE): boolean {
    if (freeBytes(this.#home) >= wanted) return false;
    try {
      const size = fileSize(this.#path);
      if (size > 0) truncateSync(this.#path, size > SMALLEST_STEP ? Math.floor(size / 2) : 0);
    } catch {
      // The write that needed the room will fail, and say that the disk is full.
    }
    return true;
  }
}
