import type { ScriptOutcome } from '../sandbox.ts';

const MAX_TRAILER_BYTES = 4096;

/**
 * Separates a script's output from the trailer, which is the line that the guest's `run` script prints last. The
 * trailer holds a random mark, the exit status, and the processes that are still running.
 */
export class TrailerReader {
  readonly #mark: Buffer;
  readonly #onOutput: (data: Buffer) => void;
  #held: Buffer = Buffer.alloc(0);
  /** The bytes that followed the trailer. */
  rest: Buffer = Buffer.alloc(0);

  constructor(mark: string, onOutput: (data: Buffer) => void) {
    this.#mark = Buffer.from(`\x01${mark}`);
    this.#onOutput = onOutput;
  }

  /** Returns the outcome once the whole trailer has arrived. */
  push(chunk: Buffer): ScriptOutcome | null {
    const data = this.#held.length > 0 ? Buffer.concat([this.#held, chunk]) : chunk;
    const start = data.indexOf(this.#mark);
    const split = start >= 0 ? start : this.#findPartialMark(data);
    if (split > 0) this.#onOutput(data.subarray(0, split));
    this.#held = data.subarray(split, split + MAX_TRAILER_BYTES);
    const end = start >= 0 ? this.#held.indexOf('\n') : -1;
    if (end < 0) return null;
    this.rest = data.subarray(split + end + 1);
    const [status = '', ...stillRunning] = this.#held.toString('utf8', this.#mark.length, end).split('\t');
    return { status: Number.parseInt(status, 10) || 0, stillRunning };
  }

  #findPartialMark(data: Buffer): number {
    const start = data.lastIndexOf(1);
    const rest = data.subarray(start);
    return start >= 0 && rest.equals(this.#mark.subarray(0, rest.length)) ? start : data.length;
  }
}
