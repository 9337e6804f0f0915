import { basename } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { saveChangedFile } from '../../client/save-file.ts';
import { type Change, getOldName, type Review } from '../../protocol/changes.ts';
import { Failure } from '../../protocol/failure.ts';
import { plural } from '../../protocol/format.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { TRASH_FULL_WARNING } from '../../protocol/trash.ts';
import { parseWholeNumber, resolveDestination } from '../arguments.ts';
import { call, getSession } from '../connection.ts';
import { describeApply, formatHeldPaths, printWithHeldStatus } from '../format/apply-result.ts';
import { EXIT, formatTable, print, printNote, printTable } from '../output.ts';
import { addBranchCommands } from './branches.ts';
import { type DiffOptions, printDiffs } from './diff.ts';

const NOTHING_TO_PULL =
  'No file was left in the sandbox at that path. "guesthouse changes TASK --left" lists what was.';

/** Reports an incomplete list through a warning and the exit status, so that it is never taken for a complete one. */
async function listChanges(task: string): Promise<Review> {
  const review = await call('changes/list', { task, refresh: true });
  const warning = `The sandbox may hold changes that are not listed. ${review.problem}`;
  if (review.incomplete && review.changes.length === 0) throw new Failure('sync_failed', warning);
  if (review.incomplete) process.exitCode = EXIT.held;
  if (review.problem) printNote(review.incomplete ? warning : review.problem);
  return review;
}

function describeMove({ movedFrom, movedTo }: Change): string {
  const ends = [movedFrom && `from ${movedFrom}`, movedTo && `to ${movedTo}`].filter(Boolean);
  return ends.length > 0 ? ` (moved ${ends.join(', ')})` : '';
}

function namesOrAll(paths: string[]): string[] | undefined {
  return paths.length > 0 ? paths : undefined;
}

interface SelectionOptions {
  hunk?: number[];
  fingerprint?: string;
}

function createHunkOption(): Option {
  return new Option('--hunk <n>', 'only this hunk of the one file, counted from 1 (repeatable)').argParser(
    (text, earlier: number[] = []) => {
      if (parseWholeNumber(text) === 0) throw new InvalidArgumentError('Hunks are counted from 1.');
      return [...earlier, parseWholeNumber(text) - 1];
    },
  );
}

function addReviewCommands(program: Command): void {
  program
    .command('changes <task>')
    .description("list what differs in a task's copy")
    .option('--left', 'list instead what was made at withheld paths and stays in the sandbox')
    .action(async (task: string, options: { left?: boolean }) => {
      const { changes, left, unavailable } = await listChanges(task);
      for (const { path, reason } of unavailable) printNote(`Not in the copy: ${escapeLine(path)}. ${reason}`);
      if (options.left)
        return printTable(left, 'Nothing was left in the sandbox.', ({ path, reason }) => [path, reason]);
      const rows = changes.map((change) => [
        change.kind,
        `${change.from ? `${getOldName(change)} -> ` : ''}${change.name}${change.type === 'folder' ? '/' : ''}${describeMove(change)}`,
        change.conflict
          ? 'CONFLICT'
          : (change.blocked ?? change.caution ?? (change.withheld ? 'kept out of the sandbox now' : '')),
      ]);
      const behind = left.length > 0 ? [`${plural(left.length, 'path')} left in the sandbox: see --left.`] : [];
      print(changes, [...formatTable(rows, 'No changes.'), ...behind]);
    });

  program
    .command('diff <task> [paths...]')
    .description('show the changes, from the real folder to the copy')
    .option('--no-documents', 'do not compare spreadsheets, documents and pictures, which needs the sandbox')
    .option('--no-drawing', 'do not draw pages, slides and sheets to see which look different, which is slow')
    .action(async (task: string, paths: string[], options: DiffOptions) => {
      const { fingerprint } = await listChanges(task);
      await printDiffs(task, await call('changes/diff', { task, names: namesOrAll(paths) }), fingerprint, options);
    });

  program
    .command('save <task> <path> <destination>')
    .description("save the task's version of a changed file somewhere else, without applying it")
    .action(async (task: string, name: string, destination: string) => {
      const file = await resolveDestination(destination, basename(name));
      const { peer } = await getSession();
      await peer.call('changes/list', { task, refresh: true });
      await saveChangedFile(peer, task, name, file);
      print({ file }, `Saved ${file}.`);
    });
}

function addDecisionCommands(program: Command): void {
  program
    .command('apply <task> [paths...]')
    .description('write changes to the real folder')
    .option('--yes', 'also those that always ask, though never a conflict')
    .addOption(createHunkOption())
    .option('--fingerprint <sha256>', 'only if the changes are still those that "diff" showed')
    .action(async (task: string, paths: string[], { yes, hunk, fingerprint }: SelectionOptions & { yes?: boolean }) => {
      const result = await call('changes/apply', { task, names: namesOrAll(paths), yes, hunks: hunk, fingerprint });
      printWithHeldStatus(result, describeApply(result, 'Applied'));
    });

  program
    .command('discard <task> [paths...]')
    .description('move changes from the copy to the trash')
    .addOption(createHunkOption())
    .option('--fingerprint <sha256>', 'only if the changes are still those that "diff" showed')
    .action(async (task: string, paths: string[], { hunk, fingerprint }: SelectionOptions) => {
      const result = await call('changes/discard', { task, names: namesOrAll(paths), hunks: hunk, fingerprint });
      print(
        result,
        `Discarded ${plural(result.discarded.length, 'change')}. ${describeRestoreHint(result.restorable)}`,
      );
    });

  program
    .command('resolve <task> <path>')
    .description('end a conflict')
    .addOption(
      new Option('--keep <side>', "your version, the task's, or a clean merge")
        .choices(['host', 'task', 'merge'])
        .makeOptionMandatory(),
    )
    .action(async (task: string, name: string, { keep }: { keep: 'host' | 'task' | 'merge' }) => {
      const { restorable } = await call('changes/resolve', { task, name, keep });
      print(
        { path: name, keep },
        keep === 'host'
          ? `Kept your version, and discarded the task's. ${describeRestoreHint(restorable)}`
          : 'Resolved. Apply it to change your folder.',
      );
    });

  program
    .command('pull <task> <path>')
    .description('turn what was left in the sandbox at an ignored path into changes')
    .action(async (task: string, name: string) => {
      const result = await call('changes/pull', { task, name });
      const { pulled, held } = result;
      const hint = pulled.length + held.length === 0 ? [NOTHING_TO_PULL] : [];
      printWithHeldStatus(result, [`Pulled ${plural(pulled.length, 'file')}.`, ...formatHeldPaths(held), ...hint]);
    });

  program
    .command('rename <task> <path> <new-path>')
    .description('give a new file of the task another path in its folder')
    .action(async (task: string, name: string, to: string) => {
      await call('changes/rename', { task, name, to });
      print({ path: to }, 'Renamed in the copy.');
    });
}

function describeRestoreHint(restorable: boolean): string {
  return restorable ? '"guesthouse trash" can bring that back.' : TRASH_FULL_WARNING;
}

export function addChangeCommands(program: Command): void {
  addReviewCommands(program);
  addDecisionCommands(program);
  addBranchCommands(program);
}
