import { Duplex, type Readable, type Writable } from 'node:stream';
import { BufferedReader } from '../../base/buffered-reader.ts';
import { startWatchdog } from '../link/watchdog.ts';

const HEADER_BYTES = 9;
/** Each side may send this much on a channel before the other confirms it. vm-images/container/link.py has the same. */
const WINDOW_BYTES = 1024 * 1024;
const MAX_PAYLOAD_BYTES = 128 * 1024;
/** This bounds what a container can make the engine hold, since it can ask for a channel with each of its connections. */
const MAX_CHANNELS = 768;
/** Data waits for the stream, but the engine's other frames do not. Only a container that reads nothing gets this many. */
const MAX_UNSENT_BYTES = 64 * 1024 * 1024;
/** A frame from the container uses up at least this much of the window, since each takes memory however small it is. */
const MIN_FRAME_COST = 1024;
const PING_INTERVAL_MS = 2000;
/** This is half of what the container's first process waits, so that the engine gives up first. */
export const MAX_SILENCE_SECONDS = 30;

/**
 * A runtime's client takes this byte, which is Ctrl-P, and Ctrl-Q after it for the order to detach. Podman does so even
 * without a terminal, and over a connection it cannot be told not to. So the engine sends a zero after each Ctrl-P.
 */
const DETACH_PREFIX = '\x10';
export const DETACH_KEYS = 'ctrl-p,ctrl-q';

type Send = (kind: string, payload?: Buffer, onSent?: () => void) => void;

/** One connection to the warden. As with a socket, each direction ends by itself. */
class Channel extends Duplex {
  readonly #send: Send;
  /** How much this side may still send. */
  #credit = WINDOW_BYTES;
  /** How much has arrived and has not been confirmed. */
  #unconfirmed = 0;
  #hasEnded = false;
  #blockedWrite: (() => void) | null = null;

  constructor(send: Send) {
    super({ allowHalfOpen: true });
    this.#send = send;
  }

