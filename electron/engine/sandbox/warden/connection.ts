import { Duplex } from 'node:stream';
import type { z } from 'zod';
import { parseJson } from '../../base/json.ts';

const HEADER_BYTES = 5;
const MAX_FRAME_BYTES = 1024 * 1024;

export interface Frame {
  kind: string;
  payload: Buffer;
}

/**
 * One connection to a warden (vm-images/warden). Everything that a warden sends is checked here. A frame is a letter
 * for its kind, a 32-bit length and the payload.
 */
export class WardenConnection {
  readonly #socket: Duplex;
  #wake = (): void => {};

  /** `socket` must allow each direction to end by itself. */
  constructor(socket: Duplex, request: object) {
    this.#socket = socket;
    for (const event of ['readable', 'end', 'close', 'error']) this.#socket.on(event, () => this.#wake());
    this.send('J', Buffer.from(JSON.stringify(request)));
  }

  send(kind: string, payload: Buffer = Buffer.alloc(0), onSent?: () => void): void {
    const header = Buffer.alloc(HEADER_BYTES, kind);
    header.writeUInt32BE(payload.length, 1);
    this.#socket.write(Buffer.concat([header, payload]), () => onSent?.());
  }

  /** Resolves to null once the connection has ended or has sent an invalid frame. */
  async readFrame(): Promise<Frame | null> {
    const header = await this.#readExactly(HEADER_BYTES);
    const size = header?.readUInt32BE(1) ?? Number.POSITIVE_INFINITY;
    const payload = size > MAX_FRAME_BYTES ? null : await this.#readExactly(size);
    if (header && payload) return { kind: header.toString('latin1', 0, 1), payload };
    this.close();
    return null;
  }

  async readAnswer<T>(shape: z.ZodType<T>): Promise<T | null> {
    const frame = await this.readFrame();
    return frame && parseJson(frame.payload, shape);
  }

  /** Exposes the rest of the connection, after the answer, as plain bytes. */
  toStream(): Duplex {
    const stream: Duplex = new Duplex({
      read: () => void this.#read().then((data) => stream.push(data)),
      write: (chunk: Buffer, _encoding, next) => void this.#socket.write(chunk, next),
      final: (next) => void this.#socket.end(() => next()),
      destroy: (error, next) => {
        this.close();
        next(error);
      },
    });
    return stream.on('error', () => {});
  }

  /** Sends nothing more. The connection closes once all that the warden sent has been read. */
  finish(): void {
    this.#socket.end();
  }

  close(): void {
    this.#socket.destroy();
  }

  /** Takes the bytes as they come, since a container's link sends more only when all has been read. */
  async #readExactly(size: number): Promise<Buffer | null> {
    const data = Buffer.alloc(size);
    for (let filled = 0; filled < size; ) {
      const part = await this.#read(size - filled);
      if (!part) return null;
      filled += part.copy(data, filled);
    }
    return data;
  }

  async #read(most = Number.POSITIVE_INFINITY): Promise<Buffer | null> {
    for (;;) {
      const data: Buffer | null = this.#socket.read(Math.min(most, this.#socket.readableLength));
      if (data || this.#socket.readableEnded || this.#socket.destroyed) return data;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
  }
}
