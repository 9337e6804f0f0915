import type { DiffLine } from './hunks.ts';

/** Unchanged lines that were asked for: above each hunk by its number, and below the last. */
export interface Revealed {
  above: Readonly<Record<number, readonly string[]>>;
  below: readonly string[];
}

export interface Line extends DiffLine {
  /** The line that took its place, or whose place it took. */
  partner?: Line;
  /** For a header: the unchanged lines above it that are not shown, by their numbers in the new version. */
  gap?: { from: number; count: number };
}

/** A row of the split view. A header, a remark and an unchanged line are on both sides. */
export type Pair = [before: Line | undefined, after: Line | undefined];

/** The lines with what was revealed among them, and each removed one paired with the added one in its place. */
export function arrange(parsed: readonly DiffLine[], { above, below }: Revealed): Line[] {
  const lines: Line[] = [];
  const next = { before: 1, after: 1 };
  let removed: Line[] = [];
  let paired = 0;

  function add(source: Omit<Line, 'index'>): void {
    const line: Line = { ...source, index: lines.length };
    lines.push(line);
    if (line.before !== null) next.before = line.before + 1;
    if (line.after !== null) next.after = line.after + 1;
    if (line.kind === 'removed') removed.push(line);
    else if (line.kind === 'added') {
      line.partner = removed[paired++];
      if (line.partner) line.partner.partner = line;
    } else if (line.kind !== 'remark') [removed, paired] = [[], 0];
  }

  function reveal(texts: readonly string[], skipped: number): void {
    const [before, after] = [next.before + skipped, next.after + skipped];
    for (const [at, text] of texts.entries()) add({ kind: 'same', text, before: before + at, after: after + at });
  }

  for (const line of parsed) {
    if (line.hunk === undefined) add(line);
    else {
      const texts = above[line.hunk] ?? [];
      const count = Math.max(0, (parsed[line.index + 1]?.after ?? 0) - next.after - texts.length);
      add({ ...line, gap: { from: next.after, count } });
      reveal(texts, count);
    }
  }
  reveal(below, 0);
  return lines;
}

export function pairsOf(lines: readonly Line[]): Pair[] {
  const pairs: Pair[] = [];
  for (const line of lines) {
    const previous = lines[line.index - 1];
    if (line.kind === 'removed') pairs.push([line, line.partner]);
    else if (line.kind === 'added') {
      if (!line.partner) pairs.push([undefined, line]);
    } else if (line.kind === 'remark' && previous?.kind === 'removed') pairs.push([line, undefined]);
    else if (line.kind === 'remark' && previous?.kind === 'added') pairs.push([undefined, line]);
    else pairs.push([line, line]);
  }
  return pairs;
}

/** Whether every whole line ends in a carriage return, on both sides. Then showing each would only be noise. */
export function hasWindowsEndings(lines: readonly DiffLine[]): boolean {
  const isWhole = ({ kind, index }: DiffLine): boolean =>
    kind !== 'hunk' && kind !== 'remark' && lines[index + 1]?.kind !== 'remark';
  return lines.some(isWhole) && lines.every((line) => !isWhole(line) || line.text.endsWith('\r'));
}
