/**
 * A system prompt quotes the user's files and texts one after another, each in a tag below a line that names it. This
 * matches from the first to the last, since a quoted text may itself hold anything, even a closing tag.
 */
const QUOTATIONS = /^.*\n<[\w-]+>\n[\s\S]*\n<\/[\w-]+>$/m;
const LISTED_SKILL = /^- .* \("[^\n]*\/SKILL\.md"\)$/gm;

function listQuotedLines(instructions: string): Set<string> {
  const quoted = QUOTATIONS.exec(instructions)?.[0].split('\n') ?? [];
  return new Set([...quoted, ...(instructions.match(LISTED_SKILL) ?? [])].filter(Boolean));
}

/**
 * Whether the user has deleted or reworded any line that the earlier system prompt quotes. Such text must no longer be
 * sent, so a note that calls it withdrawn is not enough.
 */
export function hasWithdrawnText(earlier: string, current: string): boolean {
  return !listQuotedLines(earlier).isSubsetOf(listQuotedLines(current));
}
