import type { Command } from 'commander';
import { exportMarkdown } from '../protocol/export.ts';
import { addPrepareCommands } from './prepare.ts';
import { asJson, call, plural, print, table, wholeNumber } from './shared.ts';
import { addUpkeepCommands } from './upkeep.ts';

export function addDeskCommands(program: Command): void {
  addUpkeepCommands(program);
  addPrepareCommands(program);

  program
    .command('title <task> <title>')
    .description('give a task another name')
    .action(async (task: string, wanted: string) => {
      const { title } = await call('task/rename', { task, title: wanted });
      print({ task, title }, title);
    });

  program
    .command('archive <task>')
    .description('put a task away, with all that it holds')
    .option('--undo', 'bring it back')
    .action(async (task: string, { undo = false }) => {
      const { archived } = await call('task/archive', { task, archived: !undo });
      print({ task, archived }, archived ? `Archived ${task}.` : `${task} is back.`);
    });

  program
    .command('search <text>')
    .description('find tasks by their names, folders and messages')
    .action(async (text: string) => {
      const [found, tasks] = await Promise.all([call('task/search', { text }), call('task/list', {})]);
      const titles = new Map(tasks.map(({ id, title }) => [id, title]));
      const rows = found.map(({ task, excerpt }) => [task, titles.get(task) ?? '', excerpt]);
      print(found, table(rows, 'No task matches.'));
    });

  program
    .command('export <task>')
    .description("print a task's conversation as Markdown")
    .action(async (task: string) => {
      const markdown = await exportMarkdown(await call('task/read', { task }));
      if (asJson) print({ markdown }, '');
      else process.stdout.write(markdown);
    });

  program
    .command('accelerator [name]')
    .description('show or choose how VMs run: auto, tcg (software emulation), or a hardware accelerator such as kvm')
    .action(async (choose?: string) => {
      const result = await call('sandbox/accelerator', { choose });
      const overridden = result.fromVariable ? ', from GUESTHOUSE_ACCELERATOR, which overrides the setting' : '';
      print(result, `${result.accelerator}${overridden}. This system has ${result.choices.join(', ')}.`);
    });

  program
    .command('size')
    .description('show or set the size of sandboxes that start from now on')
    .option('--memory <mb>', 'memory, in MB', wholeNumber)
    .option('--cpus <count>', 'processors; an emulated sandbox always has one', wholeNumber)
    .action(async ({ memory, cpus }: { memory?: number; cpus?: number }) => {
      const now = (await call('sandbox/size', {})).size;
      const wanted =
        (memory ?? cpus) === undefined ? undefined : { memoryMb: memory ?? now.memoryMb, cpus: cpus ?? now.cpus };
      const { size, atOnce } = await call('sandbox/size', { size: wanted });
      print({ ...size, atOnce }, `${size.memoryMb} MB, ${plural(size.cpus, 'processor')}. ${atOnce} can run at once.`);
    });
}
