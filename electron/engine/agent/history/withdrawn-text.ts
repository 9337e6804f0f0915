import { splitParagraphs } from '../prompt/instruction-changes.ts';

/** A paragraph that quotes a file or a text of the user's has a line that says which, and then the text in a tag. */
const QUOTATION = /^(.*)\n<[\w-]+>\n/;
const LISTED_SKILL = /^- .* \(("[^\n]*\/SKILL\.md")\)$/gm;

/** Returns the lines that a system prompt has from each of the user's files and texts. */
function listQuotedLines(instructions: string): Map<string, string[]> {
  const sources = new Map<string, string[]>();
  for (const paragraph of splitParagraphs(instructions)) {
    const heading = QUOTATION.exec(paragraph)?.[1];
    if (heading) sources.set(heading, paragraph.split('\n').filter(Boolean));
    else for (const [line, path = ''] of paragraph.matchAll(LISTED_SKILL)) sources.set(path, [line]);
  }
  return sources;
}

/**
 * Whether the user has taken back text that the earlier system prompt quotes: a whole file or text is gone, or has only
 * lost lines. Such text must no longer be sent, so a note that calls it withdrawn is not enough.
 */
export function hasWithdrawnText(earlier: string, current: string): boolean {
  const remaining = listQuotedLines(current);
  return [...listQuotedLines(earlier)].some(([source, before]) => {
    const [had, has] = [new Set(before), new Set(remaining.get(source))];
    return has.size < had.size && has.isSubsetOf(had);
  });
}
