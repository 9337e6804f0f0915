import { StringDecoder } from 'node:string_decoder';
import { PROCESS_LIMITS } from '../../../../protocol/jobs-and-terminals.ts';
import { toCharBoundary } from '../capture.ts';

const MAX_KEPT_LENGTH = PROCESS_LIMITS.jobOutput;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it takes out
const ESCAPES = /\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0B])/g;

export interface LogExcerpt {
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
    return this.#last(MAX_KEPT_LENGTH);
  }

  add(data: Buffer): void {
    this.#append(this.#decoder.write(data).replaceAll('\0', '\ufffd'));
  }

  /** Adds a line from Guesthouse itself. */
  addNote(line: string): void {
    this.#append(`${this.#tail === '' || this.#tail.endsWith('\n') ? '' : '\n'}${line}\n`);
  }

  /** Returns the output after the offset `from`, or its last `most` characters. */
  since(from: number, most: number = MAX_KEPT_LENGTH): LogExcerpt {
    const wanted = Math.max(0, this.#length - from);
    const text = this.#last(Math.min(wanted, most));
    const output = text.replace(ESCAPES, '').replace(/\r+\n?/g, '\n');
    return { output, missed: wanted - text.length, next: this.#length };
  }

  #append(text: string): void {
    this.#tail += text;
    this.#length += text.length;
    if (this.#tail.length > 2 * MAX_KEPT_LENGTH) this.#tail = this.tail;
  }

  #last(count: number): string {
    return this.#tail.slice(toCharBoundary(this.#tail, Math.max(0, this.#tail.length - count)));
  }
}
