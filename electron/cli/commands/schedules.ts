import type { Command } from 'commander';
import type { EffortChoice } from '../../protocol/effort.ts';
import { Failure } from '../../protocol/failure.ts';
import { getModeSummary } from '../../protocol/isolation.ts';
import { DEFAULT_MODE } from '../../protocol/modes.ts';
import {
  describeCeiling,
  RUN_CAUSE_LABELS,
  type Schedule,
  type ScheduleInput,
  type ScheduleRun,
  toTaskAgent,
} from '../../protocol/schedules.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { resolveUserPath } from '../arguments.ts';
import { call } from '../connection.ts';
import { indent, print, printNote, printTable } from '../output.ts';
import { addAgentOptions, printAgentClaims, readAgentChoice } from './agent-options.ts';
import { hasLimitOptions, readLimitOptions } from './models/usage.ts';
import { addTaskOptions } from './tasks.ts';

interface ScheduleOptions {
  cron?: string | false;
  watch?: string | false;
  name?: string;
  plan?: boolean;
  effort?: EffortChoice;
  agent?: string;
}

function formatTime(at: number): string {
  return new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
}

function describeWhen({ times, watch }: Schedule): string {
  return [times?.words, watch && `When files arrive in ${watch}`].filter(Boolean).join('. ');
}

function describeRun({ state, outcome }: ScheduleRun): string {
  return state === 'running' || state === 'waiting' ? state : (outcome ?? 'starting');
}

function describeState({ pause, isQueued, times }: Schedule): string {
  if (pause) return 'paused';
  if (isQueued) return 'due, after the run before it';
  return times?.next[0] === undefined ? 'watching' : `next ${formatTime(times.next[0])}`;
}

function listProblems({ id, pause, obstacle }: Schedule): string[] {
  const paused = pause && pause.by !== 'user' ? [pause.message, `Go on with "guesthouse schedules resume ${id}".`] : [];
  return [...paused, ...(obstacle ? [`It cannot run. ${obstacle.message}`] : [])].map(escapeLine);
}

function formatSchedule(schedule: Schedule): string[] {
  const { folders, mode = DEFAULT_MODE, isolation = 'vm', model, serverUrl, times, ceiling } = schedule;
  return [
    `${describeWhen(schedule)}.`,
    ...(times ? [`Next, in ${times.zone}: ${times.next.slice(0, 3).map(formatTime).join('; ')}`] : []),
    ...folders.map(({ path, readOnly }) => `Folder ${path}${readOnly ? ' (read-only)' : ''}`),
    `Mode ${mode}: ${getModeSummary(mode, isolation, toTaskAgent(schedule.agent))}`,
    ...(model ? [`Model ${model}${serverUrl ? ` at ${serverUrl}` : ''}`] : []),
    describeCeiling(ceiling),
    ...listProblems(schedule),
  ];
}

/** Adds the flags of a schedule, and returns a function that reads them. What is not given stays as in `before`. */
function addScheduleOptions(command: Command): (prompt: string, before?: Schedule) => ScheduleInput {
  command
    .option('--cron <expression>', 'the local times at which it runs, such as "0 9 * * 1-5"')
    .option('--watch <dir>', 'run when files arrive in this folder', resolveUserPath)
    .option('--name <name>', 'what to call it and its runs')
    .option('--plan', 'each run can only read until you accept its plan');
  const readTaskOptions = addTaskOptions(command, { allowsFullAccess: false });
  addAgentOptions(command);
  return (prompt, before) => {
    const { cron = before?.cron, watch = before?.watch, name, plan, effort, agent } = command.opts<ScheduleOptions>();
    const { folders, mode, model, server, isolation } = readTaskOptions();
    const given = folders.length > 0 ? folders : (before?.folders ?? []);
    const limits = Object.entries(readLimitOptions(command)).filter(([, limit]) => limit !== undefined);
    return {
      prompt,
      name: name ?? before?.name,
      cron: cron === false ? undefined : cron,
      watch: watch || undefined,
      folders: given.length === 0 && watch ? [{ path: watch }] : given,
      mode: mode ?? before?.mode,
      // A model or a server that is given replaces both, since they belong together.
      model: model ?? (server === undefined ? before?.model : undefined),
      server: server ?? (model === undefined ? before?.server : undefined),
      isolation: isolation ?? before?.isolation,
      planning: plan ?? before?.planning,
      effort: effort ?? before?.effort,
      limits: hasLimitOptions(command) ? { ...before?.limits, ...Object.fromEntries(limits) } : before?.limits,
      ...{ agent: agent === undefined ? before?.agent : undefined, ...readAgentChoice(command) },
    };
  };
}

