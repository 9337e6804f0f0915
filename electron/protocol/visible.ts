/**
 * Characters that a reader would miss or misread: controls other than tab and newline, direction marks and other
 * formatting, whatever fonts draw as nothing, and every space but the plain one.
 */
const HIDDEN = /(?![\t\n ])[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

export interface Segment {
  /** For a hidden character, its stand-in, such as `⟨U+202E⟩`. */
  text: string;
  hidden: boolean;
}

function standIn(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  return `⟨U+${code.toString(16).toUpperCase().padStart(4, '0')}⟩`;
}

/** Every client shows untrusted text through this, so that all agree on what an action says. */
export function segments(text: string): Segment[] {
  const result: Segment[] = [];
  let start = 0;
  for (const match of text.matchAll(HIDDEN)) {
    if (match.index > start) result.push({ text: text.slice(start, match.index), hidden: false });
    result.push({ text: standIn(match[0]), hidden: true });
    start = match.index + match[0].length;
  }
  if (start < text.length) result.push({ text: text.slice(start), hidden: false });
  return result;
}

export function visible(text: string): string {
  return text.replace(HIDDEN, standIn);
}

/** For a name or anything else that must stay on one line. */
export function visibleLine(text: string): string {
  return visible(text).replace(/[\t\n]/g, standIn);
}

/** What can hide or reorder words. Joiners, variation selectors and wide spaces are part of ordinary writing. */
const DECEPTIVE = /(?![\t\n])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

/** For sentences that are read, and not decided on. */
export function visibleProse(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(DECEPTIVE, standIn);
}
