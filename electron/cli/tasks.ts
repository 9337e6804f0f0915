import { type Command, Option } from 'commander';
import { Failure } from '../protocol/failure.ts';
import { plural } from '../protocol/format.ts';
import { hasFullAccess, summaryOf } from '../protocol/isolation.ts';
import type { Params } from '../protocol/methods.ts';
import type { ServerChoice } from '../protocol/models.ts';
import { Mode } from '../protocol/modes.ts';
import { causeOfPause, Isolation, MAIN_AGENT, type Task } from '../protocol/task.ts';
import { visibleLine } from '../protocol/visible.ts';
import { absolute } from './arguments.ts';
import { account } from './card.ts';
import { call } from './connection.ts';
import { tellStorageWarning } from './database.ts';
import { follow } from './follow.ts';
import { attach, checkAttachments } from './handover.ts';
import { warnOfFullAccess } from './isolation.ts';
import { serverOf, tellOfIgnoredAddress } from './model-servers.ts';
import { asJson, EXIT, print, table, tell } from './output.ts';
import { addLimitOptions, limitIfAsked, usageLine } from './usage.ts';

type NewTask = Params<'task/create'>;

/**
 * Adds the flags of a new task, and returns a function that reads them. Folders keep their order across both folder
 * flags.
 */
export function addTaskOptions(command: Command): () => NewTask {
  const folders: NewTask['folders'] = [];
  const connect = (readOnly: boolean) => (path: string) => folders.push({ path: absolute(path), readOnly });
  addLimitOptions(command)
    .option('--folder <dir>', 'connect a folder (repeatable)', connect(false))
    .option('--read-only <dir>', 'connect a folder that is never written to (repeatable)', connect(true))
    .addOption(new Option('--mode <mode>', 'what runs without a question').choices(Mode.options))
    .option('--model <provider/name>', 'see "guesthouse models"')
    .option('--server <name>', 'see "guesthouse models servers"')
    .addOption(
      new Option('--isolation <kind>', 'what the agent runs in; "none" is full access').choices(Isolation.options),
    );
  return () => {
    const { mode, model, server, isolation } = command.opts<Omit<NewTask, 'folders'>>();
    if (hasFullAccess(isolation)) warnOfFullAccess();
    return { folders, mode, model, server, isolation };
  };
}

interface Sending {
  detach?: boolean;
  attach?: string[];
}

function addSendingOptions(command: Command): Command {
  const collect = (path: string, earlier: string[] = []): string[] => [...earlier, absolute(path)];
  return command.option('--detach', 'return at once').option('--attach <file>', 'attach a file (repeatable)', collect);
}

async function send(task: string, prompt: string, { detach, attach: paths = [] }: Sending): Promise<void> {
  const attachments = await attach(task, paths);
  await runTurn(task, () => call('task/send', { task, prompt, attachments }), detach, attachments);
}

function howToContinue(task: string): string {
  return `Run "guesthouse continue ${task}" to let it go on.`;
}

/** Starts a turn with `start`, and follows it to its end unless told to detach. */
async function runTurn(
  task: string,
  start: () => Promise<Task>,
  detach = false,
  attachments: string[] = [],
): Promise<void> {
  const begin = async (): Promise<Task> => {
    const started = await start();
    tellOfIgnoredAddress(started);
    return started;
  };
  if (detach) {
    const { state } = await begin();
    return print({ task, state, reply: '' }, task);
  }
  const known = new Set((await call('file/list', { task })).map(({ id }) => id));
  const unfollow = await follow(task);
  process.once('SIGINT', () => {
    tell('\nStopping. Press Ctrl-C again to leave at once.');
    call('task/stop', { task }).catch(() => {});
  });
  const { state, outcome, reply, error } = await begin()
    .then(() => call('task/wait', { task, until: 'ended' }))
    .finally(unfollow);
  print({ task, state, outcome, reply, ...(error ? { error } : {}) }, '');
  if (error) {
    process.exitCode = EXIT.failed;
    // The cause of a pause is a notice in the chat, so it has been printed already.
    if (state === 'paused') tell(howToContinue(task));
    else if (!asJson) tell(`${error.message}\nThe task is ${task}.`);
    return;
  }
  for (const { id, name } of await call('file/list', { task }))
    if (!known.has(id) && !attachments.includes(id))
      tell(`\nThe agent offers ${visibleLine(name)}. Save it with "guesthouse take ${task} ${id} ."`);
  const { changes } = await call('changes/list', { task });
  if (changes.length > 0)
    tell(
      `\n${plural(changes.length, 'change')} not yet in your folder. See "guesthouse diff ${task}", then "guesthouse apply ${task}".`,
    );
}

function stateOf(task: Task): string {
  return task.state === 'paused' ? `paused (${causeOfPause(task)})` : task.state;
}

