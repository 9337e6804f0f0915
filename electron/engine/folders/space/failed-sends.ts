import type { HeldPath } from '../../../protocol/changes.ts';
import { getOrCreate } from '../../base/collections.ts';
import { MB } from '../../store/disk-space.ts';
import type { Copy } from '../copy.ts';
import type { Selection } from '../guest/send.ts';
import { type PathState, versionForGuest } from '../state/reconcile.ts';
import { asFile, type Version } from '../state/version.ts';
import type { SendRoom } from './send-room.ts';
import { listPathsLeftOutForSize } from './size-guard.ts';
import { recordUncopiedPaths } from './uncopied.ts';

/** Before a batch of this size is sent, the sandbox is asked whether it has the room. */
const LARGE_BATCH_BYTES = 64 * MB;
/** The guest reports a full disk in these words. */
const NO_SPACE = 'No space left on device';
const NO_HOST_ROOM = "this computer's disk has too little room. The copy follows once you have made some";

interface FailedSend {
  version: Version;
  /** The sandbox's room when the send failed for want of space. It is null after any other failure. */
  room: number | null;
  /** The ledger's revision when it failed. */
  revision: number;
}

function sizeOf(state: PathState): number {
  return asFile(versionForGuest(state))?.size ?? 0;
}

/** These words go into the system prompt, so they are never the guest's own. */
function toOwnWords(reason: string): string {
  if (reason === NO_HOST_ROOM) return "the user's disk has too little room";
  return reason.includes(NO_SPACE) ? "the sandbox's disk has too little room" : 'the sandbox could not write it';
}

/**
 * Remembers the files that one running sandbox could not take, so that they are not sent again at every command. Only
 * files are ever held back. A removal always goes through, since it may take a withheld file out of the sandbox.
 */
export class FailedSends {
  readonly #readRoom: (copy: Copy) => Promise<number>;
  readonly #hostRoom: SendRoom;
  readonly #failures = new Map<Copy, Map<string, FailedSend>>();
  /** The last batch did not fit at once. */
  #isTight = false;

  constructor(readRoom: (copy: Copy) => Promise<number>, hostRoom: SendRoom) {
    this.#hostRoom = hostRoom;
    this.#readRoom = readRoom;
  }

  /** Splits a batch. A path that is in no list has been reported before, and nothing has changed for it since. */
  async select(copy: Copy, batch: readonly PathState[]): Promise<Selection> {
    const failures = this.#failures.get(copy);
    // The real file has outgrown the version in the ledger, which can no longer be read.
    const outgrown = new Set(listPathsLeftOutForSize(copy.facts).map(({ path }) => path));
    const isLarge = batch.reduce((sum, state) => sum + sizeOf(state), 0) >= LARGE_BATCH_BYTES;
    const asksRoom =
      isLarge || this.#isTight || batch.some(({ path }) => typeof failures?.get(path)?.room === 'number');
    const room = asksRoom ? await this.#readRoom(copy) : Number.POSITIVE_INFINITY;
    const { send, later, failed }: Selection = { send: [], later: [], failed: [] };
    // The host is asked about every batch, since all sandboxes are stopped when its disk is full.
    const hostRoom = this.#hostRoom.measure(this);
    let left = Math.min(room, hostRoom);
    for (const state of batch) {
      const [{ path }, version] = [state, versionForGuest(state)];
      const file = asFile(version);
      const last = file && failures?.get(path)?.version === version ? failures.get(path) : undefined;
      if (last && (last.room === null ? last.revision === copy.ledger.revision : room <= last.room)) continue;
      if (file && outgrown.has(path) && !copy.stores.blobs.has(file.hash)) continue;
      if (sizeOf(state) <= left) {
        left -= sizeOf(state);
        send.push(state);
        failures?.delete(path);
      } else if (send.length > 0) later.push(state);
      else if (!last) failed.push({ path, reason: sizeOf(state) > hostRoom ? NO_HOST_ROOM : NO_SPACE });
    }
    this.#hostRoom.claim(
      this,
      send.reduce((sum, state) => sum + sizeOf(state), 0),
    );
    this.#isTight = later.length > 0;
    return { send, later, failed };
  }

  /** Call it when a send has ended, in whatever way. */
  releaseRoom(): void {
    this.#hostRoom.claim(this, 0);
  }

  async record(copy: Copy, failed: readonly HeldPath[]): Promise<void> {
    const isForSpace = ({ reason }: HeldPath): boolean => reason.includes(NO_SPACE);
    const room = failed.some(isForSpace) ? await this.#readRoom(copy) : null;
    // This comes first, since it raises the ledger's revision.
    recordUncopiedPaths(
      copy,
      failed.map(({ path, reason }) => ({ path, reason: toOwnWords(reason) })),
    );
    const { ledger } = copy;
    for (const held of failed) {
      getOrCreate(this.#failures, copy, () => new Map()).set(held.path, {
        version: versionForGuest(ledger.get(held.path)),
        // The host's room is measured before every send, so such a file needs to wait for nothing else.
        room: held.reason === NO_HOST_ROOM ? 0 : isForSpace(held) && Number.isFinite(room) ? room : null,
        revision: ledger.revision,
      });
    }
  }

  clear(): void {
    this.#failures.clear();
  }
}
