import { type Command, Option } from 'commander';
import { getAgentLabel, listAgentClaims } from '../../protocol/agents.ts';
import { Failure } from '../../protocol/failure.ts';
import { plural } from '../../protocol/format.ts';
import { getModeSummary, hasFullAccess } from '../../protocol/isolation.ts';
import type { Params } from '../../protocol/methods.ts';
import type { ServerChoice } from '../../protocol/models.ts';
import { Mode } from '../../protocol/modes.ts';
import { isCompactCommand } from '../../protocol/slash-commands.ts';
import { canRetry, describePauseCause, Isolation, MAIN_AGENT, type Task } from '../../protocol/task.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { type TurnResult, toJsonResult } from '../../protocol/turn-result.ts';
import { resolveUserPath } from '../arguments.ts';
import { call, readTask } from '../connection.ts';
import { formatAction } from '../format/action.ts';
import { formatAgent, listSignInSteps } from '../format/agent.ts';
import { formatWaitingPlan } from '../format/plan.ts';
import { formatProblem, toJsonError } from '../format/problem.ts';
import { describeTurnResult } from '../format/turn-result.ts';
import { EXIT, formatTable, indent, print, printNote, wantsJson } from '../output.ts';
import { canAskInPlace, followTask, stopOnInterrupt } from '../terminal/follow-task.ts';
import { watchForTemplateOffer } from '../terminal/template-offer.ts';
import { addAgentOptions, printAgentClaims, readAgentChoice, refuseEffortOption } from './agent-options.ts';
import { printStorageWarning } from './database.ts';
import { warnOfFullAccess } from './isolation.ts';
import { applyEffortOption, createEffortOption, formatEffort } from './models/effort.ts';
import { describeTaskServer, warnOfIgnoredAddress } from './models/servers.ts';
import { applyLimitOptions, formatUsage } from './models/usage.ts';
import { checkAttachments, uploadAttachments } from './task-files.ts';

type NewTask = Params<'task/create'>;

/**
 * Adds the flags of a new task, and returns a function that reads them. Folders keep their order across both folder
 * flags.
 */
export function addTaskOptions(command: Command, { allowsFullAccess = true } = {}): () => NewTask {
  const folders: NewTask['folders'] = [];
  const connect = (readOnly: boolean) => (path: string) => folders.push({ path: resolveUserPath(path), readOnly });
  command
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
    if (allowsFullAccess && hasFullAccess(isolation)) warnOfFullAccess();
    return { folders, mode, model, server, isolation };
  };
}

async function createTask(wanted: NewTask, command: Command): Promise<string> {
  const { id, agent } = await call('task/create', { ...wanted, ...readAgentChoice(command) });
  printAgentClaims(agent);
  await applyLimitOptions(id, command);
  await applyEffortOption(id, command);
  return id;
}

const PLAN_HELP = 'plan first: the agent can only read until you accept its plan';

interface SendOptions {
  detach?: boolean;
  plan?: boolean;
  attach?: string[];
}

function addSendOptions(command: Command): Command {
  const collect = (path: string, earlier: string[] = []): string[] => [...earlier, resolveUserPath(path)];
  return command
    .option('--detach', 'return at once')
    .option('--plan', PLAN_HELP)
    .option('--attach <file>', 'attach a file (repeatable)', collect);
}

async function sendPrompt(
  task: string,
  prompt: string,
  { detach, plan, attach: paths = [] }: SendOptions,
): Promise<void> {
  const attachments = await uploadAttachments(task, paths);
  const send = (): Promise<Task> => call('task/send', { task, prompt, attachments, planning: plan });
  await runTurn(task, send, { detach, attachments, keepsPlan: isCompactCommand(prompt) });
}

function listNextSteps(result: TurnResult): string[] {
  if (result.state === 'paused') return [`Run "guesthouse continue ${result.task}" to let it go on.`];
  return canRetry(result) ? [`Run "guesthouse retry ${result.task}" to take the turn up again.`] : [];
}

interface TurnOptions {
  detach?: boolean;
  /** The ids of the files that the user sends along. */
  attachments?: string[];
  /** Whether a plan that waits now will still wait after the start. */
  keepsPlan?: boolean;
}

/**
 * Starts a turn with `start`, and follows it to its end unless told to detach. Without a terminal to ask on, it also
 * returns when a plan waits.
 */
