import * as z from 'zod';
import { method, OfTask, Text } from './method.ts';

export const DocumentKind = z.enum(['csv', 'workbook', 'prose', 'slides', 'pdf', 'picture']);
export type DocumentKind = z.infer<typeof DocumentKind>;

const Fate = z.enum(['same', 'added', 'removed', 'changed']);

/** For a formula, `value` is the result that the file has stored, or is empty. */
const Content = z.object({ value: z.string(), formula: z.string().optional() });
export type Content = z.infer<typeof Content>;

/** An unchanged cell has only `after`. A `stale` cell kept its formula while the cells that it refers to moved. */
const Cell = z.object({
  fate: z.enum([...Fate.options, 'stale']),
  before: Content.optional(),
  after: Content.optional(),
});
export type Cell = z.infer<typeof Cell>;

const Row = z.object({
  fate: z.enum([...Fate.options, 'moved']),
  /** These are the row's numbers in each version, counted from 1. */
  before: z.number().nullable(),
  after: z.number().nullable(),
  /** The row has one cell for each of the table's `columns`. */
  cells: z.array(Cell),
});
export type Row = z.infer<typeof Row>;

/** This holds the differences in one sheet. `more` counts the changed rows that are not listed. */
const Table = z.object({
  type: z.literal('table'),
  /** The title is empty for a CSV file. */
  title: z.string(),
  fate: Fate,
  notes: z.array(z.string()),
  columns: z.array(z.object({ letter: z.string(), heading: z.string(), fate: Fate })),
  rows: z.array(Row),
  more: z.number(),
});
export type Table = z.infer<typeof Table>;

const Paragraph = z.object({
  /** An unchanged paragraph is included only as context for a change, and may be shortened. */
  fate: z.enum([...Fate.options, 'moved']),
  place: z.string(),
  before: z.string(),
  after: z.string(),
});
export type Paragraph = z.infer<typeof Paragraph>;

const Prose = z.object({ type: z.literal('prose'), title: z.string(), rows: z.array(Paragraph), more: z.number() });
export type Prose = z.infer<typeof Prose>;

const Picture = z.object({
  caption: z.string(),
  mediaType: z.enum(['image/png', 'image/jpeg']),
  /** The data is base64. */
  data: z.string(),
  width: z.number(),
  height: z.number(),
});
export type Picture = z.infer<typeof Picture>;

const Pictures = z.object({
  type: z.literal('pictures'),
  title: z.string(),
  before: Picture.nullable(),
  after: Picture.nullable(),
  /** The pictures differ in these rectangles, each given as left, top, right and bottom, in fractions of the size. */
  areas: z.array(z.tuple([z.number(), z.number(), z.number(), z.number()])),
});
export type Pictures = z.infer<typeof Pictures>;

export const Section = z.discriminatedUnion('type', [Table, Prose, Pictures]);
export type Section = z.infer<typeof Section>;

/**
 * This compares two versions of a document, read in a sandbox that held nothing else. Its texts come from the file, and
 * are untrusted.
 */
export const Comparison = z.object({
  kind: DocumentKind,
  /** This says why nothing was compared: the file is damaged, locked or too large. */
  problem: z.string().nullable(),
  sections: z.array(Section),
  notes: z.array(z.string()),
  /** The warnings name known differences that cannot be shown, such as a chart that is gone. */
  warnings: z.array(z.string()),
  /** This sentence says what this kind of comparison leaves out. */
  unseen: z.string(),
});
export type Comparison = z.infer<typeof Comparison>;

export const NOTHING_FOUND = 'The file has changed, but not in anything that this view compares.';

/** Both methods fail with `fingerprint_mismatch` unless the change still has this `version`. */
const OfChange = OfTask.extend({ name: Text, version: Text });

export const reviewMethods = {
  /** Compares a change whose diff names a `document`. It starts a sandbox of its own, unless the result is cached. */
  'changes/compare': method(OfChange, Comparison),
  /**
   * Returns lines of the task's version of a text, counted from 1, to show between hunks. `more` says that others
   * follow.
   */
  'changes/lines': method(
    OfChange.extend({ from: z.int().min(1), count: z.int().min(1).max(1000) }),
    z.object({ lines: z.array(z.string()), more: z.boolean() }),
  ),
};