function describe(task: Task): string[] {
  return [
    `${task.id}  ${stateOf(task)}  ${task.title}`,
    `mode ${task.mode}, model ${task.model ?? 'not chosen'}, sandbox ${task.sandbox.mechanism ?? task.sandbox.state}`,
    `model server ${serverOf(task)}`,
    hasFullAccess(task.isolation) ? 'FULL ACCESS: no isolation' : `isolation ${task.isolation}`,
    usageLine(task.usage),
    ...task.folders.map(({ name, path, readOnly }) => `folder ${name}: ${path}${readOnly ? ' (read-only)' : ''}`),
  ];
}

export function addTaskCommands(program: Command): void {
  const create = program.command('new').description('make a task');
  const newTask = addTaskOptions(create);
  create.action(async () => {
    const { id } = await call('task/create', newTask());
    await limitIfAsked(id, create);
    print({ task: id }, id);
  });

  const run = addSendingOptions(program.command('run <prompt>').description('make a task and send it a request'));
  const runTask = addTaskOptions(run);
  run.action(async (prompt: string, options: Sending) => {
    if (!prompt.trim() && !options.attach) throw new Failure('usage', 'The message is empty.');
    await checkAttachments(options.attach ?? []);
    const { id } = await call('task/create', runTask());
    await limitIfAsked(id, run);
    await send(id, prompt, options);
  });

  addSendingOptions(program.command('send <task> <prompt>'))
    .description('send a request, and follow the turn to its end')
    .action(send);

  program
    .command('continue <task>')
    .description('let a paused turn go on, and follow it to its end')
    .option('--detach', 'return at once')
    .action((task: string, { detach }: Sending) => runTurn(task, () => call('task/continue', { task }), detach));

  program
    .command('wait <task>')
    .description('wait until a task is not running')
    .action(async (task: string) => {
      const { state, outcome, error } = await call('task/wait', { task, until: 'settled' });
      const lines = [state, ...(error ? [error.message] : []), ...(state === 'paused' ? [howToContinue(task)] : [])];
      print({ state, outcome, ...(error ? { failure: error } : {}) }, lines);
    });

  program
    .command('stop <task>')
    .description('stop the turn in progress')
    .action(async (task: string) => {
      const { state } = await call('task/stop', { task });
      print({ task, state }, state);
    });

  program
    .command('rm <task>')
    .description('move a task to the trash, with its chat, its sandbox and its undo')
    .option('--yes', 'even if it has work that is nowhere else')
    .action(async (task: string, { yes = false }) => {
      await call('task/remove', { task, yes });
      print({ task }, `Moved ${task} to the trash. "guesthouse trash restore ${task}" brings it back.`);
    });

  program
    .command('tasks')
    .description('list tasks, newest first')
    .action(async () => {
      const tasks = await call('task/list', {});
      await tellStorageWarning();
      const rows = tasks.map((task) => [
        task.id,
        (task.archived ? 'archived' : stateOf(task)) + (hasFullAccess(task.isolation) ? ', FULL ACCESS' : ''),
        task.folders.map(({ name }) => name).join(', '),
        task.title,
      ]);
      print(
        tasks.map((task) => ({ task: task.id, ...task })),
        table(rows, 'No tasks.'),
      );
    });

  program
    .command('show <task>')
    .description('show a task with its conversation')
    .action(async (id: string) => {
      const { task, messages, actions } = await call('task/read', { task: id });
      const lines = [...messages, ...actions]
        .sort((a, b) => a.position - b.position)
        .map((entry) => {
          const text =
            'role' in entry
              ? `${entry.role}: ${entry.text}`
              : `${account(entry)} (${entry.state})${entry.output && `\n${entry.output}`.replaceAll('\n', '\n  | ')}`;
          return `\n${entry.agent === MAIN_AGENT ? text : text.replace(/^/gm, '    ')}`;
        });
      print({ task: id, ...task, messages, actions }, [...describe(task), ...lines]);
    });

  program
    .command('mode <task> [mode]')
    .description(`show or switch a task's mode: ${Mode.options.join(', ')}`)
    .action(async (task: string, wanted: Mode | undefined) => {
      const { mode, isolation } = await call('task/configure', { task, mode: wanted });
      print({ task, mode }, `${mode}: ${summaryOf(mode, isolation)}`);
    });

  program
    .command('model <task> [provider/name]')
    .description("show or switch a task's model, or move the task to another server")
    .option('--server <name>', 'send its whole conversation to this stored server from now on')
    .option('--url <address>', 'or to this address')
    .action(async (task: string, wanted: string | undefined, choice: ServerChoice) => {
      const configured = await call('task/configure', { task, model: wanted, ...choice });
      const { model, server } = configured;
      print({ task, model, server }, model ?? 'No model is chosen.');
      if (server?.state === 'ready') tell(`Its conversation, with all its history, goes to ${serverOf(configured)}.`);
      else if (model) tell(`Its server: ${serverOf(configured)}.`);
    });
}
