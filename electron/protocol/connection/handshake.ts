// Some systems cannot keep other accounts from connecting to a socket, or from taking over its name. There, the engine
// and a client prove to each other that they can read the key in the data folder. The engine sends its proof first, so
// a false engine learns nothing from a client.
import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Socket } from 'node:net';

/** The key file is in the data folder's `run` directory. */
export const KEY_FILE = 'key';
const TOKEN_BYTES = 32;
const HANDSHAKE_TIMEOUT_MS = 10_000;

/** Resolves to null if the socket ends first. Any further bytes stay unread. */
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

/** Resolves to true if the other end has the key. Otherwise it destroys the socket. */
export async function authenticateSocket(socket: Socket, key: Buffer, as: 'engine' | 'client'): Promise<boolean> {
  const deadline = setTimeout(() => socket.destroy(), HANDSHAKE_TIMEOUT_MS);
  const ownChallenge = randomBytes(TOKEN_BYTES);
  if (as === 'client') socket.write(ownChallenge);
  const peerChallenge = await readExactly(socket, TOKEN_BYTES);
  let proved = false;
  if (peerChallenge) {
    const challenges = Buffer.concat(as === 'client' ? [ownChallenge, peerChallenge] : [peerChallenge, ownChallenge]);
    const computeProof = (role: string): Buffer => createHmac('sha256', key).update(role).update(challenges).digest();
    if (as === 'engine') socket.write(Buffer.concat([ownChallenge, computeProof(as)]));
    const proof = await readExactly(socket, TOKEN_BYTES);
    proved = proof !== null && timingSafeEqual(proof, computeProof(as === 'engine' ? 'client' : 'engine'));
    if (proved && as === 'client') socket.write(computeProof(as));
  }
  clearTimeout(deadline);
  if (!proved) socket.destroy();
  return proved;
}
