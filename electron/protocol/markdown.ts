const DEEPEST = 60;
const LONGEST = 300_000;
/** The parser's time grows with the square of the markup characters in a paragraph. This cost takes about 0.1 s. */
const MOST_WORK = 1_500_000;

/**
 * Returns true if parsing the text as Markdown could overflow the stack or take seconds. Callers then show it as plain
 * text.
 */
export function isTangled(text: string): boolean {
  if (text.length > LONGEST) return true;
  let [work, marks] = [0, 0];
  for (const line of text.split(/\r\n?|\n/)) {
    const lead = /^(?:[ \t>]|[-+*] |\d{1,9}[.)] )*/.exec(line.slice(0, 1000))?.[0] ?? '';
    if (lead.length > DEEPEST * 4 || (lead.match(/[>*+.)-]/g)?.length ?? 0) > DEEPEST) return true;
    // The count restarts only at a line that certainly ends a paragraph.
    if (/^(?:[ \t]*$|[-+*] +\S|#{1,6} )/.test(line)) marks = 0;
    const more = line.match(/[*~[\]`<]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu)?.length ?? 0;
    work += (marks + more) ** 2 - marks ** 2;
    marks += more;
  }
  return work > MOST_WORK;
}
