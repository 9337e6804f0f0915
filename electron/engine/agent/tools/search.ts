import { StringDecoder } from 'node:string_decoder';
import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import { isFailure } from '../../base/errors.ts';
import { streamGuestProgram } from '../../folders/guest/program.ts';
import { CACHE_NAMES } from '../../folders/host/withholding/rules.ts';
import type { ActionOutcome } from '../../gate/gate.ts';
import { getProgramPath } from '../../sandbox/layout.ts';
import { createReadFilter, inspectRead, Path, recheckApprovedPath } from './target.ts';
import { Line, optionalFromOne, type SandboxTool, type ToolRun } from './tool.ts';

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
const MAX_RECORD_LENGTH = 20_000;
const SKIPPED = ['.git', ...CACHE_NAMES];

const Glob = Line.max(1000).nullish().describe('Only files that match, such as "*.ts" or "src/**/*.{js,css}".');
const Ignored = z.boolean().nullish().describe('Also look in ignored paths and dependency folders.');

interface Match {
  /** The path is absolute. */
  path: string;
  /** The text that follows the path on its line of the result. */
  rest: string;
}

interface SearchCommand {
  argv: readonly string[];
  /** Matches one record at the start of the output. */
  record: RegExp;
  read(match: RegExpExecArray): Match;
  whenEmpty: string;
}

async function* readMatches(
  { argv, record, read }: SearchCommand,
  { toolContext, signal }: ToolRun,
): AsyncGenerator<Match> {
  const decoder = new StringDecoder('utf8');
  const failure: ['file_refused', string] = ['file_refused', 'Not everything could be read'];
  let text = '';
  for await (const chunk of streamGuestProgram(toolContext.sandbox, argv, {
    cwd: '/',
    limit: MAX_OUTPUT_BYTES,
    failure,
    signal,
  })) {
    text += decoder.write(chunk);
    for (let match = record.exec(text); match; match = record.exec(text)) {
      yield read(match);
      text = text.slice(match[0].length);
    }
    if (text.length > MAX_RECORD_LENGTH) throw new Failure('file_refused', 'The sandbox sent something unreadable.');
  }
}

/** Returns one line for each match, up to the limit on a result. Paths that a rule protects are left out. */
async function runSearch(command: SearchCommand, run: ToolRun): Promise<ActionOutcome> {
  const mayRead = createReadFilter(run);
  const here = `${run.toolContext.cwd}/`;
  const lines: string[] = [];
  const notes: string[] = [];
  let size = 0;
  try {
    for await (const { path, rest } of readMatches(command, run)) {
      if (!mayRead(path)) continue;
      const line = escapeLine(path.startsWith(here) ? path.slice(here.length) : path) + rest;
      size += line.length + 1;
      if (size > LIMITS.toolResult - 2000) {
        notes.push('[There is more. Narrow the path, the glob or the pattern.]');
        break;
      }
      lines.push(line.replaceAll('\0', '\ufffd'));
    }
  } catch (error) {
    if (run.signal.aborted) return { state: 'stopped', output: 'Stopped before it finished.' };
    if (!isFailure(error, 'file_refused') || lines.length === 0) throw error;
    notes.push(`[${error.message}]`);
  }
  // This note is added even if nothing was left out, since its presence would otherwise reveal what a protected file
  // holds.
  if (run.policy().rules.some(({ kind, effect }) => kind === 'path' && effect !== 'allow'))
    notes.push('[Paths below it that a deny or ask rule names are left out.]');
  return { state: 'done', output: [lines.join('\n') || command.whenEmpty, ...notes].join('\n') };
}

/** ripgrep starts in the searched folder, since globs are relative to it. Status 1 (no match) is not a failure. */
function buildRipgrepCommand(
  { toolContext }: ToolRun,
  path: string,
  glob: string | null | undefined,
  ignored: boolean,
  ...more: string[]
): string[] {
  const script = '[ ! -d "$0" ] || cd "$0"; "$@" -- "$0"; [ $? -le 1 ]';
  return [
    ...['/bin/sh', '-c', script, path, getProgramPath(toolContext.sandbox, 'rg')],
    ...['--no-config', '--hidden', '--no-require-git', '--null', '--sort=path'],
    ...(ignored ? ['--no-ignore'] : []),
    ...(glob ? [`--glob=${glob}`] : []),
    ...(ignored ? ['.git'] : SKIPPED).map((name) => `--glob=!${name}/`),
    ...more,
  ];
}

