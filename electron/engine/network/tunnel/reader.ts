/** Reads a stream in pieces of the caller's choosing, however the sender split it. */
export class Reader {
  /** The bytes that have arrived and have not been taken yet. */
  held: Buffer = Buffer.alloc(0);
  readonly #chunks: AsyncIterator<Buffer>;

  constructor(source: AsyncIterable<Buffer>) {
    this.#chunks = source[Symbol.asyncIterator]();
  }

  /** Waits until this many bytes are buffered. Returns false if the stream ends first. */
  async has(length: number): Promise<boolean> {
    while (this.held.length < length) {
      const { done, value } = await this.#chunks.next();
      if (done) return false;
      this.held = this.held.length === 0 ? value : Buffer.concat([this.held, value]);
    }
    return true;
  }

  take(length: number = this.held.length): Buffer {
    const taken = this.held.subarray(0, length);
    this.held = this.held.subarray(length);
    return taken;
  }

  /** Takes a line with its line feed. Returns null if the stream ends first or the line is longer than `maxLength`. */
  async line(most: number): Promise<Buffer | null> {
    for (let searched = 0; searched < most && (await this.has(searched + 1)); searched = this.held.length) {
      const end = this.held.indexOf(10, searched);
      if (end >= 0) return end < most ? this.take(end + 1) : null;
    }
    return null;
  }

  /** Yields the next bytes as they arrive, up to `length` in all. */
  async *pass(length: number = Infinity): AsyncGenerator<Buffer> {
    for (let left = length; left > 0 && (await this.has(1)); ) {
      const piece = this.take(Math.min(left, this.held.length));
      left -= piece.length;
      yield piece;
    }
  }
}