  /** Returns false for a frame that no honest link sends. */
  receive(kind: string, payload: Buffer): boolean {
    if (kind === 'D') {
      this.#unconfirmed += Math.max(payload.length, MIN_FRAME_COST);
      if (this.#unconfirmed >= WINDOW_BYTES + MIN_FRAME_COST || this.#hasEnded) return false;
      this.push(payload);
    } else if (kind === 'W' && payload.length === 4) {
      this.#credit += payload.readUInt32BE();
      if (this.#credit > WINDOW_BYTES) return false;
      this.#blockedWrite?.();
    } else if (kind === 'E') {
      this.#hasEnded = true;
      this.push(null);
    } else if (kind === 'C') this.destroy();
    else return false;
    return true;
  }

  override read(size?: number): Buffer | null {
    const data = super.read(size);
    this._read();
    return data;
  }

  /** Confirms what has arrived, once all of it has been read. Small amounts are confirmed later, together. */
  override _read(): void {
    if (this.readableLength > 0 || this.#unconfirmed < WINDOW_BYTES / 4) return;
    const count = Buffer.alloc(4);
    count.writeUInt32BE(this.#unconfirmed);
    this.#unconfirmed = 0;
    this.#send('W', count);
  }

  override _write(chunk: Buffer, encoding: BufferEncoding, next: () => void): void {
    let rest = chunk;
    while (rest.length > 0 && this.#credit > 0) {
      const part = rest.subarray(0, Math.min(this.#credit, MAX_PAYLOAD_BYTES));
      this.#credit -= part.length;
      rest = rest.subarray(part.length);
      this.#send('D', part, rest.length === 0 ? () => next() : undefined);
    }
    this.#blockedWrite = rest.length > 0 ? () => this._write(rest, encoding, next) : null;
    if (chunk.length === 0) next();
  }

  override _final(next: () => void): void {
    this.#send('E');
    next();
  }

  override _destroy(error: Error | null, next: (error: Error | null) => void): void {
    this.#send('C');
    next(error);
  }
}

/**
 * Carries many connections to a container's warden over one pair of streams, such as those of `docker exec -i`. It knows
 * nothing of the program behind the streams, and is never reconnected. All that arrives is untrusted.
 *
 * A frame is a letter, a 32-bit channel, a 32-bit length and the payload. Both sides send D for data, W to confirm an
 * amount of data, E for the end of their direction, C to close a channel, and P as a ping or its answer. The engine sends
 * O to open a channel, F to write a file, S to run a shell and A to await the set-up. The container sends R once it is
 * ready.
 */
export class ContainerLink {
  /** Resolves to false if the link ends first. */
  readonly ready: Promise<boolean>;
  /** Resolves with a sentence on why the link ended. */
  readonly ended: Promise<string>;
  readonly #input: Readable;
  readonly #output: Writable;
  readonly #channels = new Map<number, Channel>();
  readonly #ready = Promise.withResolvers<boolean>();
  readonly #ended = Promise.withResolvers<string>();
  readonly #pinging = setInterval(() => this.#send('P', 0), PING_INTERVAL_MS);
  #nextChannel = 1;
  #isAlive = true;

  constructor(input: Readable, output: Writable) {
    this.#input = input;
    this.#output = output;
    this.ready = this.#ready.promise;
    this.ended = this.#ended.promise;
    void this.#readFrames()
      .catch(() => 'Its connection broke.')
      .then((reason) => this.end(reason));
  }

  get isAlive(): boolean {
    return this.#isAlive;
  }

  /** If no channel can be opened, the stream is closed at once. */
  open(): Duplex {
    const number = this.#nextChannel++;
    const channel = new Channel((kind, payload, onSent) => this.#send(kind, number, payload, onSent));
    if (!this.#isAlive || this.#channels.size >= MAX_CHANNELS) return channel.destroy();
    this.#channels.set(number, channel);
    this.#send('O', number);
    return channel.once('close', () => this.#channels.delete(number));
  }

  /** The file is in place before any channel that is opened later. */
  writeFile(path: string, content: string | Buffer): void {
    this.#send('F', 0, Buffer.concat([Buffer.from(`${path}\0`), Buffer.from(content)]));
  }

  /** Runs `sh` with a file as its input. It must be quick, since the link waits for it. */
  runShell(input: string, args: readonly string[]): void {
    this.#send('S', 0, Buffer.from([input, ...args].join('\0')));
  }

  /** Holds back all that follows until the container's set-up script has ended. Call it only once. */
  awaitSetup(): void {
    this.#send('A', 0);
  }

  end(reason: string): void {
    this.#isAlive = false;
    clearInterval(this.#pinging);
    this.#output.destroy();
    this.#input.destroy();
    for (const channel of this.#channels.values()) channel.destroy();
    this.#ready.resolve(false);
    this.#ended.resolve(reason);
  }

  #send(kind: string, channel: number, payload: Buffer = Buffer.alloc(0), onSent?: () => void): void {
    if (!this.#isAlive) return;
    const header = Buffer.alloc(HEADER_BYTES, kind);
    header.writeUInt32BE(channel, 1);
    header.writeUInt32BE(payload.length, 5);
    const frame = Buffer.concat([header, payload]).toString('latin1');
    this.#output.write(frame.replaceAll(DETACH_PREFIX, `${DETACH_PREFIX}\0`), 'latin1', onSent);
    if (this.#output.writableLength > MAX_UNSENT_BYTES) this.end('It stopped reading.');
  }

  async #readFrames(): Promise<string> {
    const reader = new BufferedReader(this.#input);
    const giveUp = (): void => this.end(`It was silent for ${MAX_SILENCE_SECONDS} seconds.`);
    using watchdog = startWatchdog(MAX_SILENCE_SECONDS, () => () => 1, giveUp);
    while (await reader.waitFor(HEADER_BYTES)) {
      const header = reader.take(HEADER_BYTES);
      const [kind, number, size] = [header.toString('latin1', 0, 1), header.readUInt32BE(1), header.readUInt32BE(5)];
      if (size > MAX_PAYLOAD_BYTES) return 'It sent something that is no frame.';
      if (!(await reader.waitFor(size))) break;
      watchdog.reset();
      // A copy outside Node's pool keeps a few unread bytes from holding on to a whole chunk of memory.
      const payload = Buffer.alloc(size);
      reader.take(size).copy(payload);
      if (kind === 'R') this.#ready.resolve(true);
      // A frame may still arrive for a channel that this side has closed.
      else if (this.#channels.get(number)?.receive(kind, payload) === false) return 'It broke the rules of its link.';
    }
    return 'Its connection closed.';
  }
}
