import { diffArrays } from 'diff';
import type { Span } from '../../ui/highlight/spans.ts';

const TOKENS = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]|[\p{L}\p{M}\p{N}_]+|\s+|./gsu;
const MAX_EDITS = 100;
const MAX_TOTAL_LENGTH = 70_000;
/** If two texts have less than this share in common, no words are marked, since nearly all of them would be. */
const MIN_SHARED_FRACTION = 0.25;

export interface ChangedWords {
  before: Span[];
  after: Span[];
}

const NONE: ChangedWords = { before: [], after: [] };

/** Finds the words that differ between two versions of a line or paragraph. */
export function diffWords(before: string, after: string): ChangedWords {
  if (before.length + after.length > MAX_TOTAL_LENGTH) return NONE;
  const parts = diffArrays(before.match(TOKENS) ?? [], after.match(TOKENS) ?? [], { maxEditLength: MAX_EDITS });
  if (!parts) return NONE;
  const words: ChangedWords = { before: [], after: [] };
  const at = { before: 0, after: 0 };
  let shared = 0;
  for (const { value, added, removed } of parts) {
    const text = value.join('');
    for (const side of ['before', 'after'] as const) {
      if (side === 'before' ? added : removed) continue;
      const [start, last] = [at[side], words[side].at(-1)];
      at[side] += text.length;
      if (!added && !removed) continue;
      // Adjacent changed words read better as one mark.
      if (last && (side === 'before' ? before : after).slice(last.end, start) === ' ') last.end = at[side];
      else words[side].push({ start, end: at[side], look: 'word' });
    }
    if (!added && !removed) shared += text.trim().length;
  }
  return shared >= MIN_SHARED_FRACTION * Math.min(before.trim().length, after.trim().length) ? words : NONE;
}