export async function runTurn(
  task: string,
  start: () => Promise<Task>,
  { detach, attachments = [], keepsPlan }: TurnOptions,
): Promise<void> {
  const begin = async (): Promise<Task> => {
    const started = await start();
    warnOfIgnoredAddress(started);
    return started;
  };
  if (detach) {
    const { state } = await begin();
    return print({ task, state, reply: '' }, task);
  }
  const known = new Set((await call('file/list', { task })).map(({ id }) => id));
  const printTemplateOffer = await watchForTemplateOffer(task);
  const unfollow = await followTask(task, keepsPlan);
  stopOnInterrupt(() => call('task/stop', { task }));
  const result = await begin()
    .then(() => call('task/wait', { task, until: canAskInPlace() ? 'ended' : 'planned', isWatched: true }))
    .finally(unfollow);
  const { plan, error } = result;
  // A command that exits with a failure always has `error`.
  const json = { ...toJsonResult(result, process.platform), ...(error && { error: toJsonError(error) }) };
  print(json, plan ? formatWaitingPlan(task, plan.text) : '');
  if (!plan) await printTemplateOffer();
  for (const { id, name } of await call('file/list', { task }))
    if (!known.has(id) && !attachments.includes(id))
      printNote(`\nThe agent offers ${escapeLine(name)}. Save it with "guesthouse take ${task} ${id} ."`);
  const waiting = result.waiting.filter(({ kind }) => kind !== 'plan');
  for (const line of describeTurnResult({ ...result, waiting })) printNote(`\n${line}`);
  if (!error) return;
  process.exitCode = EXIT.failed;
  // The cause of a pause is a notice in the chat, so it has been printed already.
  if (!wantsJson && result.state !== 'paused') printNote(`${formatProblem(error)}\nThe task is ${task}.`);
  for (const line of [...listSignInSteps(await readTask(task)), ...listNextSteps(result)]) printNote(line);
}

function describeTaskState(task: Task): string {
  return task.state === 'paused' ? `paused (${describePauseCause(task)})` : task.state;
}

function formatSettings({ mode, planning, agent, model, effort, sandbox }: Task): string {
  return [
    `mode ${mode}${planning ? ' (plan first)' : ''}`,
    `model ${model ?? (agent?.subscription ? 'chosen by the agent' : 'not chosen')}`,
    ...(agent ? [] : [`effort ${effort.level}`]),
    `sandbox ${sandbox.mechanism ?? sandbox.state}`,
  ].join(', ');
}

function formatTask(task: Task): string[] {
  const { agent } = task;
  return [
    `${task.id}  ${describeTaskState(task)}  ${task.title}`,
    ...(agent ? [`agent ${formatAgent(agent)}`, ...indent(listAgentClaims(agent))] : []),
    formatSettings(task),
    ...(agent?.subscription ? [] : [`model server ${describeTaskServer(task)}`]),
    hasFullAccess(task.isolation) ? 'FULL ACCESS: no isolation' : `isolation ${task.isolation}`,
    agent?.subscription ? 'tokens and cost not counted' : formatUsage(task.usage),
    ...task.folders.map(({ name, path, readOnly }) => `folder ${name}: ${path}${readOnly ? ' (read-only)' : ''}`),
  ];
}

