import type { Command } from 'commander';
import { MAX_MEMORY_LENGTH, type MemoryVersion } from '../../protocol/memory.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { parseWholeNumber } from '../arguments.ts';
import { call } from '../connection.ts';
import { indent, print } from '../output.ts';
import { editText } from '../terminal/editor.ts';
import { getGivenText } from '../terminal/text-input.ts';

function formatHeading({ version, savedAt, proposedIn }: MemoryVersion): string {
  const author = proposedIn === null ? 'by you' : `proposed in "${escapeLine(proposedIn)}"`;
  return `Version ${version}, ${new Date(savedAt).toISOString()}, ${author}`;
}

function printSaved(saved: MemoryVersion): void {
  print(saved, `Version ${saved.version} is in force.`);
}

/** The instructions and the notes have the same subcommands. Those of the notes name a project first. */
function addSubcommands(parent: Command, noun: 'instructions' | 'notes'): void {
  const add = (name: string, isDefault = false): Command =>
    parent.command(noun === 'notes' ? `${name} <project>` : name, { isDefault });
  const getProject = (command: Command): string | undefined => (noun === 'notes' ? command.args[0] : undefined);

  const show = add('show', true).description(`print the ${noun}`);
  show.action(async () => {
    const memory = await call('memory/read', { project: getProject(show) });
    print(memory, memory.text);
  });

  const set = add('set')
    .argument('[text]', `up to ${MAX_MEMORY_LENGTH} characters; an empty text clears them`)
    .description(`replace the ${noun}`)
    .option('--file <file>', 'read the text from a file; - is standard input')
    .option('--if-version <number>', 'only if this version is still the latest', parseWholeNumber);
  set.action(async () => {
    const { file, ifVersion } = set.opts<{ file?: string; ifVersion?: number }>();
    const text = await getGivenText(set.processedArgs.at(-1), file);
    printSaved(await call('memory/save', { project: getProject(set), text, base: ifVersion }));
  });

  const edit = add('edit').description(`open the ${noun} in your editor`);
  edit.action(async () => {
    const project = getProject(edit);
    const { text, version: base } = await call('memory/read', { project });
    printSaved(await editText(`${noun}.md`, text, (edited) => call('memory/save', { project, text: edited, base })));
  });

  const history = add('history').description('list the versions, newest first, with what each changed');
  history.action(async () => {
    const versions = await call('memory/history', { project: getProject(history) });
    const lines = versions.flatMap((each) => [formatHeading(each), ...indent(each.diff.trimEnd().split('\n'))]);
    print(versions, lines.length > 0 ? lines : 'Nothing has been saved yet.');
  });

  const restore = add('restore')
    .argument('<version>', 'a number from the history', parseWholeNumber)
    .description('bring an earlier version back');
  restore.action(async () =>
    printSaved(await call('memory/restore', { project: getProject(restore), version: restore.processedArgs.at(-1) })),
  );
}

export function addMemoryCommands(program: Command): void {
  addSubcommands(
    program.command('instructions').description('your instructions to the agent, for all projects'),
    'instructions',
  );
  addSubcommands(
    program.command('notes').description("a project's notes; name a project by its id, or by one of its tasks"),
    'notes',
  );
}
