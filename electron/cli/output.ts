import { escapeHidden, escapeLine } from '../protocol/text/hidden-characters.ts';

export const EXIT = { done: 0, failed: 1, usage: 2, held: 3, execFailed: 125 } as const;

const ownArguments = process.argv.slice(2, process.argv.includes('--') ? process.argv.indexOf('--') : undefined);
export const wantsJson = ownArguments.includes('--json');

/**
 * Prints a command's one result, as JSON or as text. Control characters are escaped, so they cannot act on the
 * terminal.
 */
export function print(value: unknown, forPeople: string | readonly string[]): void {
  const text = wantsJson ? JSON.stringify(value) : escapeHidden([forPeople].flat().join('\n').replaceAll('\r\n', '\n'));
  if (text) process.stdout.write(`${text}\n`);
}

/** Prints progress or a remark on standard error. */
export function printNote(text: string): void {
  process.stderr.write(`${escapeHidden(text)}\n`);
}

export function formatTable(rows: readonly (readonly string[])[], whenEmpty = ''): string[] {
  const cells = rows.map((row) => row.map(escapeLine));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const lines = cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(Math.min(widths[column] ?? 0, 60)))
      .join('  ')
      .trimEnd(),
  );
  return lines.length > 0 ? lines : [whenEmpty];
}

/** Prints a list as JSON, or as a table with a row for each item. `toNotes` gives lines to show below an item's row. */
export function printTable<T>(
  items: readonly T[],
  whenEmpty: string,
  toRow: (item: T) => string[],
  toNotes?: (item: T) => string[],
): void {
  const notes = toNotes ? items.map(toNotes) : [];
  print(
    items,
    formatTable(items.map(toRow), whenEmpty).flatMap((row, at) => [row, ...indent(notes[at] ?? [])]),
  );
}

export function indent(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}
