import { StringDecoder } from 'node:string_decoder';
import { LIMITS } from '../../../protocol/limits.ts';

const HEAD = LIMITS.toolResult / 3;
const TAIL = LIMITS.toolResult - HEAD;

/** Keeps the start and the end of any amount of output, in bounded memory and without splitting a character. */
export class Capture {
  readonly #decoder = new StringDecoder('utf8');
  #head = '';
  #tail = '';
  #dropped = 0;
  /** A sentence on where the full output is, which is shown in place of the omitted part. */
  whereabouts = '';

  add(data: Buffer): void {
    this.#tail += this.#decoder.write(data);
    if (this.#head.length < HEAD) {
      const end = boundary(this.#tail, HEAD - this.#head.length);
      this.#head += this.#tail.slice(0, end);
      this.#tail = this.#tail.slice(end);
    }
    if (this.#tail.length > TAIL) {
      const start = boundary(this.#tail, this.#tail.length - TAIL);
      this.#dropped += start;
      this.#tail = this.#tail.slice(start);
    }
  }

  get text(): string {
    const where = this.whereabouts && `. ${this.whereabouts}`;
    const gap = this.#dropped > 0 ? `\n[... ${this.#dropped} characters of output left out${where} ...]\n` : '';
    return (this.#head + gap + this.#tail).replaceAll('\0', '\ufffd');
  }
}

/** Returns `index`, or one more if `index` lies inside a surrogate pair. */
export function boundary(text: string, index: number): number {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff ? index + 1 : index;
}
