import { Failure } from '../../protocol/failure.ts';
import { hasFullAccess } from '../../protocol/isolation.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Schedule, ScheduleInput, ScheduleRun } from '../../protocol/schedules.ts';
import type { Problem } from '../../protocol/task.ts';
import { newId } from '../store/database.ts';
import { listRuns, type RunRecord } from '../store/tables/schedule-runs.ts';
import {
  deleteRemovedSchedules,
  getSchedule,
  insertSchedule,
  listSchedules,
  markScheduleRemoved,
  type ScheduleTerms,
  updateSchedule,
} from '../store/tables/schedules.ts';
import type { Caller } from '../tasks/services.ts';
import { toProblem } from '../tasks/session/turn-ending.ts';
import { findCeiling, findPriceProblem } from './ceiling.ts';
import { auditSchedule, pauseSchedule } from './pauses.ts';
import { completeModel, findServerName, keepDestination, requireStoredModel } from './run-model.ts';
import { findRunTask, type ScheduleServices } from './services.ts';
import { resolveTerms } from './terms.ts';
import { describeTimes } from './times.ts';

// What a client can do with a schedule, apart from starting a run, which the scheduler does.

export function viewRun(services: ScheduleServices, run: RunRecord): ScheduleRun {
  const task = findRunTask(services, run);
  return { ...run, task: task?.id ?? null, state: task?.state ?? null };
}

export async function viewSchedule(services: ScheduleServices, id: string): Promise<Schedule> {
  const { db } = services;
  const { name, prompt, cron, watch, pause, due, createdAt, settings: stored } = getSchedule(db, id);
  let settings = stored;
  let obstacle: Problem | null = services.arrivals.findProblem(id);
  try {
    settings = completeModel(services, stored);
    requireStoredModel(services, settings);
  } catch (error) {
    obstacle = toProblem(error);
  }
  const ceiling = await findCeiling(db, settings);
  obstacle ??= await findPriceProblem(services, settings, ceiling);
  const { destination, ...choices } = settings;
  const [lastRun] = listRuns(db, id, 1);
  return {
    ...{ id, name, prompt, cron: cron ?? undefined, watch: watch ?? undefined, ...choices },
    server: findServerName(services, settings),
    serverUrl: destination?.url ?? null,
    times: cron === null ? null : describeTimes(cron, Date.now()),
    pause,
    isQueued: due !== null,
    obstacle,
    lastRun: lastRun ? viewRun(services, lastRun) : null,
    createdAt,
    ceiling,
  };
}

/** Saves checked terms as a new schedule, and returns its id. It can be part of a larger transaction. */
export function saveSchedule(services: ScheduleServices, terms: ScheduleTerms, actor: string): string {
  const { db } = services;
  const id = newId('s');
  db.transaction(() => {
    if (listSchedules(db).length >= LIMITS.schedules)
      throw new Failure('usage', `There are ${LIMITS.schedules} schedules, which is the most. Remove one.`);
    insertSchedule(db, id, terms, Date.now());
    auditSchedule(services, id, 'added', actor);
  });
  return id;
}

/** With `from`, the schedule gets the rules that hold only for that task, or for the schedule of which it is a run. */
export async function addSchedule(
  services: ScheduleServices,
  { from, ...input }: ScheduleInput & { from?: string },
  { client, variables }: Caller,
): Promise<string> {
  const { db, gate, tasks } = services;
  const terms = await resolveTerms(services, input, variables);
  return db.transaction(() => {
    const schedule = saveSchedule(services, terms, client);
    for (const { effect, kind, pattern, scope, where } of from ? gate.rules.listInForce(tasks.get(from).id) : [])
      if (scope === 'task' || scope === 'schedule')
        gate.addRule({ effect, kind, pattern, scope: 'schedule', schedule, origin: `Taken from ${where}` }, client);
    return schedule;
  });
}

export async function changeSchedule(
  services: ScheduleServices,
  { id, ...input }: ScheduleInput & { id: string },
  { client, variables }: Caller,
): Promise<void> {
  const { db } = services;
  getSchedule(db, id);
  const terms = await resolveTerms(services, input, variables);
  db.transaction(() => {
    const before = getSchedule(db, id);
    terms.settings = keepDestination(before.settings, terms.settings, input.server);
    // New times count from now, so that none of them looks missed.
    updateSchedule(db, id, { ...terms, ...(terms.cron !== before.cron && { checked_at: Date.now() }) });
    auditSchedule(services, id, 'changed', client);
    db.emit({ type: 'rules/updated' });
  });
}

export function pauseByUser(services: ScheduleServices, id: string, actor: string): void {
  if (getSchedule(services.db, id).pause?.by !== 'user')
    pauseSchedule(services, id, { by: 'user', message: 'You paused it.' }, actor);
}

export function resumeSchedule(services: ScheduleServices, id: string, actor: string): void {
  const { db } = services;
  if (!getSchedule(db, id).pause) return;
  db.transaction(() => {
    updateSchedule(db, id, { pause: null, failures: 0, checked_at: Date.now() });
    auditSchedule(services, id, 'resumed', actor);
  });
}

/** Its allow rules end with it. Its deny and ask rules go on holding for the tasks of its runs. */
export function removeSchedule(services: ScheduleServices, id: string, actor: string): void {
  const { db, gate } = services;
  getSchedule(db, id);
  gate.changePolicy(() => {
    for (const rule of gate.rules.list())
      if (rule.schedule === id && rule.effect === 'allow') gate.rules.revoke(rule.id, actor);
    auditSchedule(services, id, 'removed', actor);
    markScheduleRemoved(db, id);
    deleteRemovedSchedules(db);
  });
}

/** Returns a task's first request with its settings. What a schedule cannot have is left for the user to choose. */
export function draftSchedule({ chat, tasks }: ScheduleServices, id: string): ScheduleInput {
  const { title, folders, mode, agent, model, server, isolation, effort } = tasks.getOrdinary(id).view();
  return {
    name: title,
    prompt: chat.firstPromptAfter(id, 0),
    folders: folders.map(({ path, readOnly }) => ({ path, readOnly })),
    mode,
    agent: agent?.name,
    model: model ?? undefined,
    server: server?.state === 'ready' ? (server.name ?? undefined) : undefined,
    isolation: hasFullAccess(isolation) ? 'vm' : isolation,
    effort: effort.isDefault ? undefined : effort.level,
  };
}
