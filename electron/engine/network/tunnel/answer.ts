import { createHash } from 'node:crypto';

/** A ServerHello with this in place of its random bytes asks the client to greet again (RFC 8446, section 4.1.3). */
const RETRY = createHash('sha256').update('HelloRetryRequest').digest();
const RANDOM_AT = 11;
const KEPT = RANDOM_AT + RETRY.length;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches the bytes of a record's and a message's headers
const SERVER_HELLO = /^\x16\x03[\0-\x04]..\x02\0..\x03/s;

/** What the server of a tunnel has said, as far as that tells how it reads the client. */
export class Answer {
  /** Its first bytes, with one character for each. */
  opening = '';
  /** It has accepted a TLS greeting, so its site is chosen and what follows may be encrypted. */
  hasAcceptedGreeting = false;
  readonly #begun = Promise.withResolvers<void>();

  /** Settles with its first bytes. */
  get begun(): Promise<void> {
    return this.#begun.promise;
  }

  /** True if this chunk answers a TLS greeting. A server sends such an answer at the start of a write. */
  hear(chunk: Buffer): boolean {
    const start = chunk.toString('latin1', 0, KEPT);
    this.opening = (this.opening + start).slice(0, KEPT);
    this.#begun.resolve();
    const hello = [start, this.opening].find((text) => SERVER_HELLO.test(text) && text.length === KEPT);
    if (hello && !RETRY.equals(Buffer.from(hello.slice(RANDOM_AT), 'latin1'))) this.hasAcceptedGreeting = true;
    return SERVER_HELLO.test(start);
  }
}
