// Where the system cannot keep other accounts from a socket, or from taking over its name, the engine and a client show
// each other that they can read the key in the data folder. The engine goes first, so an impostor learns nothing.
import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Socket } from 'node:net';

/** In the folder `run` of the data folder. */
export const KEY_FILE = 'key';
const BYTES = 32;
const DEADLINE_MS = 10_000;

/** Null if the socket ends first. What follows these bytes stays unread. */
function readExactly(socket: Socket, count: number): Promise<Buffer | null> {
  return new Promise((resolve) => {
    const finish = (bytes: Buffer | null): void => {
      socket.off('readable', read).off('close', closed);
      resolve(bytes?.length === count ? bytes : null);
    };
    const read = (): void => {
      const bytes: Buffer | null = socket.read(count);
      if (bytes) finish(bytes);
    };
    const closed = (): void => finish(null);
    socket.on('readable', read).once('close', closed);
    if (socket.destroyed) closed();
    else read();
  });
}

/** True if the other end has the key. Otherwise the socket is destroyed. */
export async function exchangeProofs(socket: Socket, key: Buffer, as: 'engine' | 'client'): Promise<boolean> {
  const deadline = setTimeout(() => socket.destroy(), DEADLINE_MS);
  const mine = randomBytes(BYTES);
  if (as === 'client') socket.write(mine);
  const theirs = await readExactly(socket, BYTES);
  let proved = false;
  if (theirs) {
    const challenges = Buffer.concat(as === 'client' ? [mine, theirs] : [theirs, mine]);
    const proofOf = (role: string): Buffer => createHmac('sha256', key).update(role).update(challenges).digest();
    if (as === 'engine') socket.write(Buffer.concat([mine, proofOf(as)]));
    const proof = await readExactly(socket, BYTES);
    proved = proof !== null && timingSafeEqual(proof, proofOf(as === 'engine' ? 'client' : 'engine'));
    if (proved && as === 'client') socket.write(proofOf(as));
  }
  clearTimeout(deadline);
  if (!proved) socket.destroy();
  return proved;
}
