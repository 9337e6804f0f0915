import type { ComparedParagraph, ProseSection } from '../../../protocol/document-diff.ts';
import { alignLists } from './align.ts';
import { type DiffBudget, truncateText } from './diff-budget.ts';
import type { Part } from './extraction-schema.ts';

const CONTEXT_LENGTH = 160;
/** In scripts without spaces, each character counts as a word. */
const WORDS = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]|[\p{L}\p{N}]+/gu;

function compareParagraphs(
  title: string,
  before: Part['paragraphs'],
  after: Part['paragraphs'],
  budget: DiffBudget,
): ProseSection {
  const textsOf = (paragraphs: Part['paragraphs']): string[] => paragraphs.map(([, text]) => text);
  const all = alignLists(textsOf(before), textsOf(after), (text) => text.match(WORDS) ?? []).map(
    (step): ComparedParagraph => {
      const [old, fresh] = [before[step.before ?? -1], after[step.after ?? -1]];
      const equal = step.moved ? 'moved' : 'same';
      const fate = !old ? 'added' : !fresh ? 'removed' : old[1] === fresh[1] ? equal : 'changed';
      return {
        fate,
        place: (fresh ?? old)?.[0] ?? '',
        before: fate === equal ? '' : (old?.[1] ?? ''),
        after: fresh?.[1] ?? '',
      };
    },
  );
  const section: ProseSection = { type: 'prose', title, rows: [], more: 0 };
  const differs = (at: number): boolean => (all[at]?.fate ?? 'same') !== 'same';
  for (const [at, row] of all.entries()) {
    if (budget.isExhausted) section.more += Number(differs(at));
    else if (differs(at - 1) || differs(at) || differs(at + 1)) {
      const shown = differs(at) ? row : { ...row, after: truncateText(row.after, CONTEXT_LENGTH) };
      budget.spendRow([shown.place, shown.before, shown.after]);
      section.rows.push(shown);
    }
  }
  return section;
}

/** Compares the paragraphs of each part of a document, and returns the parts that differ. */
export function compareProse(before: readonly Part[], after: readonly Part[], budget: DiffBudget): ProseSection[] {
  const paragraphsOf = (parts: readonly Part[], title: string): Part['paragraphs'] =>
    parts.find(({ name }) => name === title)?.paragraphs ?? [];
  return [...new Set([...after, ...before].map(({ name }) => name))]
    .map((title) => compareParagraphs(title, paragraphsOf(before, title), paragraphsOf(after, title), budget))
    .filter(({ rows, more }) => rows.length + more > 0);
}
