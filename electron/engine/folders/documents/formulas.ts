/** Maps a row number (from 1) or a column index (from 0) of a sheet's old version to its new version. */
export interface Shift {
  row(number: number): number;
  column(index: number): number;
}

const ADDRESS = String.raw`\$?[A-Z]{1,3}\$?\d{1,7}`;
/** Matches a quoted string, which is skipped, or a cell or range with its sheet. */
const REFERENCE = new RegExp(
  String.raw`"[^"]*"|(?<![\p{L}\p{N}_.$])(?:('(?:[^']|''){1,64}'|[\p{L}\p{N}_.]{1,64})!)?(${ADDRESS}(?::${ADDRESS})?)(?![\w(!])`,
  'gu',
);

export function toColumnLetters(column: number): string {
  return (column >= 26 ? toColumnLetters(Math.floor(column / 26) - 1) : '') + String.fromCharCode(65 + (column % 26));
}

function toColumnIndex(letters: string): number {
  return [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0) - 1;
}

/** Blanks out a formula's references, leaving what stays the same when the formula is moved. */
export function withoutReferences(formula: string): string {
  return formula.replace(REFERENCE, (whole, _sheet, range) => (range ? '#' : whole));
}

/** Adjusts a formula's references as a spreadsheet would. `shiftOf` gets undefined for the formula's own sheet. */
export function adjustFormula(formula: string, shiftOf: (sheet: string | undefined) => Shift | undefined): string {
  return formula.replace(REFERENCE, (whole, sheet: string | undefined, range: string | undefined) => {
    const shift = range && shiftOf(sheet?.replace(/^'|'$/g, '').replaceAll("''", "'"));
    if (!shift) return whole;
    const moved = range.replace(/[A-Z]+|\d+/g, (part) =>
      part >= 'A' ? toColumnLetters(shift.column(toColumnIndex(part))) : String(shift.row(Number(part))),
    );
    return sheet ? `${sheet}!${moved}` : moved;
  });
}
