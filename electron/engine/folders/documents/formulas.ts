/** Where a row (from 1) or a column (from 0) of a sheet's old version is in its new one. */
export interface Shift {
  row(number: number): number;
  column(index: number): number;
}

const ADDRESS = String.raw`\$?[A-Z]{1,3}\$?\d{1,7}`;
/** A text in quotes, which is passed over, or a cell or range with its sheet. */
const REFERENCE = new RegExp(
  String.raw`"[^"]*"|(?<![\p{L}\p{N}_.$])(?:('(?:[^']|''){1,64}'|[\p{L}\p{N}_.]{1,64})!)?(${ADDRESS}(?::${ADDRESS})?)(?![\w(!])`,
  'gu',
);

export function letterOf(column: number): string {
  return (column >= 26 ? letterOf(Math.floor(column / 26) - 1) : '') + String.fromCharCode(65 + (column % 26));
}

function columnOf(letters: string): number {
  return [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0) - 1;
}

/** What stays the same of a formula, wherever it is moved to. */
export function withoutReferences(formula: string): string {
  return formula.replace(REFERENCE, (whole, _sheet, range) => (range ? '#' : whole));
}

/** The formula as a spreadsheet would adjust it. `shiftOf` gets no name for the formula's own sheet. */
export function adjusted(formula: string, shiftOf: (sheet: string | undefined) => Shift | undefined): string {
  return formula.replace(REFERENCE, (whole, sheet: string | undefined, range: string | undefined) => {
    const shift = range && shiftOf(sheet?.replace(/^'|'$/g, '').replaceAll("''", "'"));
    if (!shift) return whole;
    const moved = range.replace(/[A-Z]+|\d+/g, (part) =>
      part >= 'A' ? letterOf(shift.column(columnOf(part))) : String(shift.row(Number(part))),
    );
    return sheet ? `${sheet}!${moved}` : moved;
  });
}
