import * as z from 'zod';
import { defineMethod, OfTask, Text } from './define-method.ts';

export const DocumentKind = z.enum(['csv', 'workbook', 'prose', 'slides', 'pdf', 'picture']);
export type DocumentKind = z.infer<typeof DocumentKind>;

const DiffStatus = z.enum(['same', 'added', 'removed', 'changed']);

/** For a formula, `value` is the result that the file has stored, or is empty. */
const CellContent = z.object({ value: z.string(), formula: z.string().optional() });
export type CellContent = z.infer<typeof CellContent>;

/** An unchanged cell has only `after`. A `stale` cell kept its formula while the cells that it refers to moved. */
const ComparedCell = z.object({
  fate: z.enum([...DiffStatus.options, 'stale']),
  before: CellContent.optional(),
  after: CellContent.optional(),
});
export type ComparedCell = z.infer<typeof ComparedCell>;

const ComparedRow = z.object({
  fate: z.enum([...DiffStatus.options, 'moved']),
  /** These are the row's numbers in each version, counted from 1. */
  before: z.number().nullable(),
  after: z.number().nullable(),
  /** The row has one cell for each of the table's `columns`. */
  cells: z.array(ComparedCell),
});
export type ComparedRow = z.infer<typeof ComparedRow>;

/** This holds the differences in one sheet. `more` counts the changed rows that are not listed. */
const TableSection = z.object({
  type: z.literal('table'),
  /** The title is empty for a CSV file. */
  title: z.string(),
  fate: DiffStatus,
  notes: z.array(z.string()),
  columns: z.array(z.object({ letter: z.string(), heading: z.string(), fate: DiffStatus })),
  rows: z.array(ComparedRow),
  more: z.number(),
});
export type TableSection = z.infer<typeof TableSection>;

const ComparedParagraph = z.object({
  /** An unchanged paragraph is included only as context for a change, and may be shortened. */
  fate: z.enum([...DiffStatus.options, 'moved']),
  place: z.string(),
  before: z.string(),
  after: z.string(),
});
export type ComparedParagraph = z.infer<typeof ComparedParagraph>;

const ProseSection = z.object({
  type: z.literal('prose'),
  title: z.string(),
  rows: z.array(ComparedParagraph),
  more: z.number(),
});
export type ProseSection = z.infer<typeof ProseSection>;

const ComparedPicture = z.object({
  caption: z.string(),
  mediaType: z.enum(['image/png', 'image/jpeg']),
  /** The data is base64. */
  data: z.string(),
  width: z.number(),
  height: z.number(),
});
export type ComparedPicture = z.infer<typeof ComparedPicture>;

const PictureSection = z.object({
  type: z.literal('pictures'),
  title: z.string(),
  before: ComparedPicture.nullable(),
  after: ComparedPicture.nullable(),
  /** The pictures differ in these rectangles, each given as left, top, right and bottom, in fractions of the size. */
  areas: z.array(z.tuple([z.number(), z.number(), z.number(), z.number()])),
});
export type PictureSection = z.infer<typeof PictureSection>;

export const ComparisonSection = z.discriminatedUnion('type', [TableSection, ProseSection, PictureSection]);
export type ComparisonSection = z.infer<typeof ComparisonSection>;

/**
 * This compares two versions of a document, read in a sandbox that held nothing else. Its texts come from the file, and
 * are untrusted.
 */
export const DocumentComparison = z.object({
  kind: DocumentKind,
  /** This says why nothing was compared: the file is damaged, locked or too large. */
  problem: z.string().nullable(),
  sections: z.array(ComparisonSection),
  notes: z.array(z.string()),
  /** The warnings name known differences that cannot be shown, such as a chart that is gone. */
  warnings: z.array(z.string()),
  /** This sentence says what this kind of comparison leaves out. */
  unseen: z.string(),
});
export type DocumentComparison = z.infer<typeof DocumentComparison>;

export const NO_DIFFERENCE_NOTE = 'The file has changed, but not in anything that this view compares.';

/** Both methods fail with `fingerprint_mismatch` unless the change still has this `version`. */
const OfChange = OfTask.extend({ name: Text, version: Text });

export const documentDiffMethods = {
  /** Compares a change whose diff names a `document`. It starts a sandbox of its own, unless the result is cached. */
  'changes/compare': defineMethod(OfChange, DocumentComparison),
  /**
   * Returns lines of the task's version of a text, counted from 1, to show between hunks. `more` says that others
   * follow.
   */
  'changes/lines': defineMethod(
    OfChange.extend({ from: z.int().min(1), count: z.int().min(1).max(1000) }),
    z.object({ lines: z.array(z.string()), more: z.boolean() }),
  ),
};
