import type { Command } from 'commander';
import type { ApplyRecord } from '../../protocol/changes.ts';
import { plural } from '../../protocol/format.ts';
import { parseWholeNumber } from '../arguments.ts';
import { call } from '../connection.ts';
import { describeApply, formatHeldPaths, printWithHeldStatus } from '../format/apply-result.ts';
import { formatTable, indent, print, printTable } from '../output.ts';

function formatApply({ number, createdAt, state, files }: ApplyRecord): string[] {
  const rows = files.map(({ kind, from, name, undone }) => [
    kind,
    from === undefined ? name : `${from} -> ${name}`,
    undone && state !== 'undone' ? 'undone' : '',
  ]);
  return [`Apply ${number}, ${new Date(createdAt).toLocaleString()}: ${state}`, ...indent(formatTable(rows))];
}

/** Adds the commands that list and undo applies, and that list and rewind to checkpoints. */
export function addHistoryCommands(program: Command): void {
  program
    .command('applies <task>')
    .description("list a task's applies with their files, newest first")
    .action(async (task: string) => {
      const applies = await call('changes/history', { task });
      print(applies, applies.length > 0 ? applies.flatMap(formatApply) : 'Nothing has been applied.');
    });

  program
    .command('undo')
    .description('take back an apply')
    .argument('<task>')
    .argument('[n]', 'its number in "applies"; without it, the latest that is not wholly undone', parseWholeNumber)
    .action(async (task: string, number: number | undefined) => {
      const result = await call('changes/undo', { task, number });
      printWithHeldStatus(result, describeApply(result, 'Undid', true));
    });

  program
    .command('checkpoints <task>')
    .description('list the turns that a task can go back or forward to')
    .action(async (task: string) => {
      const checkpoints = await call('checkpoint/list', { task });
      printTable(checkpoints, '', ({ number, createdAt, title, rewound }) => [
        String(number),
        new Date(createdAt).toLocaleString(),
        rewound ? `(rewound) ${title}` : title,
      ]);
    });

  program
    .command('rewind')
    .description('take the copy and the chat back, or forward again, to the end of a turn; 0 is the start')
    .argument('<task>')
    .argument('<n>', 'a checkpoint', parseWholeNumber)
    .action(async (task: string, number: number) => {
      const result = await call('checkpoint/rewind', { task, number });
      printWithHeldStatus(result, [
        `Rewound ${plural(result.restored.length, 'change')} in the copy. Your folder has not changed.`,
        ...formatHeldPaths(result.held),
        ...(result.from === number ? [] : [`"guesthouse rewind ${task} ${result.from}" takes this back.`]),
      ]);
    });
}
