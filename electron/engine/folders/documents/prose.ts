import type { Paragraph, Prose } from '../../../protocol/review.ts';
import { align } from './align.ts';
import type { Part } from './reading.ts';
import { type Room, shortened } from './room.ts';

const CONTEXT = 160;
/** In scripts without spaces, each character counts as a word. */
const WORDS = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]|[\p{L}\p{N}]+/gu;

function compare(title: string, before: Part['paragraphs'], after: Part['paragraphs'], room: Room): Prose {
  const textsOf = (paragraphs: Part['paragraphs']): string[] => paragraphs.map(([, text]) => text);
  const all = align(textsOf(before), textsOf(after), (text) => text.match(WORDS) ?? []).map((step): Paragraph => {
    const [old, fresh] = [before[step.before ?? -1], after[step.after ?? -1]];
    const equal = step.moved ? 'moved' : 'same';
    const fate = !old ? 'added' : !fresh ? 'removed' : old[1] === fresh[1] ? equal : 'changed';
    return {
      fate,
      place: (fresh ?? old)?.[0] ?? '',
      before: fate === equal ? '' : (old?.[1] ?? ''),
      after: fresh?.[1] ?? '',
    };
  });
  const section: Prose = { type: 'prose', title, rows: [], more: 0 };
  const differs = (at: number): boolean => (all[at]?.fate ?? 'same') !== 'same';
  for (const [at, row] of all.entries()) {
    if (room.isFull) section.more += Number(differs(at));
    else if (differs(at - 1) || differs(at) || differs(at + 1)) {
      const shown = differs(at) ? row : { ...row, after: shortened(row.after, CONTEXT) };
      room.takeRow([shown.place, shown.before, shown.after]);
      section.rows.push(shown);
    }
  }
  return section;
}

/** Compares the paragraphs of each part of a document, and returns the parts that differ. */
export function compareParts(before: readonly Part[], after: readonly Part[], room: Room): Prose[] {
  const paragraphsOf = (parts: readonly Part[], title: string): Part['paragraphs'] =>
    parts.find(({ name }) => name === title)?.paragraphs ?? [];
  return [...new Set([...after, ...before].map(({ name }) => name))]
    .map((title) => compare(title, paragraphsOf(before, title), paragraphsOf(after, title), room))
    .filter(({ rows, more }) => rows.length + more > 0);
}
