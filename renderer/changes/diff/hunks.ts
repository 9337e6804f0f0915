export interface DiffLine {
  /** The line's position in the diff, from 0. */
  index: number;
  kind: 'hunk' | 'added' | 'removed' | 'same' | 'remark';
  text: string;
  before: number | null;
  after: number | null;
  /** On a hunk header, the number of that hunk, from 0. */
  hunk?: number;
}

const HUNK_HEADER = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/;

/** Parses unified hunks into numbered lines. A line that is not understood is kept as a remark, never dropped. */
export function parseHunks(hunks: string): DiffLine[] {
  if (hunks === '') return [];
  let before = 0;
  let after = 0;
  let hunk = 0;
  return hunks
    .replace(/\n$/, '')
    .split('\n')
    .map((line, index): DiffLine => {
      const header = HUNK_HEADER.exec(line);
      if (header) {
        before = Number(header[1]);
        after = Number(header[2]);
        return { index, kind: 'hunk', text: line, before: null, after: null, hunk: hunk++ };
      }
      const text = line.slice(1);
      if (line[0] === '+') return { index, kind: 'added', text, before: null, after: after++ };
      if (line[0] === '-') return { index, kind: 'removed', text, before: before++, after: null };
      if (line[0] === ' ') return { index, kind: 'same', text, before: before++, after: after++ };
      return { index, kind: 'remark', text: line.replace(/^\\ /, ''), before: null, after: null };
    });
}

/** Counts hunks and changed lines. Each content line starts with its sign, so contents cannot pass for a header. */
export function countDiffLines(hunks: string): { hunks: number; added: number; removed: number } {
  const counts = { hunks: 0, added: 0, removed: 0 };
  for (let at = 0; at < hunks.length; at = hunks.indexOf('\n', at) + 1 || hunks.length) {
    if (hunks[at] === '@') counts.hunks++;
    else if (hunks[at] === '+') counts.added++;
    else if (hunks[at] === '-') counts.removed++;
  }
  return counts;
}