export function addTaskCommands(program: Command): void {
  const create = program.command('new').description('make a task').option('--plan', PLAN_HELP);
  const newTask = addTaskOptions(create);
  addAgentOptions(create);
  create.action(async ({ plan, subscription }: { plan?: boolean; subscription?: boolean }) => {
    const id = await createTask({ ...newTask(), planning: plan }, create);
    print({ task: id }, id);
    if (subscription) printNote(`Sign in with "guesthouse agents sign-in ${id}".`);
  });

  const run = addSendOptions(program.command('run <prompt>').description('make a task and send it a request'));
  const runTask = addTaskOptions(run);
  addAgentOptions(run);
  run.action(async (prompt: string, options: SendOptions) => {
    if (!prompt.trim() && !options.attach) throw new Failure('usage', 'The message is empty.');
    if (isCompactCommand(prompt)) throw new Failure('usage', 'A new task has nothing to summarise.');
    await checkAttachments(options.attach ?? []);
    const id = await createTask({ ...runTask(), planning: options.plan }, run);
    await sendPrompt(id, prompt, options);
  });

  addSendOptions(program.command('send <task> <prompt>'))
    .option('--no-plan', 'turn Plan first off')
    .description('send a request, and follow the turn to its end')
    .action(sendPrompt);

  program
    .command('continue <task>')
    .description('let a paused turn go on, or send what Stop left queued, and follow the turn to its end')
    .option('--detach', 'return at once')
    .action((task: string, options: TurnOptions) => runTurn(task, () => call('task/continue', { task }), options));

  program
    .command('retry <task>')
    .description('take a failed or interrupted turn up where it stopped, and follow it to its end')
    .option('--detach', 'return at once')
    .action((task: string, options: TurnOptions) => runTurn(task, () => call('task/retry', { task }), options));

  program
    .command('unqueue <task>')
    .description('delete the messages that the agent has not read')
    .action(async (task: string) => {
      const { removed } = await call('task/unqueue', { task });
      print({ task, removed }, `Deleted ${plural(removed, 'queued message')}.`);
    });

  program
    .command('wait <task>')
    .description('wait until a task is not running')
    .action(async (task: string) => {
      const result = await call('task/wait', { task, until: 'settled' });
      const { state, error } = result;
      print(toJsonResult(result, process.platform), [
        state,
        ...(error ? [formatProblem(error), ...listSignInSteps(await readTask(task))] : []),
        ...listNextSteps(result),
        ...describeTurnResult(result),
      ]);
    });

  program
    .command('stop <task>')
    .description('stop the turn in progress')
    .action(async (task: string) => {
      const { state } = await call('task/stop', { task });
      print({ task, state }, state);
      // The task of a set-up script is deleted as it stops.
      const read = await call('task/read', { task }).catch(() => null);
      const queued = read?.messages.filter((message) => message.state === 'queued') ?? [];
      if (queued.length > 0)
        printNote(
          `The agent has not read ${plural(queued.length, 'queued message')}. Send with "guesthouse continue ${task}", or delete with "guesthouse unqueue ${task}".`,
        );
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
      await printStorageWarning();
      const namesAgents = tasks.some(({ agent }) => agent);
      const rows = tasks.map((task) => [
        task.id,
        (task.archived ? 'archived' : describeTaskState(task)) + (hasFullAccess(task.isolation) ? ', FULL ACCESS' : ''),
        ...(namesAgents ? [task.agent ? formatAgent(task.agent) : 'built-in agent'] : []),
        task.folders.map(({ name }) => name).join(', '),
        task.title,
      ]);
      print(
        tasks.map((task) => ({ task: task.id, ...task })),
        formatTable(rows, 'No tasks.'),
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
              ? `${entry.role}${entry.state === 'queued' ? ' (queued, not read yet)' : ''}: ${entry.text}${entry.expansion ? `\n${entry.expansion}`.replaceAll('\n', '\n  | ') : ''}`
              : `${formatAction(entry)} (${entry.state})${entry.output && `\n${entry.output}`.replaceAll('\n', '\n  | ')}`;
          return `\n${entry.agent === MAIN_AGENT ? text : text.replace(/^/gm, '    ')}`;
        });
      print({ task: id, ...task, messages, actions }, [...formatTask(task), ...lines]);
    });

  program
    .command('mode <task> [mode]')
    .description(`show or switch a task's mode: ${Mode.options.join(', ')}`)
    .action(async (task: string, wanted: Mode | undefined) => {
      const { mode, isolation, agent } = await call('task/configure', { task, mode: wanted });
      print({ task, mode }, `${mode}: ${getModeSummary(mode, isolation, agent)}`);
    });

  program
    .command('model <task> [provider/name]')
    .description("show or switch a task's model, or move the task to another server")
    .option('--server <name>', 'send its whole conversation to this stored server from now on')
    .option('--url <address>', 'or to this address')
    .addOption(createEffortOption())
    .action(async (task: string, wanted: string | undefined, choice: ServerChoice, command: Command) => {
      const { agent } = await call('task/configure', { task });
      if (agent) refuseEffortOption(command, agent.name);
      const configured = await call('task/configure', { task, model: wanted, server: choice.server, url: choice.url });
      const effort = agent ? null : await applyEffortOption(task, command);
      const { model, server } = configured;
      const none = agent?.subscription ? `${getAgentLabel(agent.name)} chooses its own model.` : 'No model is chosen.';
      print({ task, model, server, effort }, model ?? none);
      if (effort) printNote(formatEffort(effort));
      if (server?.state === 'ready')
        printNote(`Its conversation, with all its history, goes to ${describeTaskServer(configured)}.`);
      else if (model) printNote(`Its server: ${describeTaskServer(configured)}.`);
    });
}
