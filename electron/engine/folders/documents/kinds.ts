import type { DocumentKind } from '../../../protocol/review.ts';

/**
 * The extensions must be those that vm-images/guest/documents reads. `unseen` says what a comparison does not cover.
 */
export const KINDS: Record<DocumentKind, { endings: string; unseen: string }> = {
  csv: { endings: 'csv tsv', unseen: 'quotation marks, line endings and empty rows. The text of the file has them' },
  workbook: {
    endings: 'xlsx xlsm xltx xls ods',
    unseen: 'formatting, hidden rows and columns, charts, pictures, notes, links, named ranges and macros',
  },
  prose: {
    endings: 'docx docm dotx doc odt',
    unseen: 'formatting, layout, empty paragraphs, charts, what pictures show, and macros',
  },
  slides: {
    endings: 'pptx pptm ppt odp',
    unseen: 'formatting, layout, shapes, charts, links, animations, what pictures show, and macros',
  },
  pdf: { endings: 'pdf', unseen: "fine detail, links, attachments, scripts, signatures and the file's properties" },
  picture: {
    endings: 'png jpg jpeg gif webp bmp tif tiff ico',
    unseen: 'fine detail, and data such as date and place',
  },
};

export function endingOf(path: string): string {
  return /\.([a-z]{3,4})$/i.exec(path)?.[1]?.toLowerCase() ?? '';
}

export function documentKindOf(path: string): DocumentKind | null {
  const ending = endingOf(path);
  const kinds = Object.keys(KINDS) as DocumentKind[];
  return kinds.find((kind) => KINDS[kind].endings.split(' ').includes(ending)) ?? null;
}