async function getSchedule(id: string): Promise<Schedule> {
  const found = (await call('schedule/list', {})).find((schedule) => schedule.id === id);
  if (!found) throw new Failure('not_found', `There is no schedule ${id}. "guesthouse schedules" lists them.`);
  return found;
}

function printSaved(schedule: Schedule): void {
  print(schedule, schedule.id);
  for (const line of formatSchedule(schedule)) printNote(line);
}

export function addScheduleCommands(program: Command): void {
  const group = program
    .command('schedules')
    .description('list the requests that start tasks by themselves')
    .action(async () =>
      printTable(
        await call('schedule/list', {}),
        'No schedules.',
        (schedule) => [schedule.id, describeState(schedule), schedule.name, describeWhen(schedule)],
        listProblems,
      ),
    );

  const add = group.command('add <prompt>').description('add a schedule; it takes the flags of "new"');
  const readNew = addScheduleOptions(add);
  add.action(async (prompt: string) => {
    const schedule = await call('schedule/add', readNew(prompt));
    printSaved(schedule);
    printAgentClaims(toTaskAgent(schedule.agent));
  });

  const edit = group.command('edit <id> [prompt]').description('change what is given, and keep the rest');
  const readEdit = addScheduleOptions(edit);
  edit
    .option('--no-cron', 'take its set times away')
    .option('--no-watch', 'stop watching a folder')
    .option('--no-plan', 'turn Plan first off')
    .action(async (id: string, prompt: string | undefined) => {
      const before = await getSchedule(id);
      printSaved(await call('schedule/change', { id, ...readEdit(prompt ?? before.prompt, before) }));
    });

  group
    .command('show <id>')
    .description('show a schedule with its latest runs')
    .action(async (id: string) => {
      const [schedule, runs] = [await getSchedule(id), await call('schedule/runs', { id })];
      const rows = runs.map((run) =>
        [
          formatTime(run.startedAt),
          run.task ?? 'no task',
          describeRun(run),
          RUN_CAUSE_LABELS[run.cause],
          run.problem?.message ?? '',
        ]
          .map(escapeLine)
          .join('  '),
      );
      print({ ...schedule, runs }, [
        `${id}  ${describeState(schedule)}  ${schedule.name}`,
        ...indent(schedule.prompt.split('\n')),
        ...formatSchedule(schedule),
        ...(rows.length > 0 ? ['Runs:', ...indent(rows)] : ['No runs yet.']),
      ]);
    });

  group
    .command('run <id>')
    .description('start a run now, and return at once')
    .action(async (id: string) => {
      const { task, state } = await call('schedule/run', { id });
      print({ id, task, state }, task);
      printNote(`"guesthouse wait ${task}" gives its outcome.`);
    });

  group
    .command('pause <id>')
    .description('start no more runs; one that has begun goes on')
    .action(async (id: string) => print(await call('schedule/pause', { id }), `Paused ${id}.`));

  group
    .command('resume <id>')
    .description('let a paused schedule go on')
    .action(async (id: string) => {
      const schedule = await call('schedule/resume', { id });
      print(schedule, [`Resumed ${id}: ${describeState(schedule)}.`, ...listProblems(schedule)]);
    });

  group
    .command('rm <id>')
    .description('remove a schedule; the tasks of its runs stay')
    .action(async (id: string) => {
      await call('schedule/remove', { id });
      print({ id }, `Removed ${id}.`);
    });
}
