import { z } from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { formatHunks, hunksOf, isText, splitLines } from '../../folders/text.ts';
import type { Outcome } from '../../gate/gate.ts';
import { sha256 } from '../../store/blobs.ts';
import { boundary } from './capture.ts';
import { editBytes } from './edit.ts';
import { type Facts, Line, type SandboxTool, Text, type ToolRun, type Workbench } from './tool.ts';

const Path = Line.max(4096).describe('Relative to the first folder, or absolute in the sandbox.');

/** Dots are left to the guest, since what ".." means depends on the links before it. */
function targetOf(path: string, bench: Workbench): Promise<string> {
  return bench.files.resolve(path.startsWith('/') ? path : `${bench.cwd}/${path}`);
}

async function inspectEdit(
  tool: string,
  path: string,
  bench: Workbench,
  edit: (before: Buffer) => Buffer,
): Promise<Facts> {
  const target = await targetOf(path, bench);
  const subject = { class: 'edit', tool, target } as const;
  try {
    const before = (await bench.files.read(target, LIMITS.diffFile)) ?? Buffer.alloc(0);
    const after = edit(before);
    return {
      subject,
      preview: isText(before) && after.length <= LIMITS.diffFile ? formatHunks(hunksOf(before, after)) : null,
    };
  } catch (error) {
    // An earlier call of the same step may yet make this one possible.
    if (error instanceof Failure && error.code === 'file_refused') return { subject };
    throw error;
  }
}

/** A tool acts on the path that the gate judged, and never resolves its argument a second time. */
function judgedPath({ action }: ToolRun): string {
  if (action.target === null) throw new Error('A file tool ran without a target.');
  return action.target;
}

async function existing(run: ToolRun): Promise<Buffer> {
  const bytes = await run.bench.files.read(judgedPath(run));
  if (!bytes) throw new Failure('file_refused', `${judgedPath(run)} does not exist in the sandbox.`);
  return bytes;
}

async function save(run: ToolRun, bytes: Buffer, expect: string | null, verb: string): Promise<Outcome> {
  const working = run.bench.working();
  await run.bench.files.write(judgedPath(run), bytes, expect).finally(() => working[Symbol.dispose]());
  return {
    state: 'done',
    output: [`${verb} ${judgedPath(run)} in the sandbox.`, ...(await run.bench.collect())].join('\n'),
  };
}

export function pageOf(text: string, offset: number, limit: number): string {
  const lines = splitLines(text);
  if (lines.length === 0) return '[The file is empty.]';
  if (offset > lines.length) return `[The file has only ${lines.length} lines.]`;
  let page = '';
  let last = offset - 1;
  for (const line of lines.slice(offset - 1, offset - 1 + limit)) {
    if (page && page.length + line.length > LIMITS.toolResult) break;
    page +=
      line.length > LIMITS.toolResult
        ? `${line.slice(0, boundary(line, LIMITS.toolResult))}[... the rest of this line is left out]\n`
        : line;
    last++;
  }
  return last < lines.length
    ? `${page}[Lines ${offset} to ${last} of ${lines.length}. Go on with offset ${last + 1}.]`
    : page;
}

const readParameters = z.object({
  path: Path,
  offset: z.int().min(1).nullish().describe('The first line, from 1.'),
  limit: z.int().min(1).nullish().describe('How many lines at most.'),
});

export const readFile: SandboxTool<z.infer<typeof readParameters>> = {
  name: 'read_file',
  description: 'Reads a text file in the sandbox. A long one comes in pages.',
  parameters: readParameters,
  inspect: async ({ path }, bench) => ({
    subject: { class: 'read', tool: 'read_file', target: await targetOf(path, await bench()) },
  }),
  async run({ offset, limit }, run) {
    const bytes = await existing(run);
    if (!isText(bytes))
      return { state: 'failed', output: `This is a binary or UTF-16 file of ${bytes.length} bytes. Use bash for it.` };
    return { state: 'done', output: pageOf(bytes.toString(), offset ?? 1, limit ?? Number.MAX_SAFE_INTEGER) };
  },
};

const writeParameters = z.object({ path: Path, content: Text });

export const writeFile: SandboxTool<z.infer<typeof writeParameters>> = {
  name: 'write_file',
  description: 'Creates or replaces a text file in a connected folder, with any missing directories.',
  parameters: writeParameters,
  inspect: async ({ path, content }, bench) =>
    inspectEdit('write_file', path, await bench(), () => Buffer.from(content)),
  run: ({ content }, run) => save(run, Buffer.from(content), null, 'Wrote'),
};

const editParameters = z.object({
  path: Path,
  old_text: Text.min(1).describe('Exactly as it is in the file, and long enough to be there only once.'),
  new_text: Text,
  replace_all: z.boolean().nullish(),
});

export const editFile: SandboxTool<z.infer<typeof editParameters>> = {
  name: 'edit_file',
  description: 'Replaces one piece of text in a file of a connected folder.',
  parameters: editParameters,
  inspect: async (args, bench) =>
    inspectEdit('edit_file', args.path, await bench(), (before) =>
      editBytes(before, args.old_text, args.new_text, args.replace_all ?? false),
    ),
  async run(args, run) {
    const before = await existing(run);
    return save(
      run,
      editBytes(before, args.old_text, args.new_text, args.replace_all ?? false),
      sha256(before),
      'Edited',
    );
  },
};
