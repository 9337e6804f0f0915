const MAX_QUERY_LENGTH = 200;
const EXCERPT_BEFORE = 10;
const EXCERPT_AFTER = 100;

/**
 * The accents of Latin, Greek and Cyrillic, and the optional vowel marks of Hebrew and Arabic. The marks of other
 * scripts, such as Japanese and Devanagari, are part of the spelling.
 */
const ACCENTS = /[\u0300-\u036f]|[\u05b0-\u05bd]|[\u064b-\u0652]/g;
/** Unicode does not reduce these characters to the plain ones that people type for them. */
const PLAIN_FORMS: Record<string, string> = {
  ß: 'ss',
  æ: 'ae',
  œ: 'oe',
  ø: 'o',
  ł: 'l',
  đ: 'd',
  ı: 'i',
  ς: 'σ',
  '’': "'",
};
const HAS_PLAIN_FORM = new RegExp(`[${Object.keys(PLAIN_FORMS).join('')}]`, 'g');

/** Removes the differences of case and accents, so that "NAÏVE" and "naive" are the same. */
export function foldText(text: string): string {
  return text
    .normalize('NFKD')
    .toLowerCase()
    .replace(ACCENTS, '')
    .replace(HAS_PLAIN_FORM, (character) => PLAIN_FORMS[character] ?? character);
}

/** Splits a query into folded words. Words in double quotes stay together as a phrase. */
export function parseSearchWords(query: string): string[] {
  const parts = foldText(query.slice(0, MAX_QUERY_LENGTH).toWellFormed()).matchAll(/"([^"]+)"|\S+/g);
  return [...new Set([...parts].map(([whole, phrase]) => phrase?.trim() || whole))];
}

/** Returns one line of a text, around the first place where it has the folded word. */
export function createExcerpt(text: string, word: string): string {
  const wanted = foldText(text).indexOf(word);
  // Folding changes lengths, so the place in the original is found by folding ever smaller pieces of what comes before.
  let [at, foldedAt] = [0, 0];
  for (const step of [4096, 64, 1]) {
    while (at < text.length) {
      const { length } = foldText(text.slice(at, at + step));
      if (foldedAt + length > wanted) break;
      at += step;
      foldedAt += length;
    }
  }
  const start = Math.max(0, at - EXCERPT_BEFORE);
  const excerpt = text.slice(start, at + EXCERPT_AFTER).replace(/\s+/g, ' ');
  // A slice of a string keeps all of that string in memory, and a copy does not.
  return Buffer.from((start > 0 ? '…' : '') + excerpt).toString();
}
