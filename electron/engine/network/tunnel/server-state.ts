import { createHash } from 'node:crypto';

/**
 * A ServerHello with this value as its random bytes asks the client for another ClientHello (RFC 8446, section 4.1.3).
 */
const HELLO_RETRY_RANDOM = createHash('sha256').update('HelloRetryRequest').digest();
const RANDOM_OFFSET = 11;
const FIRST_BYTES_LENGTH = RANDOM_OFFSET + HELLO_RETRY_RANDOM.length;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches the bytes of a record's and a message's headers
const SERVER_HELLO = /^\x16\x03[\0-\x04]..\x02\0..\x03/s;

/** Tracks what a tunnel's server has sent, as far as that shows how the server interprets the client. */
export class ServerState {
  /** The server's first bytes, as latin1. */
  firstBytes = '';
  /** The server has accepted a ClientHello, so the site is chosen and what follows may be encrypted. */
  hasAcceptedHello = false;
  readonly #responded = Promise.withResolvers<void>();

  /** Resolves when the server sends its first bytes. */
  get responded(): Promise<void> {
    return this.#responded.promise;
  }

  /**
   * Records a chunk from the server. Returns true if it is a ServerHello, which servers send at the start of a write.
   */
  recordChunk(chunk: Buffer): boolean {
    const start = chunk.toString('latin1', 0, FIRST_BYTES_LENGTH);
    this.firstBytes = (this.firstBytes + start).slice(0, FIRST_BYTES_LENGTH);
    this.#responded.resolve();
    const hello = [start, this.firstBytes].find(
      (text) => SERVER_HELLO.test(text) && text.length === FIRST_BYTES_LENGTH,
    );
    if (hello && !HELLO_RETRY_RANDOM.equals(Buffer.from(hello.slice(RANDOM_OFFSET), 'latin1')))
      this.hasAcceptedHello = true;
    return SERVER_HELLO.test(start);
  }
}
