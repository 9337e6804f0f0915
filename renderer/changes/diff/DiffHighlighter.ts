import { highlight } from '../../ui/highlight/highlight.ts';
import { type Span, spansByLine } from '../../ui/highlight/spans.ts';
import type { DisplayLine } from './displayLines.ts';

const CHUNK_LINES = 400;
const MAX_LINE_LENGTH = 1000;

interface Chunk {
  abort: AbortController;
  watchers: number;
  spans: Promise<Map<DisplayLine, Span[]>>;
}

/**
 * Highlights the lines of a diff lazily, in chunks that never cross a hunk header. The old and the new side of a chunk
 * are each highlighted as one text, when one of their lines is first shown.
 */
export class DiffHighlighter {
  readonly #lines: readonly DisplayLine[];
  readonly #language: string;
  readonly #chunks = new Map<string, Chunk>();

  constructor(lines: readonly DisplayLine[], language: string) {
    this.#lines = lines;
    this.#language = language;
  }

  /**
   * Calls `onSpans` with the line's colours, and returns a function that unsubscribes. Unwatched chunks are dropped.
   */
  watch(line: DisplayLine, onSpans: (spans: Span[]) => void): () => void {
    let start = line.index;
    while (start % CHUNK_LINES > 0 && this.#lines[start - 1]?.kind !== 'hunk') start--;
    const side = line.kind === 'removed' ? 'before' : 'after';
    const key = `${start} ${side}`;
    const chunk = this.#chunks.get(key) ?? this.#highlightChunk(start, side);
    let wanted = true;
    this.#chunks.set(key, chunk);
    chunk.watchers++;
    void chunk.spans.then((all) => wanted && onSpans(all.get(line) ?? []));
    return () => {
      wanted = false;
      if (--chunk.watchers > 0) return;
      chunk.abort.abort();
      this.#chunks.delete(key);
    };
  }

  #highlightChunk(start: number, side: 'before' | 'after'): Chunk {
    const rest = this.#lines.slice(start, start - (start % CHUNK_LINES) + CHUNK_LINES);
    const end = rest.findIndex(({ kind }) => kind === 'hunk');
    const lines = rest.slice(0, end < 0 ? undefined : end).filter((line) => line[side] !== null);
    const code = lines.map(({ text }) => (text.length > MAX_LINE_LENGTH ? '' : text)).join('\n');
    const abort = new AbortController();
    const spans = highlight(code, this.#language, abort.signal).then(
      (found) => new Map(spansByLine(code, found).map((own, at) => [lines[at] as DisplayLine, own])),
    );
    return { abort, watchers: 0, spans };
  }
}
