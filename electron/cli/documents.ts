import { plural } from '../protocol/format.ts';
import {
  type Cell,
  type Comparison,
  type Content,
  NOTHING_FOUND,
  type Pictures,
  type Prose,
  type Table,
} from '../protocol/review.ts';

function quoted(content: Content | undefined): string {
  if (!content) return '(empty)';
  if (!content.formula) return JSON.stringify(content.value);
  return content.value ? `${content.formula} [${content.value}]` : content.formula;
}

function cellChange({ fate, before, after }: Cell): string {
  if (fate === 'stale') return `${quoted(after)} was not adjusted to the rows or columns that moved`;
  return `${quoted(before)} -> ${quoted(after)}`;
}

function tableLines({ title, fate, notes, columns, rows, more }: Table): string[] {
  const whole = fate === 'added' || fate === 'removed';
  const lines = rows.flatMap((row) => {
    const named = row.cells.flatMap((cell, at) => (cell.fate === 'same' ? [] : [{ cell, ...columns[at] }]));
    if (row.fate === 'added' || row.fate === 'removed') {
      const cells = named.map(({ cell, letter }) => `${letter} ${quoted(cell.after ?? cell.before)}`);
      return [`Row ${row.after ?? row.before} ${row.fate}: ${cells.join(', ')}`];
    }
    if (row.fate === 'moved') return [`Row ${row.after} was row ${row.before}`];
    return named.map(({ cell, letter, heading, fate: column }) => {
      const place = column === 'removed' ? `Former ${letter}${row.before}` : `${letter}${row.after}`;
      return `${place}${heading ? ` (${heading})` : ''}: ${cellChange(cell)}`;
    });
  });
  const changedColumns = whole ? [] : columns.filter((column) => column.fate !== 'same');
  return [
    title ? `Sheet ${JSON.stringify(title)}${whole ? `, ${fate}` : ''}` : 'Cells',
    ...[
      ...notes,
      ...changedColumns.map((column) => `Column ${column.letter} ${column.fate}`),
      ...lines,
      ...(more > 0 ? [`and ${plural(more, 'more row')}`] : []),
    ].map((line) => `  ${line}`),
  ];
}

function proseLines({ title, rows, more }: Prose): string[] {
  const lines = rows
    .filter(({ fate }) => fate !== 'same')
    .flatMap(({ fate, place, before, after }) => [
      `  ${place}, ${fate}`,
      ...(before ? [`  - ${before}`] : []),
      ...(after ? [`  ${fate === 'moved' ? ' ' : '+'} ${after}`] : []),
    ]);
  return [title, ...lines, ...(more > 0 ? [`  and ${plural(more, 'more change')}`] : [])];
}

function pictureLines({ title, before, after }: Pictures): string[] {
  const fate = before && after ? 'changed' : after ? 'added' : 'removed';
  const captions = title ? '' : ` (${[before, after].flatMap((side) => side?.caption ?? []).join(' -> ')})`;
  return [`${title || 'Picture'} ${fate}${captions}. The app shows it.`];
}

/** Describes a document comparison in text, with a line for each changed cell and paragraph. */
export function comparisonLines({ problem, sections, notes, warnings, unseen }: Comparison): string[] {
  if (problem) return [...notes, problem];
  const lines = sections.flatMap((section) => {
    if (section.type === 'table') return tableLines(section);
    return section.type === 'prose' ? proseLines(section) : pictureLines(section);
  });
  return [...notes, ...warnings, ...(lines.length > 0 ? lines : [NOTHING_FOUND]), unseen];
}
