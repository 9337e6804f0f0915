import type { Readable } from 'node:stream';

const HIGH_WATER_BYTES = 64 * 1024;
/** After a Ctrl-C, this much of a flood of output is still shown. */
const FLOOD_TAIL_BYTES = 4096;

/** Output that waits to be drawn. The source is paused while there is enough of it. */
export class OutputBacklog {
  readonly #source: Readable;
  #bytes: Buffer = Buffer.alloc(0);
  #ended = false;
  #wakeReader = (): void => {};

  constructor(source: Readable) {
    this.#source = source;
    source.on('data', (data: Buffer) => {
      if (this.#ended) return;
      this.#bytes = Buffer.concat([this.#bytes, data]);
      if (this.#bytes.length >= HIGH_WATER_BYTES) source.pause();
      this.#wakeReader();
    });
    source.once('end', () => this.#end()).once('close', () => this.#end());
  }

  /** Waits for more output. Returns false once the source has ended and all has been taken. */
  async hasMore(): Promise<boolean> {
    while (this.#bytes.length === 0 && !this.#ended)
      await new Promise<void>((resolve) => {
        this.#wakeReader = resolve;
      });
    return this.#bytes.length > 0;
  }

  take(maxBytes: number): Buffer {
    const taken = this.#bytes.subarray(0, maxBytes);
    this.#bytes = this.#bytes.subarray(maxBytes);
    if (this.#bytes.length < HIGH_WATER_BYTES) this.#source.resume();
    return taken;
  }

  /**
   * Drops all but the last lines of a flood, of which the SSH channel may hold megabytes. Returns whether there was a
   * flood.
   */
  skipFlood(): boolean {
    if (this.#bytes.length + this.#source.readableLength < HIGH_WATER_BYTES) return false;
    while (this.#source.read() !== null) this.#bytes = this.#bytes.subarray(-FLOOD_TAIL_BYTES);
    const tail = this.#bytes.subarray(-FLOOD_TAIL_BYTES);
    const line = tail.indexOf('\r\n');
    this.#bytes = tail.subarray(line >= 0 ? line : Math.max(0, tail.findIndex(startsCharacter)));
    this.#source.resume();
    return true;
  }

  /** Drops the output that waits, and all that follows. */
  discard(): void {
    this.#bytes = Buffer.alloc(0);
    this.#end();
    this.#source.resume();
  }

  #end(): void {
    this.#ended = true;
    this.#wakeReader();
  }
}

function startsCharacter(byte: number): boolean {
  return (byte & 0xc0) !== 0x80;
}
