import { type AlignedPair, alignLists, countWhile } from './align.ts';
import type { RawCell, Sheet } from './extraction-schema.ts';
import { type Shift, withoutReferences } from './formulas.ts';

type Rows = Sheet['rows'];

/** Describes which rows and columns of two versions of a sheet correspond. */
export interface SheetAlignment {
  columns: AlignedPair[];
  rows: AlignedPair[];
  shift: Shift;
}

const HEADING_SEARCH_ROWS = 20;
const SAMPLED_ROWS = 200;
const CELL_SEPARATOR = '\0';

export function toCellKey(cell: RawCell | undefined): string {
  return Array.isArray(cell) ? withoutReferences(cell[1]) : (cell ?? '');
}

/**
 * Takes the first row that is nearly as full as any near the top for the headings. A title above it has fewer cells.
 */
export function findHeadings(rows: Rows): RawCell[] {
  const top = rows.slice(0, HEADING_SEARCH_ROWS).map(([, cells]) => ({ cells, filled: cells.filter(Boolean).length }));
  const most = Math.max(0, ...top.map(({ filled }) => filled));
  return top.find(({ filled }) => filled > most * 0.6)?.cells ?? [];
}

/** Returns each column's heading and a sample of its values. */
function sampleColumns(rows: Rows): { heading: string; values: Set<string> }[] {
  const headings = findHeadings(rows);
  const width = rows.reduce((most, [, cells]) => Math.max(most, cells.length), 0);
  const columns = Array.from({ length: width }, (_, at) => ({
    heading: toCellKey(headings[at]),
    values: new Set<string>(),
  }));
  for (const [, cells] of rows.slice(0, SAMPLED_ROWS))
    for (const [at, cell] of cells.entries()) if (cell) columns[at]?.values.add(toCellKey(cell));
  return columns;
}

/** Aligns columns by heading or by position, whichever gives the paired columns more values in common. */
function alignColumns(before: Rows, after: Rows): AlignedPair[] {
  const [old, fresh] = [sampleColumns(before), sampleColumns(after)];
  const byPosition = Array.from({ length: Math.max(old.length, fresh.length) }, (_, at) => ({
    before: at < old.length ? at : null,
    after: at < fresh.length ? at : null,
  }));
  const headings = (columns: typeof old): string[] => columns.map(({ heading }) => heading);
  const byHeading = alignLists(headings(old), headings(fresh), (heading) => heading.split(' ', 20));
  const shared = (step: AlignedPair): number =>
    [...(old[step.before ?? -1]?.values ?? [])].filter((value) => fresh[step.after ?? -1]?.values.has(value)).length;
  const score = (steps: AlignedPair[]): number => steps.reduce((sum, step) => sum + shared(step), 0);
  return score(byHeading) > score(byPosition) ? byHeading : byPosition;
}

/**
 * Maps old positions to new ones. An unpaired position, such as an empty row, keeps its distance from the last paired
 * one.
 */
function createPositionMap(
  steps: readonly AlignedPair[],
  old: (at: number) => number,
  fresh: (at: number) => number,
): (place: number) => number {
  const pairs = steps.flatMap(({ before, after, moved }) =>
    before === null || after === null ? [] : [{ from: old(before), to: fresh(after), moved }],
  );
  const moves = new Map(pairs.filter(({ moved }) => moved).map(({ from, to }) => [from, to]));
  const inOrder = pairs.filter(({ moved }) => !moved);
  return (place) => {
    const near = inOrder[countWhile(inOrder, ({ from }) => from <= place) - 1];
    return moves.get(place) ?? (near ? place + near.to - near.from : place);
  };
}

export function alignSheets(before: Rows, after: Rows): SheetAlignment {
  const columns = alignColumns(before, after);
  const shared = columns.filter((step) => step.before !== null && step.after !== null);

  function keysOf(rows: Rows, side: 'before' | 'after'): string[] {
    const slots = new Map(shared.map((step, slot) => [step[side], slot]));
    return rows.map(([, cells]) =>
      cells
        .map((cell, at) => ({ cell, slot: slots.get(at) ?? -1 }))
        .filter(({ cell, slot }) => cell && slot >= 0)
        .sort((a, b) => a.slot - b.slot)
        .map(({ cell, slot }) => `${slot}:${toCellKey(cell)}`)
        .join(CELL_SEPARATOR),
    );
  }

  const rows = alignLists(keysOf(before, 'before'), keysOf(after, 'after'), (key) => key.split(CELL_SEPARATOR));
  const numberIn = (side: Rows) => (at: number) => side[at]?.[0] ?? 0;
  const shift = {
    row: createPositionMap(rows, numberIn(before), numberIn(after)),
    column: createPositionMap(columns, Number, Number),
  };
  return { columns, rows, shift };
}
