import { quoteExactly } from '../../base/quote.ts';
import { findLineNumber, numberLine } from './line-numbers.ts';

// These bound the work to a few passes over the file and a few small tables, whatever the two texts hold.
const COMPARED_LENGTH = 800;
const MAX_FRAGMENTS = 24;
const MAX_HITS_PER_FRAGMENT = 200;
const MAX_CANDIDATES = 12;

/** A text that needs more than this share of its characters changed is not near. */
const MAX_DIFFERING_SHARE = 0.5;
const MAX_SHOWN_LINES = 20;
const MAX_SHOWN_COLUMNS = 300;
const EXCERPT_LENGTH = 40;

/** Returns the offsets at which `wanted` may begin, judged by where its fragments occur. Rare fragments count most. */
function findCandidates(text: string, wanted: string): number[] {
  // A short text gets short fragments, so that one wrong letter does not spoil them all.
  const fragments = [...wanted.matchAll(wanted.length < 40 ? /\S{1,4}/g : /\S{1,12}/g)]
    .sort((a, b) => b[0].length - a[0].length)
    .slice(0, MAX_FRAGMENTS);
  const bucketSize = Math.ceil(wanted.length / 2);
  const votes = new Map<number, number>();
  for (const { 0: fragment, index } of fragments) {
    const buckets: number[] = [];
    let at = text.indexOf(fragment);
    for (; at >= 0 && buckets.length < MAX_HITS_PER_FRAGMENT; at = text.indexOf(fragment, at + bucketSize))
      buckets.push(Math.round((at - index) / bucketSize));
    for (const bucket of buckets) votes.set(bucket, (votes.get(bucket) ?? 0) + fragment.length / buckets.length);
  }
  const best = [...votes].sort((a, b) => b[1] - a[1]).slice(0, MAX_CANDIDATES);
  return best.map(([bucket]) => bucket * bucketSize);
}

/** Finds the part of `region` with the least edit distance from `wanted`, and returns where it starts. */
function align(region: string, wanted: string): { start: number; distance: number } {
  // After each round, distances[at] is the cost of matching the rest of `wanted` with a part that starts at `at`.
  let distances = new Int32Array(region.length + 1);
  for (let index = wanted.length - 1; index >= 0; index--) {
    const next = new Int32Array(region.length + 1).fill(wanted.length - index);
    for (let at = region.length - 1; at >= 0; at--) {
      const replaced = (distances[at + 1] as number) + Number(region[at] !== wanted[index]);
      next[at] = Math.min(replaced, (distances[at] as number) + 1, (next[at + 1] as number) + 1);
    }
    distances = next;
  }
  const distance = Math.min(...distances);
  return { start: distances.lastIndexOf(distance), distance };
}

function findNearestStart(text: string, whole: string): number | null {
  const wanted = whole.trimStart().slice(0, COMPARED_LENGTH);
  const [best] = findCandidates(text, wanted)
    .map((candidate) => {
      const from = Math.max(0, candidate - wanted.length);
      const { start, distance } = align(text.slice(from, from + 3 * wanted.length), wanted);
      return { start: from + start, distance };
    })
    .sort((a, b) => a.distance - b.distance);
  if (!best || best.distance > wanted.length * MAX_DIFFERING_SHARE) return null;
  // Leading white space is compared with all that the file has there, over as many lines.
  let { start } = best;
  const lead = whole.slice(0, whole.length - whole.trimStart().length);
  for (let breaks = lead.split('\n').length - 1; lead && /\s/.test(text[start - 1] ?? ''); start--)
    if (text[start - 1] === '\n' && breaks-- === 0) break;
  return start;
}

/**
 * Returns the lines around `difference`, of the `count` lines that begin with the one at `start`. `differing` is the
 * number of the line that `difference` is on.
 */
function formatLines(text: string, start: number, count: number, difference: number, differing: number): string {
  const first = differing - findLineNumber(text.slice(start, difference), difference - start) + 1;
  const from = Math.max(first, differing - MAX_SHOWN_LINES / 2);
  const shown: string[] = [];
  let at = start === 0 ? 0 : text.lastIndexOf('\n', start - 1) + 1;
  for (let number = first; number < first + count && shown.length < MAX_SHOWN_LINES && at < text.length; number++) {
    const next = text.indexOf('\n', at);
    const end = next < 0 ? text.length : next;
    const left = number === differing && end - at > MAX_SHOWN_COLUMNS ? Math.max(at, difference - 100) : at;
    const right = Math.min(end, left + MAX_SHOWN_COLUMNS);
    const line = `${left > at ? '[...]' : ''}${text.slice(left, right)}${right < end ? '[...]' : ''}`;
    if (number >= from) shown.push(numberLine(number, line));
    at = end + 1;
  }
  return shown.join('\n');
}

function describeCharacter(text: string, at: number): string {
  const code = text.codePointAt(at);
  return code === undefined ? 'its end' : `U+${code.toString(16).toUpperCase().padStart(4, '0')}`;
}

/** Shows the part of `text` that is most like `wanted`, and where they first differ. Both have LF line endings. */
export function describeNearestMatch(text: string, wanted: string): string | null {
  const start = findNearestStart(text, wanted);
  if (start === null) return null;
  let same = 0;
  while (same < wanted.length && text[start + same] === wanted[same]) same++;
  const from = Math.max(same - EXCERPT_LENGTH / 2, wanted.slice(0, same).lastIndexOf('\n') + 1);
  const [found, given] = [text.slice(start + from, start + same + EXCERPT_LENGTH), wanted.slice(from)].map((each) =>
    quoteExactly(each.slice(0, same - from + EXCERPT_LENGTH).replace(/\n.*/s, '\n')),
  );
  const withoutSpace = (each: string): string => each.replace(/\s+/g, '');
  const isSpacing = withoutSpace(text.slice(start, start + 2 * wanted.length)).startsWith(withoutSpace(wanted));
  const isAscii = /^\p{ASCII}*$/u.test(`${text[start + same]}${wanted[same]}`);
  const codes = isAscii ? '' : ` (${describeCharacter(text, start + same)}, not ${describeCharacter(wanted, same)})`;
  const count = findLineNumber(wanted, wanted.length - 1);
  const differing = findLineNumber(text, start + same);
  return [
    `The nearest text${isSpacing ? ', which differs only in white space,' : ''} is:`,
    formatLines(text, start, count, start + same, differing),
    `The first difference is in line ${differing}: the file has ${found} where old_text has ${given}${codes}.`,
  ]
    .join('\n')
    .toWellFormed();
}
