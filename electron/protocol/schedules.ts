import * as z from 'zod';
import { accepts, Empty, OfTask, Text } from './define-method.ts';
import { EffortChoice } from './effort.ts';
import { plural } from './format.ts';
import { LIMITS } from './limits.ts';
import { formatExactMoney } from './money.ts';
import { MAX_TITLE_LENGTH } from './settings.ts';
import { Id, type Problem, type TaskAgent, type TaskState, type TurnOutcome } from './task.ts';
import { NewTask } from './task-methods.ts';
import { LimitChoices } from './usage.ts';

/** A run is paused at these, unless its schedule names others or the limits for all tasks are lower. */
export const DEFAULT_CEILING = { cost: 2, tokens: 5_000_000 } as const;
/** A schedule is paused when this many runs in a row have failed or reached a limit. */
export const FAILURES_BEFORE_PAUSE = 3;
/** A schedule keeps this many runs that changed nothing. Older ones go to the trash. */
export const KEPT_UNCHANGED_RUNS = 30;
/** It keeps up to this many while they are in the inbox, since a run's reply may be its whole result. */
export const KEPT_UNSEEN_RUNS = 200;

/** A schedule needs `cron`, `watch` or both. The other fields are those of a new task. */
export const ScheduleInput = NewTask.extend({
  /** Without a name, the start of the prompt is used. */
  name: z.string().max(MAX_TITLE_LENGTH).optional(),
  prompt: z.string().max(LIMITS.prompt),
  /** The set times, as five cron fields in local time. */
  cron: z.string().max(200).optional(),
  /** Files that arrive in this folder start a run. It is one of `folders`, or lies inside one. */
  watch: Text.optional(),
  limits: LimitChoices.partial().optional(),
  effort: EffortChoice.optional(),
});
export type ScheduleInput = z.infer<typeof ScheduleInput>;

/** `missed` is a set time that passed while the computer slept or Guesthouse was off. */
export type RunCause = 'time' | 'missed' | 'arrival' | 'user';

export const RUN_CAUSE_LABELS: Record<RunCause, string> = {
  time: 'On time',
  missed: 'Made up for a missed time',
  arrival: 'Files arrived',
  user: 'Started by you',
};

export interface ScheduleRun {
  id: number;
  schedule: string;
  /** This is null if no task could be made, or if the task has been removed. */
  task: string | null;
  /** This is the present state of that task. */
  state: TaskState | null;
  cause: RunCause;
  /** This is the set time that the run stands for, or else when it was asked for. */
  dueAt: number;
  startedAt: number;
  /** This says how the work on its request ended, after any Retry or Continue. It is null until the first turn ends. */
  outcome: TurnOutcome | null;
  problem: Problem | null;
}

export interface SchedulePause {
  /** `restore` means that an older database came back, and `folder` that a folder was removed from its project. */
  by: 'user' | 'failures' | 'restore' | 'folder';
  message: string;
  at: number;
}

/** Each run is paused when it reaches one of these. At least one is set. */
export interface Ceiling {
  /** This is in US dollars. By default it is null for a model whose price is unknown. */
  cost: number | null;
  tokens: number | null;
}

export interface ScheduleTimes {
  /** This is the cron expression in plain words. */
  words: string;
  /** These are the next five times. */
  next: number[];
  /** This names the time zone in which the expression is read. */
  zone: string;
}

/** The fields of the input are as they were resolved, with real paths. `schedule/change` takes them back. */
export interface Schedule extends ScheduleInput {
  id: string;
  name: string;
  times: ScheduleTimes | null;
  /** This is null while the schedule is active. */
  pause: SchedulePause | null;
  /** A run is due, and starts when the one before it has ended. */
  isQueued: boolean;
  ceiling: Ceiling;
  /** The conversations of its runs go to this address. It is null for a local model, or while there is no model. */
  serverUrl: string | null;
  /** This says why a run could not start now, such as that no model is stored. */
  obstacle: Problem | null;
  lastRun: ScheduleRun | null;
  createdAt: number;
}

export interface SchedulePreview extends Pick<Schedule, 'model' | 'server' | 'serverUrl' | 'ceiling' | 'obstacle'> {
  /** The model has no listed or set price at this address, its server reports none, and it is not known to be free. */
  isPriceUnknown: boolean;
}

/** A schedule stores only its agent's name, because it never runs on a subscription. */
export function toTaskAgent(name: string | null | undefined): TaskAgent | null {
  return name ? { name, subscription: false } : null;
}

export function describeCeiling({ cost, tokens }: Ceiling): string {
  const limits = [cost !== null && formatExactMoney(cost), tokens !== null && plural(tokens, 'token')].filter(Boolean);
  return `Each run is paused after ${limits.join(' or ')}.`;
}

const OfSchedule = z.object({ id: Id });

export const scheduleMethods = {
  'schedule/list': accepts(Empty).returns<Schedule[]>(),
  /** With `from`, the schedule also gets that task's own rules. */
  'schedule/add': accepts(ScheduleInput.extend({ from: Id.optional() })).returns<Schedule>(),
  /** Replaces all that `schedule/add` took. Runs that have begun keep what they had. */
  'schedule/change': accepts(ScheduleInput.extend({ id: Id })).returns<Schedule>(),
  /** Returns a task's first request and its settings, as the start of a schedule. It saves nothing. */
  'schedule/draft': accepts(OfTask).returns<ScheduleInput>(),
  /** Returns what these choices would come to in `schedule/add` or, with `id`, in `schedule/change`. It saves nothing. */
  'schedule/preview': accepts(
    ScheduleInput.pick({ model: true, server: true, agent: true, limits: true }).extend({ id: Id.optional() }),
  ).returns<SchedulePreview>(),
  /** Reads a cron expression, or fails with `usage`. */
  'schedule/times': accepts(z.object({ cron: z.string().max(200) })).returns<ScheduleTimes>(),
  /** Lists the latest 100 runs, newest first. */
  'schedule/runs': accepts(OfSchedule).returns<ScheduleRun[]>(),
  /** Starts a run now, also of a paused schedule, and returns once it has begun. It fails while another is at work. */
  'schedule/run': accepts(OfSchedule).returns<ScheduleRun & { task: string }>(),
  /** A run that has begun goes on. */
  'schedule/pause': accepts(OfSchedule).returns<Schedule>(),
  /** The times that passed during the pause are not made up for. */
  'schedule/resume': accepts(OfSchedule).returns<Schedule>(),
  /** The tasks of its runs stay. */
  'schedule/remove': accepts(OfSchedule).returns<Empty>(),
};
