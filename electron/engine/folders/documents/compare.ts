import type { Comparison, DocumentKind, Pictures } from '../../../protocol/review.ts';
import { KINDS } from './kinds.ts';
import { compareParts } from './prose.ts';
import { type Reading, toPicture } from './reading.ts';
import { Room } from './room.ts';
import { compareSheets } from './tables.ts';

export function comparisonOf(kind: DocumentKind, reading: Reading): Comparison {
  const unseen = `Not compared: ${KINDS[kind].unseen}.`;
  if ('problem' in reading) return { kind, problem: reading.problem, sections: [], notes: [], warnings: [], unseen };
  const { before, after, notes, warnings } = reading;
  const room = new Room();
  const pictures = reading.pictures.map(
    ({ title, areas, ...sides }): Pictures => ({
      type: 'pictures',
      title,
      before: toPicture(sides.before),
      after: toPicture(sides.after),
      areas,
    }),
  );
  const sections = [
    ...pictures,
    ...compareSheets(before?.sheets ?? [], after?.sheets ?? [], room),
    ...compareParts(before?.parts ?? [], after?.parts ?? [], room),
  ];
  return { kind, problem: null, sections, notes, warnings, unseen };
}
