import { FAILURES_BEFORE_PAUSE, type SchedulePause } from '../../protocol/schedules.ts';
import type { Problem, TurnOutcome } from '../../protocol/task.ts';
import { endRun, markRunUntidied, type RunRecord } from '../store/tables/schedule-runs.ts';
import { findSchedule, listSchedules, updateSchedule } from '../store/tables/schedules.ts';
import type { Services } from '../tasks/services.ts';
import { SCHEDULER } from './services.ts';

type PauseServices = Pick<Services, 'db' | 'gate'>;

const RESTORED = 'It was paused because an earlier database was restored. Check it, then resume it.';

/** The audit log names what a schedule may do, and leaves its request out. */
export function auditSchedule({ db, gate }: PauseServices, id: string, change: string, actor: string): void {
  const { name, cron, watch, settings } = findSchedule(db, id) ?? {};
  const detail = { change, id, name, cron, watch, mode: settings?.mode, folders: settings?.folders };
  gate.audit.append({ task: null, action: null, event: 'schedule', actor, tool: null, detail });
}

/** A run that was due and has not begun is dropped. */
export function pauseSchedule(
  services: PauseServices,
  id: string,
  pause: Omit<SchedulePause, 'at'>,
  actor: string,
): void {
  services.db.transaction(() => {
    updateSchedule(services.db, id, { pause: { ...pause, at: Date.now() }, due: null });
    auditSchedule(services, id, 'paused', actor);
  });
}

/** The restored database does not know which runs have happened since, so going on could repeat one. */
export function pauseAfterRestore(services: PauseServices): void {
  for (const { id, pause } of listSchedules(services.db))
    if (!pause) pauseSchedule(services, id, { by: 'restore', message: RESTORED }, SCHEDULER.client);
}

/** The next run of the project's schedules would otherwise copy the folder that the user has just taken away. */
export function pauseForRemovedFolder(services: PauseServices, path: string, project: readonly string[]): void {
  const message = `It was paused because you removed ${path} from its project. The schedule still has that folder, unless you edit it.`;
  for (const { id, pause, settings } of listSchedules(services.db)) {
    const { folders } = settings;
    if (!pause && folders.length === project.length && folders.every((folder) => project.includes(folder.path)))
      pauseSchedule(services, id, { by: 'folder', message }, SCHEDULER.client);
  }
}

/** Records how a run ended. One that was stopped or cut off says nothing about its schedule, and is not counted. */
export function recordEnding(
  services: PauseServices,
  run: Pick<RunRecord, 'id' | 'schedule'>,
  outcome: TurnOutcome,
  problem: Problem | null,
): void {
  const { db } = services;
  db.transaction(() => {
    endRun(db, run.id, outcome, problem);
    const schedule = findSchedule(db, run.schedule);
    if (!schedule || outcome === 'stopped' || outcome === 'interrupted') return;
    const failures = outcome === 'complete' ? 0 : schedule.failures + 1;
    updateSchedule(db, schedule.id, { failures });
    if (failures < FAILURES_BEFORE_PAUSE || schedule.pause) return;
    const message = `It was paused because ${failures} runs in a row did not finish. The last one said: ${problem?.message}`;
    pauseSchedule(services, schedule.id, { by: 'failures', message }, SCHEDULER.client);
  });
}

/** Records how a run ended after the user took it up again. It has been counted once, so only a success counts now. */
export function recordLaterEnding(
  { db }: PauseServices,
  run: Pick<RunRecord, 'id' | 'schedule'>,
  outcome: TurnOutcome,
  problem: Problem | null,
): void {
  db.transaction(() => {
    endRun(db, run.id, outcome, problem);
    markRunUntidied(db, run.id);
    if (outcome === 'complete') updateSchedule(db, run.schedule, { failures: 0 });
  });
}
