import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { splitLines } from '../../folders/changes/text.ts';
import { runReader } from './document-reader.ts';
import { getApprovedPath } from './target.ts';
import type { ToolRun } from './tool.ts';

/** The guest's reading/text.py sends at most four million characters, and JSON takes up to six bytes for one. */
const MAX_ANSWER_BYTES = 32 * 1024 * 1024;

const DocumentText = z.object({
  /** What `pages` holds. A Word document has no fixed pages, so its text is in one piece and this is null. */
  unit: z.enum(['page', 'slide', 'sheet']).nullable(),
  notes: z.string(),
  pages: z.array(z.string()).max(100_000),
});
export type DocumentText = z.infer<typeof DocumentText>;

/** Has the sandbox turn the approved file into text. Returns null if it is no document. */
export async function readDocument(run: ToolRun): Promise<DocumentText | null> {
  const refusal = `${getApprovedPath(run)} cannot be read`;
  const answer = await runReader(run, { script: 'tools/read.py', limit: MAX_ANSWER_BYTES, refusal });
  try {
    return DocumentText.nullable().parse(JSON.parse(answer.toString()));
  } catch {
    throw new Failure('file_refused', `${refusal}: the sandbox's answer was not a document's text.`);
  }
}

export function joinPages({ notes, pages }: DocumentText): string {
  return (notes + pages.join('')).toWellFormed().replaceAll('\0', '\ufffd');
}

/** Returns the line of `joinPages` at which a page begins. The notes count as part of the first page. */
export function findFirstLine(document: DocumentText, page: number): number {
  const { unit, pages } = document;
  if (page === 1) return 1;
  if (!unit) throw new Failure('file_refused', 'The text of this file has no pages. Use "offset" instead.');
  if (page > pages.length)
    throw new Failure('file_refused', `There is no ${unit} ${page}: the text ends with ${unit} ${pages.length}.`);
  return splitLines(joinPages({ ...document, pages: pages.slice(0, page - 1) })).length + 1;
}
