import type { DocumentKind } from '../../../protocol/document-diff.ts';

/**
 * The extensions must be those that vm-images/guest/documents reads. `unseen` says what a comparison does not cover.
 */
export const DOCUMENT_KINDS: Record<DocumentKind, { extensions: string; unseen: string }> = {
  csv: { extensions: 'csv tsv', unseen: 'quotation marks, line endings and empty rows. The text of the file has them' },
  workbook: {
    extensions: 'xlsx xlsm xltx xls ods',
    unseen: 'formatting, hidden rows and columns, charts, pictures, notes, links, named ranges and macros',
  },
  prose: {
    extensions: 'docx docm dotx doc odt',
    unseen: 'formatting, layout, empty paragraphs, charts, what pictures show, and macros',
  },
  slides: {
    extensions: 'pptx pptm ppt odp',
    unseen: 'formatting, layout, shapes, charts, links, animations, what pictures show, and macros',
  },
  pdf: { extensions: 'pdf', unseen: "fine detail, links, attachments, scripts, signatures and the file's properties" },
  picture: {
    extensions: 'png jpg jpeg gif webp bmp tif tiff ico',
    unseen: 'fine detail, and data such as date and place',
  },
};

export function getExtension(path: string): string {
  return /\.([a-z]{3,4})$/i.exec(path)?.[1]?.toLowerCase() ?? '';
}

export function getDocumentKind(path: string): DocumentKind | null {
  const extension = getExtension(path);
  const kinds = Object.keys(DOCUMENT_KINDS) as DocumentKind[];
  return kinds.find((kind) => DOCUMENT_KINDS[kind].extensions.split(' ').includes(extension)) ?? null;
}
