import * as z from 'zod';
import { BUILT_IN_AGENT } from '../../electron/protocol/agents.ts';
import { EffortChoice } from '../../electron/protocol/effort.ts';
import { DEFAULT_ISOLATION, hasFullAccess } from '../../electron/protocol/isolation.ts';
import { DEFAULT_MODE, Mode } from '../../electron/protocol/modes.ts';
import { formatExactMoney } from '../../electron/protocol/money.ts';
import type { ScheduleInput } from '../../electron/protocol/schedules.ts';
import { Isolation } from '../../electron/protocol/task.ts';
import { LimitChoices, parseCostLimit } from '../../electron/protocol/usage.ts';
import { parseField } from '../models/limitInput.ts';
import { DEFAULT_TIMING, findTimingProblem, Timing, toCron, toTiming } from './timing.ts';

/** A schedule as its form holds it, which may be unfinished. */
export const ScheduleDraft = z.object({
  name: z.string(),
  prompt: z.string(),
  timing: Timing,
  /** Files that arrive start a run too, beside the set times. */
  alsoWatches: z.boolean(),
  /** While this is null, the first folder is the one to watch. */
  watch: z.string().nullable(),
  folders: z.array(z.object({ path: z.string(), readOnly: z.boolean() })),
  mode: Mode,
  isolation: Isolation,
  planning: z.boolean(),
  effort: EffortChoice,
  /** This is null for Guesthouse's own agent. */
  agent: z.string().nullable(),
  /** While this is null, the form shows the stored model of new tasks. */
  model: z.string().nullable(),
  server: z.string().nullable(),
  /** The two parts of the ceiling are as they were typed. An empty one stands for the default. */
  cost: z.string(),
  tokens: z.string(),
  /** The form has no field for this limit, and only keeps what the command line or a task has set. */
  steps: LimitChoices.shape.steps.optional(),
});
export type ScheduleDraft = z.infer<typeof ScheduleDraft>;

export const NEW_SCHEDULE_KEY = '/new-schedule';

export function getEditKey(schedule: string): string {
  return `/schedule-${schedule}`;
}

export const COST_LABEL = 'Cost of one run';
export const TOKENS_LABEL = 'Tokens in one run';

function formatLimit(limit: LimitChoices['cost'] | undefined, format: (amount: number) => string): string {
  if (limit === null) return 'none';
  return typeof limit === 'number' ? format(limit) : '';
}

export function toDraft(input: ScheduleInput): ScheduleDraft {
  const { cron, watch, limits, agent, isolation = DEFAULT_ISOLATION } = input;
  return {
    name: input.name ?? '',
    prompt: input.prompt,
    timing: cron ? toTiming(cron) : { ...DEFAULT_TIMING, repeat: watch ? 'arrival' : DEFAULT_TIMING.repeat },
    alsoWatches: Boolean(cron && watch),
    watch: watch ?? null,
    folders: input.folders.map(({ path, readOnly = false }) => ({ path, readOnly })),
    mode: input.mode ?? DEFAULT_MODE,
    isolation: hasFullAccess(isolation) ? DEFAULT_ISOLATION : isolation,
    planning: input.planning ?? false,
    effort: input.effort ?? 'default',
    agent: agent && agent !== BUILT_IN_AGENT ? agent : null,
    model: input.model ?? null,
    server: input.server ?? null,
    cost: formatLimit(limits?.cost, formatExactMoney),
    tokens: formatLimit(limits?.tokens, (tokens) => tokens.toLocaleString('en')),
    steps: limits?.steps,
  };
}

export function isWatching({ timing, alsoWatches }: ScheduleDraft): boolean {
  return timing.repeat === 'arrival' || alsoWatches;
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || ['/', '\\'].some((separator) => path.startsWith(folder + separator));
}

/** Returns the folder to watch. A choice no longer counts once the folder that it lies in has been removed. */
export function getWatchedFolder({ watch, folders }: ScheduleDraft): string | undefined {
  return watch && folders.some(({ path }) => isWithin(watch, path)) ? watch : folders[0]?.path;
}

function parseTokenLimit(text: string): number | null {
  if (text.toLowerCase() === 'none') return null;
  const tokens = /^(\d+|\d{1,3}([, ]\d{3})+)$/.test(text) ? Number(text.replace(/\D/g, '')) : 0;
  if (tokens < 1 || !Number.isSafeInteger(tokens)) throw new Error('Write a whole number above zero, such as 500,000.');
  return tokens;
}

/** Throws an error that names the field, if one cannot be read. */
export function readLimits({ cost, tokens, steps }: ScheduleDraft): NonNullable<ScheduleInput['limits']> {
  return {
    cost: cost.trim() ? parseField(COST_LABEL, cost, parseCostLimit) : undefined,
    tokens: tokens.trim() ? parseField(TOKENS_LABEL, tokens.trim(), parseTokenLimit) : undefined,
    steps,
  };
}

export function toModelChoice({
  agent,
  model,
  server,
}: ScheduleDraft): Pick<ScheduleInput, 'agent' | 'model' | 'server'> {
  return { agent: agent ?? undefined, model: model ?? undefined, server: server ?? undefined };
}

/** Throws an error that says what to fill in, if the draft is unfinished. */
export function toInput(draft: ScheduleDraft): ScheduleInput {
  const { prompt, timing, folders, mode, isolation, planning, effort } = draft;
  if (!prompt.trim()) throw new Error('Write what each run should do.');
  const problem = findTimingProblem(timing);
  if (problem) throw new Error(problem);
  if (isWatching(draft) && folders.length === 0) throw new Error('Choose the folder in which the files arrive.');
  return {
    name: draft.name.trim() || undefined,
    prompt,
    cron: toCron(timing),
    watch: isWatching(draft) ? getWatchedFolder(draft) : undefined,
    folders,
    mode,
    isolation,
    planning,
    // Only Guesthouse's own agent has a reasoning effort, and the form hides it for any other.
    effort: draft.agent ? undefined : effort,
    ...toModelChoice(draft),
    limits: readLimits(draft),
  };
}
