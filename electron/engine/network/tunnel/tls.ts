import { Blocked } from '../guard.ts';
import type { Answer } from './answer.ts';
import type { Reader } from './reader.ts';

const HEADER = 5;
const RECORD = { changeCipher: 20, handshake: 22, data: 23 };
const CLIENT_HELLO = 1;
const EXTENSION = { serverName: 0, encryptedHello: 0xfe0d, encryptedName: 0xffce };
/** A real ClientHello has about 2 KB, and a client's certificate chain a few more. */
const MOST_HELD = 65_536;

export interface Greeting {
  /** The server names (SNI) exactly as they were sent, as latin1. */
  names: string[];
  /** The message has an Encrypted Client Hello, or a browser's decoy of one. Only the server can tell which. */
  mayHideName: boolean;
}

function unreadable(): Blocked {
  return new Blocked('Its TLS greeting could not be read.');
}

/** Reads the fixed-size and length-prefixed fields of a TLS message. */
class Fields {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  get isEmpty(): boolean {
    return this.#rest.length === 0;
  }

  bytes(length: number): Buffer {
    if (length > this.#rest.length) throw unreadable();
    const taken = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return taken;
  }

  number(width: number): number {
    return this.bytes(width).readUIntBE(0, width);
  }

  vector(width: number): Buffer {
    return this.bytes(this.number(width));
  }
}

/**
 * Parses the body of a ClientHello (RFC 8446, section 4.1.2). Every name counts, since servers differ on which they
 * use.
 */
function parseGreeting(body: Buffer): Greeting {
  const hello = new Fields(body);
  // This skips the version and the random bytes, and then the session id, the ciphers and the compression methods.
  hello.bytes(34);
  for (const width of [1, 2, 1]) hello.vector(width);
  const extensions = new Fields(hello.isEmpty ? Buffer.alloc(0) : hello.vector(2));
  if (!hello.isEmpty) throw unreadable();
  const greeting: Greeting = { names: [], mayHideName: false };
  while (!extensions.isEmpty) {
    const [type, data] = [extensions.number(2), new Fields(extensions.vector(2))];
    if (type === EXTENSION.encryptedName) throw new Blocked('Its TLS greeting hides the name of the site.');
    if (type === EXTENSION.encryptedHello) greeting.mayHideName = true;
    if (type !== EXTENSION.serverName) continue;
    for (const list = new Fields(data.vector(2)); !list.isEmpty; ) {
      list.number(1);
      greeting.names.push(list.vector(2).toString('latin1'));
    }
    if (!data.isEmpty) throw unreadable();
  }
  return greeting;
}

/**
 * Takes handshake records up to the end of a message, and returns them with the ClientHellos among them. No part of a
 * message is relayed before all of it has been read.
 */
export async function takeHandshake(reader: Reader): Promise<{ records: Buffer; greetings: Greeting[] }> {
  const [records, greetings]: [Buffer[], Greeting[]] = [[], []];
  let [messages, held] = [Buffer.alloc(0), 0];
  do {
    if (!(await reader.has(HEADER)) || reader.held[0] !== RECORD.handshake) throw unreadable();
    const length = HEADER + reader.held.readUInt16BE(3);
    held += length;
    if (length === HEADER || held > MOST_HELD || !(await reader.has(length))) throw unreadable();
    const record = reader.take(length);
    records.push(record);
    messages = Buffer.concat([messages, record.subarray(HEADER)]);
    while (messages.length >= 4 && messages.length >= 4 + messages.readUIntBE(1, 3)) {
      const end = 4 + messages.readUIntBE(1, 3);
      if (messages[0] === CLIENT_HELLO) greetings.push(parseGreeting(messages.subarray(4, end)));
      messages = messages.subarray(end);
    }
  } while (messages.length > 0);
  return { records: Buffer.concat(records), greetings };
}

/**
 * Relays a TLS connection and checks every ClientHello, since a server may ask for a second one and take its site from
 * that.
 */
export async function* passTls(
  reader: Reader,
  answer: Answer,
  check: (greeting: Greeting) => void,
): AsyncGenerator<Buffer> {
  let [hasGreeted, hasChangedCipher] = [false, false];
  while (await reader.has(HEADER)) {
    const type = reader.held[0];
    // TLS 1.3 sends a dummy ChangeCipherSpec, so that record alone does not show that encryption has begun.
    if (hasGreeted && answer.hasAcceptedGreeting && (hasChangedCipher || type === RECORD.data))
      return yield* reader.pass();
    if (type === RECORD.handshake) {
      const { records, greetings } = await takeHandshake(reader);
      if (!hasGreeted && greetings.length === 0) throw unreadable();
      for (const greeting of greetings) check(greeting);
      hasGreeted = true;
      yield records;
    } else {
      if (!hasGreeted) throw unreadable();
      hasChangedCipher ||= type === RECORD.changeCipher;
      yield* reader.pass(HEADER + reader.held.readUInt16BE(3));
    }
  }
}
