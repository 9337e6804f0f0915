/**
 * A reader would miss or misread these characters: controls other than tab and newline, direction marks and other
 * formatting, whatever fonts draw as nothing, and every space but the plain one.
 */
const HIDDEN_CHARACTERS = /(?![\t\n ])[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

export interface TextSegment {
  /** A hidden character is replaced by a placeholder such as `⟨U+202E⟩`. */
  text: string;
  hidden: boolean;
}

function toPlaceholder(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  return `⟨U+${code.toString(16).toUpperCase().padStart(4, '0')}⟩`;
}

/**
 * Splits text at its hidden characters. All clients show untrusted text by these rules, so they agree on what an action
 * says.
 */
export function splitAtHidden(text: string): TextSegment[] {
  const result: TextSegment[] = [];
  let start = 0;
  for (const match of text.matchAll(HIDDEN_CHARACTERS)) {
    if (match.index > start) result.push({ text: text.slice(start, match.index), hidden: false });
    result.push({ text: toPlaceholder(match[0]), hidden: true });
    start = match.index + match[0].length;
  }
  if (start < text.length) result.push({ text: text.slice(start), hidden: false });
  return result;
}

export function escapeHidden(text: string): string {
  return text.replace(HIDDEN_CHARACTERS, toPlaceholder);
}

/** Also escapes tabs and newlines, for a name or anything else that must stay on one line. */
export function escapeLine(text: string): string {
  return escapeHidden(text).replace(/[\t\n]/g, toPlaceholder);
}

/**
 * These characters can hide or reorder words. Joiners, variation selectors and wide spaces are ordinary writing, and
 * are left out.
 */
const DECEPTIVE_CHARACTERS = /(?![\t\n])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

/**
 * Escapes only the deceptive characters. Use it for prose that the user reads, and not for text that they decide on.
 */
export function escapeProse(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(DECEPTIVE_CHARACTERS, toPlaceholder);
}
