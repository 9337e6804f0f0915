import { basename } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { saveResult } from '../client/save.ts';
import { type FileDiff, oldNameOf, type Review } from '../protocol/changes.ts';
import { Failure, messageOf } from '../protocol/failure.ts';
import { plural } from '../protocol/format.ts';
import type { Comparison } from '../protocol/review.ts';
import { NO_ROOM_IN_TRASH } from '../protocol/trash.ts';
import { visibleLine } from '../protocol/visible.ts';
import { resolveDestination, wholeNumber } from './arguments.ts';
import { addBranchCommands } from './branches.ts';
import { call, engine } from './connection.ts';
import { comparisonLines } from './documents.ts';
import { asJson, EXIT, print, table, tell } from './output.ts';
import { describeApply, heldLines, report } from './results.ts';

/** Reports an incomplete list through a warning and the exit status, so that it is never taken for a complete one. */
async function listChanges(task: string): Promise<Review> {
  const review = await call('changes/list', { task, refresh: true });
  const gap = `The sandbox may hold changes that are not listed. ${review.problem}`;
  if (review.incomplete && review.changes.length === 0) throw new Failure('sync_failed', gap);
  if (review.incomplete) process.exitCode = EXIT.held;
  if (review.problem) tell(review.incomplete ? gap : review.problem);
  return review;
}

function named(paths: string[]): string[] | undefined {
  return paths.length > 0 ? paths : undefined;
}

interface Choice {
  hunk?: number[];
  fingerprint?: string;
}

function hunkOption(): Option {
  return new Option('--hunk <n>', 'only this hunk of the one file, counted from 1 (repeatable)').argParser(
    (text, earlier: number[] = []) => {
      if (wholeNumber(text) === 0) throw new InvalidArgumentError('Hunks are counted from 1.');
      return [...earlier, wholeNumber(text) - 1];
    },
  );
}

type Compared = FileDiff & { comparison?: Comparison };

/** Everything but the hunks is printed as a comment, so that programs that read patches skip it. */
function diffLines({ name, notes, hunks, merge, comparison }: Compared): string[] {
  const comments = [
    ...notes,
    ...(merge === null ? [] : ['This conflict can be merged cleanly.']),
    ...(comparison ? comparisonLines(comparison) : []),
  ];
  return [
    `--- a/${visibleLine(name)}\n+++ b/${visibleLine(name)}`,
    ...comments.map((comment) => `# ${visibleLine(comment)}`),
    // Carriage returns are escaped, so that a changed line ending is visible.
    ...(hunks ? [hunks.replaceAll('\r', visibleLine('\r')).replace(/\n$/, '')] : []),
  ];
}

function addReviewCommands(program: Command): void {
  program
    .command('changes <task>')
    .description("list what differs in a task's copy")
    .option('--left', 'list instead what was made at withheld paths and stays in the sandbox')
    .action(async (task: string, options: { left?: boolean }) => {
      const { changes, left, unavailable } = await listChanges(task);
      for (const { path, reason } of unavailable) tell(`Not in the copy: ${visibleLine(path)}. ${reason}`);
      if (options.left)
        return print(
          left,
          table(
            left.map(({ path, reason }) => [path, reason]),
            'Nothing was left in the sandbox.',
          ),
        );
      const rows = changes.map((change) => [
        change.kind,
        `${change.from ? `${oldNameOf(change)} -> ` : ''}${change.name}${change.type === 'folder' ? '/' : ''}`,
        change.conflict
          ? 'CONFLICT'
          : (change.blocked ?? change.caution ?? (change.withheld ? 'kept out of the sandbox now' : '')),
      ]);
      const behind = left.length > 0 ? [`${plural(left.length, 'path')} left in the sandbox: see --left.`] : [];
      print(changes, [...table(rows, 'No changes.'), ...behind]);
    });

  program
    .command('diff <task> [paths...]')
    .description('show the changes, from the real folder to the copy')
    .option('--no-documents', 'do not compare spreadsheets, documents and pictures, which needs the sandbox')
    .action(async (task: string, paths: string[], { documents }: { documents: boolean }) => {
      const { fingerprint } = await listChanges(task);
      const diffs: Compared[] = await call('changes/diff', { task, names: named(paths) });
      for (const diff of documents ? diffs.filter(({ document }) => document) : []) {
        tell(`Reading ${visibleLine(diff.name)} in the sandbox…`);
        try {
          diff.comparison = await call('changes/compare', {
            task,
            name: diff.name,
            version: diff.version,
          });
        } catch (error) {
          diff.notes.push(`Not compared. ${messageOf(error)}`);
        }
      }
      print(
        diffs.map((diff) => ({ ...diff, fingerprint })),
        diffs.length > 0 ? diffs.flatMap(diffLines) : 'No changes.',
      );
      if (diffs.length > 0 && !asJson) tell(`To apply or discard only what you saw, add --fingerprint ${fingerprint}`);
    });

  program
    .command('save <task> <path> <destination>')
    .description("save the task's version of a changed file somewhere else, without applying it")
    .action(async (task: string, name: string, destination: string) => {
      const file = await resolveDestination(destination, basename(name));
      const { peer } = await engine();
      await peer.call('changes/list', { task, refresh: true });
      await saveResult(peer, task, name, file);
      print({ file }, `Saved ${file}.`);
    });
}

function addDecisionCommands(program: Command): void {
  program
    .command('apply <task> [paths...]')
    .description('write changes to the real folder')
    .option('--yes', 'also those that always ask, though never a conflict')
    .addOption(hunkOption())
    .option('--fingerprint <sha256>', 'only if the changes are still those that "diff" showed')
    .action(async (task: string, paths: string[], { yes, hunk, fingerprint }: Choice & { yes?: boolean }) => {
      const result = await call('changes/apply', { task, names: named(paths), yes, hunks: hunk, fingerprint });
      report(result, describeApply(result, 'Applied'));
    });

  program
    .command('discard <task> [paths...]')
    .description('move changes from the copy to the trash')
    .addOption(hunkOption())
    .option('--fingerprint <sha256>', 'only if the changes are still those that "diff" showed')
    .action(async (task: string, paths: string[], { hunk, fingerprint }: Choice) => {
      const result = await call('changes/discard', { task, names: named(paths), hunks: hunk, fingerprint });
      print(result, `Discarded ${plural(result.discarded.length, 'change')}. ${wayBack(result.restorable)}`);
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
          ? `Kept your version, and discarded the task's. ${wayBack(restorable)}`
          : 'Resolved. Apply it to change your folder.',
      );
    });

  program
    .command('pull <task> <path>')
    .description('turn what was left in the sandbox at an ignored path into changes')
    .action(async (task: string, name: string) => {
      const result = await call('changes/pull', { task, name });
      report(result, [`Pulled ${plural(result.pulled.length, 'file')}.`, ...heldLines(result.held)]);
    });

  program
    .command('rename <task> <path> <new-path>')
    .description('give a new file of the task another path in its folder')
    .action(async (task: string, name: string, to: string) => {
      await call('changes/rename', { task, name, to });
      print({ path: to }, 'Renamed in the copy.');
    });
}

function wayBack(restorable: boolean): string {
  return restorable ? '"guesthouse trash" can bring that back.' : NO_ROOM_IN_TRASH;
}

export function addChangeCommands(program: Command): void {
  addReviewCommands(program);
  addDecisionCommands(program);
  addBranchCommands(program);
}
