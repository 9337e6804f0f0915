import { escapeLine } from '../../../protocol/text/hidden-characters.ts';

const MAX_QUOTED = 80;

/** Shortens, escapes and quotes untrusted text, so that it can stand inside a sentence. */
export function quoteUntrusted(text: string): string {
  const short = text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED).toWellFormed()}…` : text;
  return `"${escapeLine(short)}"`;
}

export function joinWithAnd(items: readonly string[]): string {
  return items.length < 2 ? items.join('') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;
}
