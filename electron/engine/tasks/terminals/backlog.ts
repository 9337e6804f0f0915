import type { Readable } from 'node:stream';

const ENOUGH = 64 * 1024;
/** What stays of a flood after a Ctrl-C. */
const KEPT = 4096;

/** Output that waits to be drawn. The source is paused while there is enough of it. */
export class Backlog {
  readonly #source: Readable;
  #bytes: Buffer = Buffer.alloc(0);
  #ended = false;
  #onNews = (): void => {};

  constructor(source: Readable) {
    this.#source = source;
    source.on('data', (data: Buffer) => {
      if (this.#ended) return;
      this.#bytes = Buffer.concat([this.#bytes, data]);
      if (this.#bytes.length >= ENOUGH) source.pause();
      this.#onNews();
    });
    source.once('end', () => this.#end()).once('close', () => this.#end());
  }

  /** Whether there is more, once that is known. */
  async hasMore(): Promise<boolean> {
    while (this.#bytes.length === 0 && !this.#ended)
      await new Promise<void>((resolve) => {
        this.#onNews = resolve;
      });
    return this.#bytes.length > 0;
  }

  take(most: number): Buffer {
    const taken = this.#bytes.subarray(0, most);
    this.#bytes = this.#bytes.subarray(most);
    if (this.#bytes.length < ENOUGH) this.#source.resume();
    return taken;
  }

  /** Drops all but the last lines of a flood, of which the link holds megabytes. Returns whether there was one. */
  skipFlood(): boolean {
    if (this.#bytes.length + this.#source.readableLength < ENOUGH) return false;
    while (this.#source.read() !== null) this.#bytes = this.#bytes.subarray(-KEPT);
    const tail = this.#bytes.subarray(-KEPT);
    const line = tail.indexOf('\r\n');
    this.#bytes = tail.subarray(line >= 0 ? line : Math.max(0, tail.findIndex(startsCharacter)));
    this.#source.resume();
    return true;
  }

  /** Nobody wants the rest. */
  discard(): void {
    this.#bytes = Buffer.alloc(0);
    this.#end();
    this.#source.resume();
  }

  #end(): void {
    this.#ended = true;
    this.#onNews();
  }
}

function startsCharacter(byte: number): boolean {
  return (byte & 0xc0) !== 0x80;
}
