import { StringDecoder } from 'node:string_decoder';
import { LIMITS } from '../../../protocol/limits.ts';

const HEAD_LENGTH = LIMITS.toolResult / 3;
const TAIL_LENGTH = LIMITS.toolResult - HEAD_LENGTH;

/** Keeps the start and the end of any amount of output, in bounded memory and without splitting a character. */
export class OutputCapture {
  readonly #decoder = new StringDecoder('utf8');
  #head = '';
  #tail = '';
  #dropped = 0;
  /** A sentence on where the full output is, which is shown in place of the omitted part. */
  locationNote = '';

  add(data: Buffer): void {
    this.#tail += this.#decoder.write(data);
    if (this.#head.length < HEAD_LENGTH) {
      const end = toCharBoundary(this.#tail, HEAD_LENGTH - this.#head.length);
      this.#head += this.#tail.slice(0, end);
      this.#tail = this.#tail.slice(end);
    }
    if (this.#tail.length > TAIL_LENGTH) {
      const start = toCharBoundary(this.#tail, this.#tail.length - TAIL_LENGTH);
      this.#dropped += start;
      this.#tail = this.#tail.slice(start);
    }
  }

  get text(): string {
    const where = this.locationNote && `. ${this.locationNote}`;
    const gap = this.#dropped > 0 ? `\n[... ${this.#dropped} characters of output left out${where} ...]\n` : '';
    return (this.#head + gap + this.#tail).replaceAll('\0', '\ufffd');
  }
}

/** Returns `index`, or one more if `index` lies inside a surrogate pair. */
export function toCharBoundary(text: string, index: number): number {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff ? index + 1 : index;
}
