/** A range of a text, with its CSS class in `look`. The spans of one list are in order and never overlap. */
export interface Span {
  start: number;
  end: number;
  look: string;
}

/** Splits spans by the lines of `text`. The new offsets count from the start of each line. */
export function spansByLine(text: string, spans: readonly Span[]): Span[][] {
  let start = 0;
  let next = 0;
  return text.split('\n').map((line) => {
    const end = start + line.length;
    const own: Span[] = [];
    for (let span = spans[next]; span && span.start < end; span = spans[++next]) {
      const [from, to] = [Math.max(span.start, start) - start, Math.min(span.end, end) - start];
      if (to > from) own.push({ start: from, end: to, look: span.look });
      if (span.end > end) break;
    }
    start = end + 1;
    return own;
  });
}

/** Merges two lists of spans. A range in which they overlap gets both classes. */
export function mergeSpans(under: readonly Span[], over: readonly Span[]): readonly Span[] {
  if (under.length === 0 || over.length === 0) return under.length === 0 ? over : under;
  const edges = [...new Set([...under, ...over].flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
  const layers = [under, over].map((spans) => ({ spans, next: 0 }));
  return edges.slice(1).flatMap((end, index) => {
    const start = edges[index] as number;
    const looks = layers.flatMap((layer) => {
      while ((layer.spans[layer.next]?.end ?? Infinity) <= start) layer.next++;
      const span = layer.spans[layer.next];
      return span && span.start <= start ? [span.look] : [];
    });
    return looks.length > 0 ? [{ start, end, look: looks.join(' ') }] : [];
  });
}
