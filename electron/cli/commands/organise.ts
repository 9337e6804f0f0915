import type { Command } from 'commander';
import { exportMarkdown } from '../../protocol/text/chat-export.ts';
import { call } from '../connection.ts';
import { print, printTable, wantsJson } from '../output.ts';

export function addOrganiseCommands(program: Command): void {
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
    .command('search <words...>')
    .description("find the tasks that have all these words in their names, folders, messages or attachments' names")
    .action(async (words: string[]) => {
      const text = words.join(' ');
      const [found, tasks] = await Promise.all([call('task/search', { text }), call('task/list', {})]);
      const titles = new Map(tasks.map(({ id, title }) => [id, title]));
      printTable(found, 'No task matches.', ({ task, excerpt }) => [task, titles.get(task) ?? '', excerpt]);
    });

  program
    .command('export <task>')
    .description("print a task's conversation as Markdown")
    .action(async (task: string) => {
      const markdown = await exportMarkdown(await call('task/read', { task }));
      if (wantsJson) print({ markdown }, '');
      else process.stdout.write(markdown);
    });
}
