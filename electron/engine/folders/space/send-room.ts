import { MB } from '../../store/disk-space.ts';
import { getReservedBytes } from '../guest/disk-space.ts';
import type { DiskSpace } from './room.ts';

/** An edit this small may use the first half of the reserve, so that everyday work goes on when a disk is nearly full. */
const SMALL_EDIT_BYTES = MB;

/**
 * Shares the room on the data folder's disk among the sends of all tasks. Tasks of one folder all send an edit at the
 * same moment, and each would otherwise count on the same free bytes.
 */
export class SendRoom {
  readonly #readSpace: () => DiskSpace | null;
  readonly #claims = new Map<object, number>();

  constructor(readSpace: () => DiskSpace | null) {
    this.#readSpace = readSpace;
  }

  /** Returns how many bytes a sender may send now. Claim them before the next `await`. */
  measure(sender: object): number {
    const space = this.#readSpace();
    if (!space) return Number.POSITIVE_INFINITY;
    const claimed = [...this.#claims].reduce((sum, [other, bytes]) => sum + (other === sender ? 0 : bytes), 0);
    const [free, reserved] = [space.free - claimed, getReservedBytes(space.total)];
    return Math.max(0, free - reserved, Math.min(SMALL_EDIT_BYTES, free - reserved / 2));
  }

  /** Replaces the sender's claim. Zero gives it up. */
  claim(sender: object, bytes: number): void {
    if (bytes > 0) this.#claims.set(sender, bytes);
    else this.#claims.delete(sender);
  }
}
