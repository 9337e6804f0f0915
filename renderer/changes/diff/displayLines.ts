import type { DiffLine } from './hunks.ts';

/** Extra unchanged lines that the user has asked to see: above each hunk, by hunk number, and below the last hunk. */
export interface RevealedLines {
  above: Readonly<Record<number, readonly string[]>>;
  below: readonly string[];
}

export interface DisplayLine extends DiffLine {
  /** For a removed line, the added line that replaces it, and the other way round. */
  partner?: DisplayLine;
  /** On a hunk header, the range of hidden unchanged lines above it, numbered as in the new version. */
  gap?: { from: number; count: number };
}

/** A row of the split view. A hunk header or an unchanged line is on both sides. */
export type SplitRow = [before: DisplayLine | undefined, after: DisplayLine | undefined];

/** Inserts the revealed lines into the diff, and pairs each removed line with the added line that replaces it. */
export function toDisplayLines(parsed: readonly DiffLine[], { above, below }: RevealedLines): DisplayLine[] {
  const lines: DisplayLine[] = [];
  const next = { before: 1, after: 1 };
  let removed: DisplayLine[] = [];
  let paired = 0;

  function add(source: Omit<DisplayLine, 'index'>): void {
    const line: DisplayLine = { ...source, index: lines.length };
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

export function toSplitRows(lines: readonly DisplayLine[]): SplitRow[] {
  const pairs: SplitRow[] = [];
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

/** Whether every complete line ends in a carriage return, on both sides. Showing each one would then only be noise. */
export function hasWindowsEndings(lines: readonly DiffLine[]): boolean {
  const isWhole = ({ kind, index }: DiffLine): boolean =>
    kind !== 'hunk' && kind !== 'remark' && lines[index + 1]?.kind !== 'remark';
  return lines.some(isWhole) && lines.every((line) => !isWhole(line) || line.text.endsWith('\r'));
}
