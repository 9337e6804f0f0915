import type { BufferedReader } from '../../base/buffered-reader.ts';
import { BlockedError } from '../address-guard.ts';
import type { ServerState } from './server-state.ts';

const RECORD_HEADER_LENGTH = 5;
const RECORD = { changeCipher: 20, handshake: 22, data: 23 };
const CLIENT_HELLO = 1;
const EXTENSION = { serverName: 0, encryptedHello: 0xfe0d, encryptedName: 0xffce };
/** A real ClientHello has about 2 KB, and a client's certificate chain a few more. */
const MAX_HANDSHAKE_BYTES = 65_536;

export interface ClientHello {
  /** The server names (SNI) exactly as they were sent, as latin1. */
  names: string[];
  /** The message has an Encrypted Client Hello, or a browser's decoy of one. Only the server can tell which. */
  mayHideName: boolean;
}

function unreadableHello(): BlockedError {
  return new BlockedError('Its TLS greeting could not be read.');
}

/** Reads the fixed-size and length-prefixed fields of a TLS message. */
class FieldReader {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  get isEmpty(): boolean {
    return this.#rest.length === 0;
  }

  bytes(length: number): Buffer {
    if (length > this.#rest.length) throw unreadableHello();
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
function parseClientHello(body: Buffer): ClientHello {
  const fields = new FieldReader(body);
  // This skips the version and the random bytes, and then the session id, the ciphers and the compression methods.
  fields.bytes(34);
  for (const width of [1, 2, 1]) fields.vector(width);
  const extensions = new FieldReader(fields.isEmpty ? Buffer.alloc(0) : fields.vector(2));
  if (!fields.isEmpty) throw unreadableHello();
  const clientHello: ClientHello = { names: [], mayHideName: false };
  while (!extensions.isEmpty) {
    const [type, data] = [extensions.number(2), new FieldReader(extensions.vector(2))];
    if (type === EXTENSION.encryptedName) throw new BlockedError('Its TLS greeting hides the name of the site.');
    if (type === EXTENSION.encryptedHello) clientHello.mayHideName = true;
    if (type !== EXTENSION.serverName) continue;
    for (const list = new FieldReader(data.vector(2)); !list.isEmpty; ) {
      list.number(1);
      clientHello.names.push(list.vector(2).toString('latin1'));
    }
    if (!data.isEmpty) throw unreadableHello();
  }
  return clientHello;
}

/**
 * Takes handshake records up to the end of a message, and returns them with the ClientHellos among them. No part of a
 * message is relayed before all of it has been read.
 */
export async function takeHandshake(reader: BufferedReader): Promise<{ records: Buffer; hellos: ClientHello[] }> {
  const [records, hellos]: [Buffer[], ClientHello[]] = [[], []];
  let [messages, total] = [Buffer.alloc(0), 0];
  do {
    if (!(await reader.waitFor(RECORD_HEADER_LENGTH)) || reader.buffered[0] !== RECORD.handshake)
      throw unreadableHello();
    const length = RECORD_HEADER_LENGTH + reader.buffered.readUInt16BE(3);
    total += length;
    if (length === RECORD_HEADER_LENGTH || total > MAX_HANDSHAKE_BYTES || !(await reader.waitFor(length)))
      throw unreadableHello();
    const record = reader.take(length);
    records.push(record);
    messages = Buffer.concat([messages, record.subarray(RECORD_HEADER_LENGTH)]);
    while (messages.length >= 4 && messages.length >= 4 + messages.readUIntBE(1, 3)) {
      const end = 4 + messages.readUIntBE(1, 3);
      if (messages[0] === CLIENT_HELLO) hellos.push(parseClientHello(messages.subarray(4, end)));
      messages = messages.subarray(end);
    }
  } while (messages.length > 0);
  return { records: Buffer.concat(records), hellos };
}

/**
 * Relays a TLS connection and checks every ClientHello, since a server may ask for a second one and take its site from
 * that.
 */
export async function* relayTls(
  reader: BufferedReader,
  serverState: ServerState,
  check: (hello: ClientHello) => void,
): AsyncGenerator<Buffer> {
  let [hasSentHello, hasChangedCipher] = [false, false];
  while (await reader.waitFor(RECORD_HEADER_LENGTH)) {
    const type = reader.buffered[0];
    // TLS 1.3 sends a dummy ChangeCipherSpec, so that record alone does not show that encryption has begun.
    if (hasSentHello && serverState.hasAcceptedHello && (hasChangedCipher || type === RECORD.data))
      return yield* reader.stream();
    if (type === RECORD.handshake) {
      const { records, hellos } = await takeHandshake(reader);
      if (!hasSentHello && hellos.length === 0) throw unreadableHello();
      for (const hello of hellos) check(hello);
      hasSentHello = true;
      yield records;
    } else {
      if (!hasSentHello) throw unreadableHello();
      hasChangedCipher ||= type === RECORD.changeCipher;
      yield* reader.stream(RECORD_HEADER_LENGTH + reader.buffered.readUInt16BE(3));
    }
  }
}
