import type { DocumentComparison, DocumentKind, PictureSection } from '../../../protocol/document-diff.ts';
import { DiffBudget } from './diff-budget.ts';
import { type Extraction, toPicture } from './extraction-schema.ts';
import { DOCUMENT_KINDS } from './kinds.ts';
import { compareProse } from './prose.ts';
import { compareSheets } from './tables.ts';

export function buildComparison(kind: DocumentKind, extraction: Extraction): DocumentComparison {
  const unseen = `Not compared: ${DOCUMENT_KINDS[kind].unseen}.`;
  if ('problem' in extraction)
    return { kind, problem: extraction.problem, sections: [], notes: [], warnings: [], unseen };
  const { before, after, notes, warnings } = extraction;
  const budget = new DiffBudget();
  const pictures = extraction.pictures.map(
    ({ title, areas, ...sides }): PictureSection => ({
      type: 'pictures',
      title,
      before: toPicture(sides.before),
      after: toPicture(sides.after),
      areas,
    }),
  );
  const sections = [
    ...pictures,
    ...compareSheets(before?.sheets ?? [], after?.sheets ?? [], budget),
    ...compareProse(before?.parts ?? [], after?.parts ?? [], budget),
  ];
  return { kind, problem: null, sections, notes, warnings, unseen };
}
