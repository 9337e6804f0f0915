// The separator is a box-drawing character and not a tab or a bar, since real tables begin their lines with a number and
// one of those. So a line that begins like this was almost certainly copied from a tool's result.
const LINE_NUMBER = /^ *\d+│/gm;
const LEADING_NUMBERS = /^ *(?:\d+│){1,100}/gm;

export const LINE_NUMBER_ADVICE =
  'The numbers that read_file puts before lines, such as "12│", are not part of the file. Leave them out, or use bash if you do mean them.';

export function numberLine(number: number, line: string): string {
  return `${number}│${line}`;
}

/** Returns the most numbers that any line begins with. A table may have some of its own, and `read_file` adds one. */
export function countLeadingNumbers(text: string): number {
  const leads: string[] = (text.includes('│') && text.match(LEADING_NUMBERS)) || [];
  return leads.reduce((most, lead) => Math.max(most, lead.split('│').length - 1), 0);
}

export function removeLineNumbers(text: string): string {
  return text.replace(LINE_NUMBER, '');
}

/** Returns the number of the line that an offset is on, from 1. */
export function findLineNumber(text: string, offset: number): number {
  let number = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) number++;
  return number;
}
