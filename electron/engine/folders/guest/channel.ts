import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import type { z } from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { settlesWithin } from '../../base/abort.ts';

const HEADER_BYTES = 5;
const JSON_FRAME = 0x4a;
const DATA_FRAME = 0x44;
const MAX_FRAME_BYTES = 8 * 1024 * 1024;
/** The service sends a heartbeat every few seconds while it works. */
const HEARTBEAT_FRAME = 0x48;
const SILENCE_TIMEOUT_MS = 90_000;

/** The guest could not do what was asked, and said why. The channel is still usable. */
export class GuestRefusalError extends Error {}

export function protocolViolation(what: string): Failure {
  return new Failure(
    'sync_failed',
    `The sandbox sent ${what}, so the transfer was stopped. Your folder was not touched.`,
  );
}

/**
 * The only entrance for data from the guest's file service. A frame has one type byte, four length bytes, and then JSON
 * or data. Unlike in a tar stream, a file's status follows its bytes, so a file that changes while it is read can be
 * withdrawn.
 */
export class FrameChannel {
  readonly #stream: Duplex;
  readonly #chunks: AsyncIterator<Buffer>;
  readonly #onActivity: () => void;
  /** The service neither read nor sent anything for `SILENCE_TIMEOUT_MS`. */
  hasTimedOut = false;
  #buffered: Buffer = Buffer.alloc(0);
  #wake: () => void = () => {};
  #open = true;

  /** `onActivity` is called whenever a wait for the service ends in time. */
  constructor(stream: Duplex, onActivity: () => void) {
    this.#stream = stream;
    this.#onActivity = onActivity;
    this.#chunks = stream[Symbol.asyncIterator]();
    stream.on('error', () => {}).once('close', () => this.close());
  }

  get isOpen(): boolean {
    return this.#open;
  }

  close(): void {
    if (this.#open) this.#stream.destroy();
    this.#open = false;
    this.#wake();
  }

  async send(message: object | Buffer): Promise<void> {
    const isData = Buffer.isBuffer(message);
    const payload = isData ? message : Buffer.from(JSON.stringify(message));
    const header = Buffer.of(isData ? DATA_FRAME : JSON_FRAME, 0, 0, 0, 0);
    header.writeUInt32BE(payload.length, 1);
    if (!this.#open) throw connectionLost();
    if (this.#stream.write(Buffer.concat([header, payload]))) return;
    if (!(await this.#whileOpen(once(this.#stream, 'drain')))) throw connectionLost();
  }

  /** Reads the next data frame, or the next JSON message, which must have this shape. */
  async readFrame<T>(shape: z.ZodType<T>): Promise<Buffer | T> {
    let header = await this.#readExactly(HEADER_BYTES);
    while (header[0] === HEARTBEAT_FRAME) header = await this.#readExactly(HEADER_BYTES);
    const size = header.readUInt32BE(1);
    if (size > MAX_FRAME_BYTES || size === 0) throw protocolViolation('a frame of an impossible size');
    const payload = await this.#readExactly(size);
    if (header[0] === DATA_FRAME) return payload;
    let message: { error?: unknown } | null;
    try {
      message = JSON.parse(payload.toString());
    } catch {
      throw protocolViolation('something that is not a message');
    }
    if (typeof message?.error === 'string') throw new GuestRefusalError(message.error.slice(0, 500));
    const parsed = shape.safeParse(message);
    if (!parsed.success) throw protocolViolation('a message of the wrong shape');
    return parsed.data;
  }

  async readMessage<T>(shape: z.ZodType<T>): Promise<T> {
    const frame = await this.readFrame(shape);
    if (Buffer.isBuffer(frame)) throw protocolViolation('data that nobody asked for');
    return frame;
  }

  async #readExactly(size: number): Promise<Buffer> {
    const parts = [this.#buffered];
    for (let have = this.#buffered.length; have < size; ) {
      const chunk = await this.#whileOpen(this.#chunks.next());
      if (!chunk || chunk.done) throw connectionLost();
      parts.push(chunk.value);
      have += chunk.value.length;
    }
    const data = parts.length === 1 ? this.#buffered : Buffer.concat(parts);
    this.#buffered = data.subarray(size);
    return data.subarray(0, size);
  }

  /** Waits for `work`. Returns null if the channel closes first, and throws if the service stays silent. */
  async #whileOpen<T>(work: Promise<T>): Promise<T | null> {
    const waiting = new Promise<T | null>((resolve) => {
      this.#wake = () => resolve(null);
      work.then(resolve, this.#wake);
      if (!this.#open) resolve(null);
    });
    this.hasTimedOut = !(await settlesWithin(waiting, SILENCE_TIMEOUT_MS));
    if (this.hasTimedOut) throw protocolViolation(`nothing for ${SILENCE_TIMEOUT_MS / 1000} seconds`);
    if (this.#open) this.#onActivity();
    return waiting;
  }
}

function connectionLost(): Failure {
  return new Failure(
    'sandbox_lost',
    'The connection to the sandbox broke during a transfer. Nothing was lost: try again.',
  );
}
