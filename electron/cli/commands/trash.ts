import type { Command } from 'commander';
import { plural } from '../../protocol/format.ts';
import { TRASH_DAYS, type TrashRestoreResult } from '../../protocol/trash.ts';
import { call } from '../connection.ts';
import { formatHeldPaths, printWithHeldStatus } from '../format/apply-result.ts';
import { print, printTable } from '../output.ts';

function describeRestored({ task, kind, restored }: TrashRestoreResult): string {
  if (kind === 'task') return `Restored the task ${task}.`;
  if (kind === 'folder') return `The folder is connected to ${task} again, with its changes.`;
  const chat = kind === 'rewind' ? 'the chat and ' : '';
  return `Restored ${chat}${plural(restored.length, 'change')} in ${task}. Your folder has not changed.`;
}

export function addTrashCommands(program: Command): void {
  const trash = program
    .command('trash')
    .description(`what was rewound, discarded or removed in the last ${TRASH_DAYS} days`);

  trash
    .command('list [task]', { isDefault: true })
    .description('list it, newest first')
    .action(async (task: string | undefined) => {
      const entries = await call('trash/list', { task });
      printTable(entries, 'The trash is empty.', (entry) => [
        entry.id,
        entry.task,
        entry.kind,
        new Date(entry.createdAt).toLocaleString(),
        entry.title,
      ]);
    });

  trash
    .command('restore <id>')
    .description("take something back, by its id or by a removed task's")
    .option('--yes', "even if that copies a folder to the machine of the project's containers")
    .action(async (id: string, { yes }: { yes?: boolean }) => {
      const result = await call('trash/restore', { id, yes });
      printWithHeldStatus(result, [describeRestored(result), ...formatHeldPaths(result.held)]);
    });

  trash
    .command('empty [ids...]')
    .description("delete for good: these entries, all of a task's, or everything")
    .option('--yes', 'go ahead; without it, only tell what would be deleted')
    .action(async (ids: string[], { yes }: { yes?: boolean }) => {
      const result = await call('trash/empty', { ids: ids.length > 0 ? ids : undefined, yes });
      print(result, `Deleted ${plural(result.deleted.length, 'item')} for good.`);
    });
}
