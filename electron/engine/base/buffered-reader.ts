/** Reads a stream in pieces of the caller's choosing, however the sender split it. */
export class BufferedReader {
  /** The bytes that have arrived and have not been taken yet. */
  buffered: Buffer = Buffer.alloc(0);
  readonly #chunks: AsyncIterator<Buffer>;

  constructor(source: AsyncIterable<Buffer>) {
    this.#chunks = source[Symbol.asyncIterator]();
  }

  /** Waits until this many bytes are buffered. Returns false if the stream ends first. */
  async waitFor(length: number): Promise<boolean> {
    while (this.buffered.length < length) {
      const { done, value } = await this.#chunks.next();
      if (done) return false;
      this.buffered = this.buffered.length === 0 ? value : Buffer.concat([this.buffered, value]);
    }
    return true;
  }

  take(length: number = this.buffered.length): Buffer {
    const taken = this.buffered.subarray(0, length);
    this.buffered = this.buffered.subarray(length);
    return taken;
  }

  /** Takes a line with its line feed. Returns null if the stream ends first or the line is longer than `maxLength`. */
  async takeLine(maxLength: number): Promise<Buffer | null> {
    for (
      let searched = 0;
      searched < maxLength && (await this.waitFor(searched + 1));
      searched = this.buffered.length
    ) {
      const end = this.buffered.indexOf(10, searched);
      if (end >= 0) return end < maxLength ? this.take(end + 1) : null;
    }
    return null;
  }

  /** Yields the next bytes as they arrive, up to `length` in all. */
  async *stream(length: number = Infinity): AsyncGenerator<Buffer> {
    for (let left = length; left > 0 && (await this.waitFor(1)); ) {
      const piece = this.take(Math.min(left, this.buffered.length));
      left -= piece.length;
      yield piece;
    }
  }
}
