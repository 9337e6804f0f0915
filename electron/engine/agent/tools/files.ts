import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { isFailure } from '../../base/errors.ts';
import { sha256 } from '../../base/hash.ts';
import { computeHunks, formatHunks, splitLines } from '../../folders/changes/text.ts';
import type { ActionOutcome } from '../../gate/gate.ts';
import { locateInRoots } from '../../gate/verdict/paths.ts';
import { toCharBoundary } from './capture.ts';
import { hasDocumentEnding, looksLikeDocument, refuseDocumentEdit } from './document-formats.ts';
import { type DocumentText, findFirstLine, joinPages, readDocument } from './document-text.ts';
import { editBytes, type Replacement } from './edit.ts';
import { decodeForDisplay, encodeLikeOriginal } from './encoding.ts';
import { countLeadingNumbers, LINE_NUMBER_ADVICE, numberLine } from './line-numbers.ts';
import { createNotFoundError } from './missing-path.ts';
import { getApprovedPath, inspectRead, Path, resolveTarget } from './target.ts';
import {
  type CallFacts,
  Line,
  optionalFromOne,
  type SandboxTool,
  Text,
  type ToolContext,
  type ToolRun,
} from './tool.ts';

const MAX_EDITS = 50;
const SCRATCH_NOTE = 'It is a scratch file, outside the folders, so it is never applied.';

const Encoding = Line.max(40).nullish().describe('Only for a file that is neither UTF-8 nor marked as UTF-16.');

function buildDiffPreview(before: Buffer, after: Buffer, encoding?: string | null): string | null {
  if (after.length > LIMITS.diffFile) return null;
  if (!encoding && !before.includes(0)) return formatHunks(computeHunks(before, after));
  const [old, fresh] = [decodeForDisplay(before, encoding), decodeForDisplay(after, encoding)];
  return old && fresh && formatHunks(computeHunks(Buffer.from(old.text), Buffer.from(fresh.text)));
}

async function inspectEdit(
  tool: string,
  { path, encoding }: { path: string; encoding?: string | null },
  toolContext: ToolContext,
  edit: (before: Buffer) => Buffer,
): Promise<CallFacts> {
  const target = await resolveTarget(path, toolContext);
  const subject = { class: 'edit', tool, target } as const;
  // The user is not asked to approve an edit that would be refused.
  if (hasDocumentEnding(target)) refuseDocumentEdit(target, await toolContext.files.read(target).catch(() => null));
  try {
    const before = (await toolContext.files.read(target, LIMITS.diffFile)) ?? Buffer.alloc(0);
    return { subject, preview: buildDiffPreview(before, edit(before), encoding) };
  } catch (error) {
    // The call is not refused yet, since an earlier call in the same reply may still make it possible.
    if (isFailure(error, 'file_refused')) return { subject };
    throw error;
  }
}

async function readExistingFile(run: ToolRun): Promise<Buffer> {
  const bytes = await run.toolContext.files.read(getApprovedPath(run));
  if (!bytes) throw await createNotFoundError(getApprovedPath(run), run.toolContext);
  return bytes;
}

async function save(run: ToolRun, bytes: Buffer, expect: string | null, verb: string): Promise<ActionOutcome> {
  const working = run.toolContext.markBusy();
  await run.toolContext.files.write(getApprovedPath(run), bytes, expect).finally(() => working[Symbol.dispose]());
  const scratch = locateInRoots(getApprovedPath(run), run.policy()) ? '' : ` ${SCRATCH_NOTE}`;
  return {
    state: 'done',
    output: [
      `${verb} ${getApprovedPath(run)} in the sandbox.${scratch}`,
      ...(await run.toolContext.collectChanges()),
    ].join('\n'),
  };
}

export function getPageOfLines(text: string, offset: number, limit: number, isNumbered = false): string {
  const lines = splitLines(text);
  if (lines.length === 0) return '[The file is empty.]';
  if (offset > lines.length) return `[The file has only ${lines.length} lines.]`;
  let page = '';
  let last = offset - 1;
  for (const plain of lines.slice(offset - 1, offset - 1 + limit)) {
    const line = isNumbered ? numberLine(last + 1, plain) : plain;
    if (page && page.length + line.length > LIMITS.toolResult) break;
    page +=
      line.length > LIMITS.toolResult
        ? `${line.slice(0, toCharBoundary(line, LIMITS.toolResult))}[... the rest of this line is left out]\n`
        : line;
    last++;
  }
  return last < lines.length
    ? `${page}[Lines ${offset} to ${last} of ${lines.length}. Go on with offset ${last + 1}.]`
    : page;
}

const readParameters = z.object({
  path: Path,
  offset: optionalFromOne(z.int()).describe('The first line, from 1.'),
  limit: optionalFromOne(z.int()).describe('How many lines at most.'),
  page: optionalFromOne(z.int()).describe('The page of a PDF, the slide or the sheet to start at, from 1.'),
  encoding: Encoding,
});

const NO_DOCUMENT_NOTE = '[Despite its name, this is a text file, and not a PDF or an office document.]\n';

function showDocument(document: DocumentText, { offset, limit, page }: z.infer<typeof readParameters>): ActionOutcome {
  // Lines count from the document's start, so that a later offset works with or without the same page.
  const first = Math.max(offset ?? 1, findFirstLine(document, page ?? 1));
  return { state: 'done', output: getPageOfLines(joinPages(document), first, limit ?? Infinity) };
}

