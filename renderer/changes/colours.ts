import { highlight } from '../kit/highlight/highlight.ts';
import { type Span, spansByLine } from '../kit/highlight/spans.ts';
import type { Line } from './rows.ts';

const RUN = 400;
const LONGEST_LINE = 1000;

/**
 * Highlights the lines of a diff lazily, in chunks that never cross a hunk header. The old and the new side of a chunk
 * are each highlighted as one text, when one of their lines is first shown.
 */
export class Colours {
  readonly #lines: readonly Line[];
  readonly #language: string;
  readonly #runs = new Map<string, { abort: AbortController; users: number; spans: Promise<Map<Line, Span[]>> }>();

  constructor(lines: readonly Line[], language: string) {
    this.#lines = lines;
    this.#language = language;
  }

  /**
   * Calls `onSpans` with the line's colours, and returns a function that unsubscribes. Unwatched chunks are dropped.
   */
  watch(line: Line, onSpans: (spans: Span[]) => void): () => void {
    let start = line.index;
    while (start % RUN > 0 && this.#lines[start - 1]?.kind !== 'hunk') start--;
    const side = line.kind === 'removed' ? 'before' : 'after';
    const key = `${start} ${side}`;
    const run = this.#runs.get(key) ?? this.#begin(start, side);
    let wanted = true;
    this.#runs.set(key, run);
    run.users++;
    void run.spans.then((all) => wanted && onSpans(all.get(line) ?? []));
    return () => {
      wanted = false;
      if (--run.users > 0) return;
      run.abort.abort();
      this.#runs.delete(key);
    };
  }

  #begin(
    start: number,
    side: 'before' | 'after',
  ): { abort: AbortController; users: number; spans: Promise<Map<Line, Span[]>> } {
    const rest = this.#lines.slice(start, start - (start % RUN) + RUN);
    const end = rest.findIndex(({ kind }) => kind === 'hunk');
    const lines = rest.slice(0, end < 0 ? undefined : end).filter((line) => line[side] !== null);
    const code = lines.map(({ text }) => (text.length > LONGEST_LINE ? '' : text)).join('\n');
    const abort = new AbortController();
    const spans = highlight(code, this.#language, abort.signal).then(
      (found) => new Map(spansByLine(code, found).map((own, at) => [lines[at] as Line, own])),
    );
    return { abort, users: 0, spans };
  }
}
