import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';

/** `$ARGUMENTS`, `$ARGUMENTS[N]` or `$N`, perhaps after a backslash. A sum of money such as $5.00 or $20 is none. */
const PLACEHOLDER = /(\\?)\$(?:ARGUMENTS(?:\[(\d+)\]|\b)|(\d)(?![.,]?\d))/g;

/** Splits at spaces. Quotes at the start of a word hold it together, so an apostrophe within a word is only a letter. */
function splitWords(text: string): string[] {
  return [...text.matchAll(/"([^"]*)"(?!\S)|'([^']*)'(?!\S)|\S+/g)].map(([word, a, b]) => a ?? b ?? word);
}

/**
 * Puts the text that was typed after a command into its template. `$1` is the first word, unless the template uses `$0`.
 * `$ARGUMENTS[N]` always counts from 0. With `numbered` false, `$N` is left alone. If the template has no place for some
 * of the text, all of it is added at the end.
 */
export function fillTemplate(template: string, argumentText: string, { numbered = true } = {}): string {
  const words = splitWords(argumentText);
  const first = [...template.matchAll(PLACEHOLDER)].some(([found]) => found === '$0') ? 0 : 1;
  const unused = new Set(words.keys());
  let length = template.length;
  const filled = template.replace(PLACEHOLDER, (found, backslash: string, index?: string, digit?: string) => {
    if (digit !== undefined && !numbered) return found;
    if (backslash) return found.slice(1);
    const at = digit !== undefined ? Number(digit) - first : index !== undefined ? Number(index) : null;
    if (at === null) unused.clear();
    else unused.delete(at);
    // With no word to take its place, `$5` may well be a price or a part of a script.
    const value = at === null ? argumentText : (words[at] ?? (digit === undefined ? '' : found));
    length += value.length;
    if (length > 2 * LIMITS.prompt) throw new Failure('usage', 'With these arguments, the command would be too long.');
    return value;
  });
  return unused.size > 0 ? `${filled}\n\n${argumentText}` : filled;
}

/** Returns the start of a template's first line, for a command that has no description. */
export function describeTemplate(template: string): string {
  const [line = ''] = template.trim().split('\n', 1);
  return line
    .replace(/^#+\s*/, '')
    .trim()
    .slice(0, 120)
    .toWellFormed();
}
