import { getModeSummary } from '../../electron/protocol/isolation.ts';
import { getModelName, getProvider } from '../../electron/protocol/models.ts';
import { DEFAULT_MODE, MODES, type Mode } from '../../electron/protocol/modes.ts';
import type { Schedule, ScheduleRun } from '../../electron/protocol/schedules.ts';
import type { Isolation, Problem, Task, TaskAgent, TaskState, TurnOutcome } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { baseName } from '../folders/FolderItem.tsx';
import { formatTaskTitle } from '../ui/format.ts';

export function formatScheduleName({ name }: { name: string }): string {
  return formatTaskTitle({ title: name });
}

/** `zone` is the engine's time zone, so that a time agrees with the words beside it whatever the browser's zone is. */
export function formatRunTime(time: number, zone?: string, { hasWeekday = true } = {}): string {
  const isThisYear = new Date(time).getFullYear() === new Date().getFullYear();
  return new Date(time).toLocaleString(undefined, {
    weekday: hasWeekday ? 'short' : undefined,
    year: isThisYear ? undefined : 'numeric',
    month: 'short',
    day: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
    hourCycle: 'h23',
    timeZone: zone,
  });
}

/** The runs of a schedule all have its name as their title, so the time tells them apart. */
export function describeRunOrigin({ schedule, title, createdAt }: Task): string | null {
  if (!schedule) return null;
  return `${formatRunTime(createdAt, undefined, { hasWeekday: false })}${title === schedule.name ? '' : ` · ${formatScheduleName(schedule)}`}`;
}

/** Where no model is stored, the window offers a button in place of the engine's advice for a terminal. */
export function describeObstacle({ code, message }: Problem): string {
  return code === 'model_not_chosen'
    ? 'No model is stored, and a schedule cannot run without one.'
    : `It cannot run. ${message}`;
}

export function describeTriggers({ times, watch }: Schedule): string {
  if (!watch) return times?.words ?? '';
  const arrival = `files arrive in ${escapeLine(baseName(watch))}`;
  return times ? `${times.words}, and when ${arrival}` : `When ${arrival}`;
}

/** Names the folders, the mode and the model in one line. */
export function describeSetUp({ folders, mode = DEFAULT_MODE, model }: Schedule): string {
  const names = folders.map(({ path }) => baseName(path)).join(', ') || 'No folder';
  return escapeLine([names, MODES[mode].label, model ? getModelName(model) : 'No model'].join(' · '));
}

export function describeNextRun({ pause, isQueued, times }: Schedule): string {
  if (pause) return 'None while it is paused';
  if (isQueued) return 'As soon as no other run of it is at work';
  const next = times?.next[0];
  return next === undefined ? 'When files arrive' : formatRunTime(next, times?.zone);
}

const WHILE_AWAY: Record<Mode, string> = {
  ask: 'A run only reads by itself. At its first edit or command, it stops and waits until you are back.',
  edits:
    'A run reads and edits its copy of your folders by itself. At its first command, it stops and waits until you are back. Your own files change only after your review.',
  sandbox:
    'A run edits files and runs commands by itself, on its copy of your folders. Your own files change only after your review. Before it reaches a new host, it waits for you.',
  auto: 'A run works and installs packages by itself, and then changes your own files with nobody watching. You can undo that later. Before it reaches any other host, it waits for you.',
};

/** Says what a mode lets a run do while the user is away. */
export function describeUnattendedMode(mode: Mode, isolation: Isolation, agent: TaskAgent | null): string {
  // Another vendor's agent cannot be made to ask before a command, and the usual summary says so.
  const mayNotAsk = agent && !MODES[mode].runs.includes('command');
  const summary = mayNotAsk ? getModeSummary(mode, isolation, agent) : WHILE_AWAY[mode];
  return `${summary} Your rules can allow more, or less.`;
}

/** Returns null while the model, or its address, is not known. */
export function describeDestination(model: string | undefined, serverUrl: string | null): string | null {
  if (serverUrl) return `What a run reads is sent to ${escapeLine(serverUrl)}.`;
  return getProvider(model ?? null) === 'local' ? 'What a run reads is sent to no provider.' : null;
}

export interface RunStanding {
  words: string;
  tone: 'muted' | 'good' | 'accent' | 'warn' | 'bad';
}

const UNDER_WAY: Partial<Record<TaskState, RunStanding>> = {
  running: { words: 'Working', tone: 'muted' },
  waiting: { words: 'Needs you', tone: 'accent' },
};

const OUTCOMES: Record<TurnOutcome, RunStanding> = {
  complete: { words: 'Finished', tone: 'good' },
  stopped: { words: 'Stopped', tone: 'muted' },
  paused: { words: 'Reached a limit', tone: 'warn' },
  interrupted: { words: 'Interrupted', tone: 'warn' },
  failed: { words: 'Failed', tone: 'bad' },
};

/** `hasCards` says whether the run's task has a decision waiting, such as changes to review. */
export function getRunStanding({ state, outcome }: ScheduleRun, hasCards: boolean): RunStanding {
  const underWay = state && UNDER_WAY[state];
  if (underWay) return underWay;
  if (!outcome) return { words: 'Starting', tone: 'muted' };
  return hasCards && state === 'idle' ? { words: 'Ready for you', tone: 'accent' } : OUTCOMES[outcome];
}
