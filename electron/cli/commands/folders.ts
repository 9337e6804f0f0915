import { Argument, type Command } from 'commander';
import type { SurveyResult } from '../../protocol/changes.ts';
import { formatBytes, plural } from '../../protocol/format.ts';
import type { Task } from '../../protocol/task.ts';
import { collectValues, parseWholeNumber, resolveUserPath } from '../arguments.ts';
import { call, readTask } from '../connection.ts';
import { formatTable, print, printTable } from '../output.ts';

function printFolders({ folders }: Task): void {
  printTable(folders, 'No folders.', ({ name, path, readOnly }) => [name, path, readOnly ? 'read-only' : '']);
}

function describeSurvey({ path, files, bytes, withheld, more, history, warnings, overrides }: SurveyResult): string[] {
  const rows = withheld.map((entry) => [
    `  ${entry.path}${entry.folder ? '/' : ''}`,
    `${entry.partial ? 'over ' : ''}${formatBytes(entry.bytes)}`,
    entry.reason,
  ]);
  const versions = history.map((entry) => [`  ${entry.path ?? '(a message)'}`, entry.commit ?? '', entry.reason]);
  return [
    `${path}: ${plural(files, 'file')} (${formatBytes(bytes)}) ${files === 1 ? 'goes' : 'go'} in.`,
    'Withheld:',
    ...formatTable(rows, '  nothing'),
    ...(more > 0 ? [`  and ${more} more`] : []),
    ...(history.length > 0 ? ["Withheld from git's history:", ...formatTable(versions)] : []),
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...overrides.map((override) => `Override: ${override.choice} ${override.path}`),
  ];
}

export function addFolderCommands(program: Command): void {
  const folders = program
    .command('folders <task>')
    .description("list a task's folders")
    .action(async (task: string) => printFolders(await readTask(task)));

  folders
    .command('add <task> <dir>')
    .description("connect a folder to the task's project")
    .option('--read-only', 'never write to it')
    .option('--yes', "even if that copies it to the machine of the project's containers")
    .action(async (task: string, path: string, options: { readOnly?: boolean; yes?: boolean }) =>
      printFolders(await call('folder/add', { task, path: resolveUserPath(path), ...options })),
    );

  folders
    .command('access <task> <name>')
    .description('make a folder read-only or read-write for this task, and keep its changes')
    .addArgument(new Argument('<access>').choices(['read-only', 'read-write']))
    .action(async (task: string, name: string, access: string) =>
      printFolders(await call('folder/access', { task, name, readOnly: access === 'read-only' })),
    );

  folders
    .command('rm <task> <name>')
    .description("disconnect a folder from the task's project, and move its changes to the trash")
    .option('--yes', 'even if it has work that is nowhere else')
    .action(async (task: string, name: string, { yes }: { yes?: boolean }) =>
      printFolders(await call('folder/remove', { task, name, yes })),
    );

  folders
    .command('retry <task>')
    .description('try again to copy what could not be copied into the sandbox')
    .action(async (task: string) => printFolders(await call('folder/retry', { task })));

  program
    .command('survey <dir>')
    .description('show what of a folder goes into a copy, and what is withheld')
    .option('--include <path>', 'let a withheld path or pattern in from now on (repeatable)', collectValues)
    .option('--exclude <path>', 'keep a path, or a pattern such as *.csv, out from now on (repeatable)', collectValues)
    .option('--default <path>', 'drop the override for a path (repeatable)', collectValues)
    .action(async (dir: string, options: Partial<Record<'include' | 'exclude' | 'default', string[]>>) => {
      const path = resolveUserPath(dir);
      for (const choice of ['default', 'include', 'exclude'] as const) {
        for (const entry of options[choice] ?? []) await call('folder/override', { path, entry, choice });
      }
      const survey = await call('folder/survey', { path });
      print(survey, describeSurvey(survey));
    });

  program
    .command('storage')
    .description('clean up the store of changes and undo data, and show its size')
    .option('--quota <megabytes>', 'how much to keep for undo, checkpoints and the trash', parseWholeNumber)
    .action(async ({ quota }: { quota?: number }) => {
      const storage = await call('storage/clean', { quota: quota && quota * 1024 * 1024 });
      print(storage, [
        `Undo, checkpoints and trash: ${formatBytes(storage.history)} of ${formatBytes(storage.quota)}`,
        `Changes that wait for review: ${formatBytes(storage.pending)}`,
      ]);
    });
}
