import type { ScriptOutcome } from '../sandbox.ts';

const LONGEST_TRAILER = 4096;

/** Splits a script's output from the line that the guest's `run` ends it with: a mark, the status, what still runs. */
export class TrailerReader {
  readonly #mark: Buffer;
  readonly #onOutput: (data: Buffer) => void;
  #held: Buffer = Buffer.alloc(0);
  /** What came after the trailer. */
  rest: Buffer = Buffer.alloc(0);

  constructor(mark: string, onOutput: (data: Buffer) => void) {
    this.#mark = Buffer.from(`\x01${mark}`);
    this.#onOutput = onOutput;
  }

  /** Returns the outcome once the trailer is whole. */
  push(chunk: Buffer): ScriptOutcome | null {
    const data = this.#held.length > 0 ? Buffer.concat([this.#held, chunk]) : chunk;
    const start = data.indexOf(this.#mark);
    const split = start >= 0 ? start : this.#partialMarkAt(data);
    if (split > 0) this.#onOutput(data.subarray(0, split));
    this.#held = data.subarray(split, split + LONGEST_TRAILER);
    const end = start >= 0 ? this.#held.indexOf('\n') : -1;
    if (end < 0) return null;
    this.rest = data.subarray(split + end + 1);
    const [status = '', ...stillRunning] = this.#held.toString('utf8', this.#mark.length, end).split('\t');
    return { status: Number.parseInt(status, 10) || 0, stillRunning };
  }

  #partialMarkAt(data: Buffer): number {
    const start = data.lastIndexOf(1);
    const rest = data.subarray(start);
    return start >= 0 && rest.equals(this.#mark.subarray(0, rest.length)) ? start : data.length;
  }
}
