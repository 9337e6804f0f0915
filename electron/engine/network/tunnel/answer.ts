import { createHash } from 'node:crypto';

/**
 * A ServerHello with this value as its random bytes asks the client for another ClientHello (RFC 8446, section 4.1.3).
 */
const RETRY = createHash('sha256').update('HelloRetryRequest').digest();
const RANDOM_AT = 11;
const KEPT = RANDOM_AT + RETRY.length;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches the bytes of a record's and a message's headers
const SERVER_HELLO = /^\x16\x03[\0-\x04]..\x02\0..\x03/s;

/** Tracks what a tunnel's server has sent, as far as that shows how the server interprets the client. */
export class Answer {
  /** The server's first bytes, as latin1. */
  opening = '';
  /** The server has accepted a ClientHello, so the site is chosen and what follows may be encrypted. */
  hasAcceptedGreeting = false;
  readonly #begun = Promise.withResolvers<void>();

  /** Resolves when the server sends its first bytes. */
  get begun(): Promise<void> {
    return this.#begun.promise;
  }

  /**
   * Records a chunk from the server. Returns true if it is a ServerHello, which servers send at the start of a write.
   */
  hear(chunk: Buffer): boolean {
    const start = chunk.toString('latin1', 0, KEPT);
    this.opening = (this.opening + start).slice(0, KEPT);
    this.#begun.resolve();
    const hello = [start, this.opening].find((text) => SERVER_HELLO.test(text) && text.length === KEPT);
    if (hello && !RETRY.equals(Buffer.from(hello.slice(RANDOM_AT), 'latin1'))) this.hasAcceptedGreeting = true;
    return SERVER_HELLO.test(start);
  }
}