const searchParameters = z.object({
  pattern: Line.max(10_000).describe("A regular expression, in Rust's syntax."),
  path: Path.nullish(),
  glob: Glob,
  literal: z.boolean().nullish().describe('The pattern is plain text.'),
  ignore_case: z.boolean().nullish(),
  context: z.int().min(0).max(20).nullish().describe('Lines to show around each match.'),
  ignored: Ignored,
});

export const search: SandboxTool<z.infer<typeof searchParameters>> = {
  name: 'search',
  description: 'Finds lines in text files, as path:line:text. It does not look inside PDFs or office files.',
  parameters: searchParameters,
  inspect: ({ path }, openToolContext) => inspectRead('search', path ?? '.', openToolContext),
  async run({ pattern, glob, literal, ignore_case, context, ignored }, run) {
    const flags = [
      ...['--with-filename', '--line-number', '--no-context-separator', '--max-columns=400', '--max-columns-preview'],
      ...(literal ? ['--fixed-strings'] : []),
      ...(ignore_case ? ['--ignore-case'] : []),
      ...[`--context=${context ?? 0}`, `--regexp=${pattern}`],
    ];
    return runSearch(
      {
        argv: buildRipgrepCommand(run, await recheckApprovedPath(run), glob, ignored ?? false, ...flags),
        // A file that turns out to be binary after a match produces a warning line, which has no NUL in it.
        record: /^(?:[^\0\n]*: WARNING: stopped searching binary[^\0\n]*\n)?([^\0]*)\0(\d+)([:-])([^\n]*)\n/,
        read: ([, path = '', line, sign, text = '']) => ({
          path,
          rest: `${sign}${line}${sign}${text.replace(/\r$/, '')}`,
        }),
        whenEmpty: 'No line of a text file matches.',
      },
      run,
    );
  },
};

const listParameters = z.object({
  path: Path.nullish(),
  depth: optionalFromOne(z.int().max(100)).describe('How many levels. 2 unless given, or all with a glob.'),
  glob: Glob,
  ignored: Ignored,
});

export const listFiles: SandboxTool<z.infer<typeof listParameters>> = {
  name: 'list_files',
  description: 'Lists a folder with sizes, or with a glob finds files by name. A folder ends in "/", a link in "@".',
  parameters: listParameters,
  inspect: ({ path }, openToolContext) => inspectRead('list_files', path ?? '.', openToolContext),
  async run({ depth, glob, ignored }, run) {
    const path = await recheckApprovedPath(run);
    if (glob) {
      const argv = buildRipgrepCommand(
        run,
        path,
        glob,
        ignored ?? false,
        '--files',
        ...(depth ? [`--max-depth=${depth}`] : []),
      );
      const read = ([, found = '']: RegExpExecArray): Match => ({ path: found, rest: '' });
      return runSearch({ argv, record: /^([^\0]*)\0/, read, whenEmpty: 'No file matches.' }, run);
    }
    const closed = (ignored ? ['.git'] : SKIPPED).flatMap((name) => ['-o', '-name', name]).slice(1);
    const script = 'set -o pipefail; "$0" "$@" | LC_ALL=C /usr/bin/sort -z -k3';
    const find = getProgramPath(run.toolContext.sandbox, 'find');
    const argv = ['/bin/bash', '-c', script, find, path, '-mindepth', '1', '-maxdepth', String(depth ?? 2)];
    return runSearch(
      {
        argv: [...argv, '-printf', '%y %s %p\\0', '(', ...closed, ')', '-prune'],
        record: /^(\w) (\d+) ([^\0]*)\0/,
        read: ([, type, size, found = '']) => ({
          path: found,
          rest: type === 'd' ? '/' : type === 'l' ? '@' : `  (${size} bytes)`,
        }),
        whenEmpty: 'There is nothing in it: it is an empty folder, or a file.',
      },
      run,
    );
  },
};
