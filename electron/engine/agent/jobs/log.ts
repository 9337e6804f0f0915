import { StringDecoder } from 'node:string_decoder';
import { RUNNING_LIMITS } from '../../../protocol/running.ts';
import { boundary } from '../tools/capture.ts';

const KEPT = RUNNING_LIMITS.jobOutput;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it takes out
const ESCAPES = /\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0B])/g;

export interface Excerpt {
  /** The output is plain text, without colours or cursor movements. */
  output: string;
  /** How many characters before `output` were left out. */
  missed: number;
  next: number;
}

/** Keeps the end of a job's output. Offsets count characters from the very start of the output. */
export class JobLog {
  readonly #decoder = new StringDecoder('utf8');
  #tail: string;
  #length: number;

  constructor(tail = '', length = 0) {
    this.#tail = tail;
    this.#length = length;
  }

  get length(): number {
    return this.#length;
  }

  get tail(): string {
    return this.#last(KEPT);
  }

  add(data: Buffer): void {
    this.#append(this.#decoder.write(data).replaceAll('\0', '\ufffd'));
  }

  /** Adds a line from Guesthouse itself. */
  note(line: string): void {
    this.#append(`${this.#tail === '' || this.#tail.endsWith('\n') ? '' : '\n'}${line}\n`);
  }

  /** Returns the output after the offset `from`, or its last `most` characters. */
  since(from: number, most: number = KEPT): Excerpt {
    const wanted = Math.max(0, this.#length - from);
    const text = this.#last(Math.min(wanted, most));
    const output = text.replace(ESCAPES, '').replace(/\r+\n?/g, '\n');
    return { output, missed: wanted - text.length, next: this.#length };
  }

  #append(text: string): void {
    this.#tail += text;
    this.#length += text.length;
    if (this.#tail.length > 2 * KEPT) this.#tail = this.tail;
  }

  #last(count: number): string {
    return this.#tail.slice(boundary(this.#tail, Math.max(0, this.#tail.length - count)));
  }
}
