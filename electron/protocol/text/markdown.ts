const MAX_NESTING = 60;
const MAX_LENGTH = 300_000;
/** The parser's time grows with the square of the markup characters in a paragraph. This cost takes about 0.1 s. */
const MAX_PARSE_COST = 1_500_000;

/**
 * Returns true if parsing the text as Markdown could overflow the stack or take seconds. Callers then show it as plain
 * text.
 */
export function isTooComplexToParse(text: string): boolean {
  if (text.length > MAX_LENGTH) return true;
  let [cost, marks] = [0, 0];
  for (const line of text.split(/\r\n?|\n/)) {
    const prefix = /^(?:[ \t>]|[-+*] |\d{1,9}[.)] )*/.exec(line.slice(0, 1000))?.[0] ?? '';
    if (prefix.length > MAX_NESTING * 4 || (prefix.match(/[>*+.)-]/g)?.length ?? 0) > MAX_NESTING) return true;
    // The count restarts only at a line that certainly ends a paragraph.
    if (/^(?:[ \t]*$|[-+*] +\S|#{1,6} )/.test(line)) marks = 0;
    const lineMarks = line.match(/[*~[\]`<]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu)?.length ?? 0;
    cost += (marks + lineMarks) ** 2 - marks ** 2;
    marks += lineMarks;
  }
  return cost > MAX_PARSE_COST;
}
