import type { Command } from 'commander';
import { Failure } from '../../protocol/failure.ts';
import { COMMAND_ORIGIN_LABELS, type CommandSummary, type SavedPrompt } from '../../protocol/slash-commands.ts';
import { collectValues, resolveUserPath } from '../arguments.ts';
import { call } from '../connection.ts';
import { print, printTable } from '../output.ts';
import { editText } from '../terminal/editor.ts';
import { getGivenText } from '../terminal/text-input.ts';

interface SaveOptions {
  file?: string;
  description?: string;
  argumentHint?: string;
  overwrite?: boolean;
}

function formatUsage({ name, argumentHint }: CommandSummary): string {
  return `/${name} ${argumentHint}`.trimEnd();
}

async function getPrompt(typed: string): Promise<SavedPrompt> {
  const name = typed.replace(/^\//, '');
  const prompt = (await call('prompt/list', {})).find((each) => each.name === name);
  if (!prompt) throw new Failure('not_found', `You have no prompt /${name}. "guesthouse prompts" lists them.`);
  return prompt;
}

function printSaved(prompt: SavedPrompt): void {
  print(prompt, `Saved /${prompt.name}.`);
}

export function addSlashCommands(program: Command): void {
  program
    .command('commands [task]')
    .description('list the slash commands of a task, or of a new one')
    .option('--folder <dir>', 'a folder of the new task (repeatable)', collectValues)
    .action(async (task: string | undefined, { folder = [] }: { folder?: string[] }) => {
      if (task !== undefined && folder.length > 0) throw new Failure('usage', 'Give either a task or --folder.');
      const commands = await call('command/list', { task, folders: folder.map(resolveUserPath) });
      printTable(commands, 'No commands.', (each) => [
        formatUsage(each),
        COMMAND_ORIGIN_LABELS[each.origin],
        each.description,
      ]);
    });

  const prompts = program.command('prompts').description('your saved prompts, which are slash commands in every task');

  prompts
    .command('list', { isDefault: true })
    .description('list them')
    .action(async () =>
      printTable(await call('prompt/list', {}), 'No saved prompts.', (each) => [formatUsage(each), each.description]),
    );

  prompts
    .command('show <name>')
    .description("print a prompt's text")
    .action(async (name: string) => {
      const prompt = await getPrompt(name);
      print(prompt, prompt.text);
    });

  prompts
    .command('add <name> [text]')
    .description('save a prompt; $ARGUMENTS in it stands for what follows the command, and $1 for its first word')
    .option('--file <file>', 'read the text from a file; - is standard input')
    .option('--description <text>', 'what the list of commands says about it')
    .option('--argument-hint <text>', 'what to type after the command')
    .option('--overwrite', 'replace a prompt of that name')
    .action(async (name: string, text: string | undefined, { file, ...options }: SaveOptions) =>
      printSaved(await call('prompt/save', { name, text: await getGivenText(text, file), ...options })),
    );

  prompts
    .command('edit <name>')
    .description("open a prompt's text in your editor")
    .action(async (name: string) => {
      const prompt = await getPrompt(name);
      const save = (text: string): Promise<SavedPrompt> =>
        call('prompt/save', { ...prompt, text, replaces: prompt.name });
      printSaved(await editText('prompt.md', prompt.text, save));
    });

  prompts
    .command('remove <name>')
    .description('delete a prompt')
    .action(async (name: string) => {
      const removed = await call('prompt/remove', { name });
      print(removed, `Removed /${removed.name}. Its text was:\n${removed.text}`);
    });
}