export const readFile: SandboxTool<z.infer<typeof readParameters>> = {
  name: 'read_file',
  description:
    'Reads a text file, a PDF, or a Word, Excel, PowerPoint or OpenDocument file. A long one comes in parts. ' +
    'Each line of a text file comes after its number and "│", which are not in the file.',
  parameters: readParameters,
  inspect: ({ path }, openToolContext) => inspectRead('read_file', path, openToolContext),
  async run(args, run) {
    const { offset, limit, page, encoding } = args;
    // A document is read in the sandbox and not fetched, so it may be larger than the limit on text files.
    const isNamedAsDocument = hasDocumentEnding(getApprovedPath(run));
    const named = isNamedAsDocument && (await readDocument(run));
    if (named) return showDocument(named, args);
    const bytes = await readExistingFile(run);
    const misnamed = !isNamedAsDocument && looksLikeDocument(bytes) && (await readDocument(run));
    if (misnamed) return showDocument(misnamed, args);
    const read = decodeForDisplay(bytes, encoding);
    if (!read) {
      const cause = isNamedAsDocument ? ' It is damaged, or is not the document that its name says.' : '';
      const advice = 'Use view_image for a picture, and bash for anything else.';
      return { state: 'failed', output: `This is a binary file of ${bytes.length} bytes.${cause} ${advice}` };
    }
    if (page && page > 1) return { state: 'failed', output: 'A text file has no pages. Use "offset" instead.' };
    const notes = (isNamedAsDocument && read.text ? NO_DOCUMENT_NOTE : '') + read.note;
    return { state: 'done', output: notes + getPageOfLines(read.text, offset ?? 1, limit ?? Infinity, true) };
  },
};

const writeParameters = z.object({ path: Path, content: Text });

function encodeContent(before: Buffer, content: string): { bytes: Buffer; note: string } {
  const numbered = countLeadingNumbers(content);
  if (numbered > 0 && numbered > countLeadingNumbers(decodeForDisplay(before)?.text ?? ''))
    throw new Failure('file_refused', `Nothing was changed: content has line numbers. ${LINE_NUMBER_ADVICE}`);
  return encodeLikeOriginal(before, content);
}

export const writeFile: SandboxTool<z.infer<typeof writeParameters>> = {
  name: 'write_file',
  description:
    'Creates or replaces a text file in a connected folder, or a scratch file, with any missing directories.',
  parameters: writeParameters,
  async inspect({ path, content }, openToolContext) {
    const toolContext = await openToolContext();
    const facts = await inspectEdit(
      'write_file',
      { path },
      toolContext,
      (before) => encodeContent(before, content).bytes,
    );
    if (typeof facts.preview === 'string' || facts.subject.class !== 'edit') return facts;
    const before = await toolContext.files.read(facts.subject.target).catch(() => null);
    return { subject: { ...facts.subject, replaces: before ? sha256(before) : undefined } };
  },
  async run({ content }, run) {
    // A file that cannot be read, such as a huge one, is simply replaced.
    const before = await run.toolContext.files.read(getApprovedPath(run)).catch(() => null);
    refuseDocumentEdit(getApprovedPath(run), before);
    const { bytes, note } = encodeContent(before ?? Buffer.alloc(0), content);
    const { state, output } = await save(run, bytes, before && sha256(before), 'Wrote');
    return { state, output: note ? `${output}\n${note}` : output };
  },
};

const editParameters = z
  .object({
    path: Path,
    old_text: Text.nullish().describe('Exactly as it is in the file, and long enough to be there only once.'),
    new_text: Text.nullish(),
    replace_all: z.boolean().nullish(),
    edits: z
      .array(z.object({ old_text: Text.min(1), new_text: Text, replace_all: z.boolean().nullish() }))
      .max(MAX_EDITS)
      .nullish()
      .describe('Several replacements, instead of old_text and new_text. They are made in order, all or none.'),
    encoding: Encoding,
  })
  // Some models fill in every argument, so an empty one counts as left out.
  .refine(
    ({ old_text, new_text, edits }) =>
      edits?.length ? !old_text && !new_text : old_text && typeof new_text === 'string',
    { path: ['old_text'], error: 'give either old_text, which must not be empty, and new_text, or else edits' },
  );
type EditArguments = z.infer<typeof editParameters>;

function listReplacements({ old_text, new_text, replace_all, edits }: EditArguments): Replacement[] {
  const given = edits?.length ? edits : [{ old_text: old_text ?? '', new_text: new_text ?? '' }];
  return given.map((each: Replacement) => ({ ...each, replace_all: each.replace_all ?? replace_all }));
}

export const editFile: SandboxTool<EditArguments> = {
  name: 'edit_file',
  description:
    'Replaces text in a file: one piece with old_text and new_text, or several with edits. Its encoding and line ' +
    'endings are kept.',
  parameters: editParameters,
  inspect: async (args, openToolContext) =>
    inspectEdit('edit_file', args, await openToolContext(), (before) =>
      editBytes(before, listReplacements(args), args.encoding),
    ),
  async run(args, run) {
    const before = await readExistingFile(run);
    refuseDocumentEdit(getApprovedPath(run), before);
    const replacements = listReplacements(args);
    const verb = replacements.length > 1 ? `Made ${replacements.length} edits to` : 'Edited';
    return save(run, editBytes(before, replacements, args.encoding), sha256(before), verb);
  },
};
