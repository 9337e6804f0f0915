import type { Schedule } from '../../../protocol/schedules.ts';
import { previewSchedule } from '../../schedules/preview.ts';
import {
  addSchedule,
  changeSchedule,
  draftSchedule,
  pauseByUser,
  removeSchedule,
  resumeSchedule,
  viewRun,
  viewSchedule,
} from '../../schedules/schedules.ts';
import type { ScheduleServices } from '../../schedules/services.ts';
import { describeTimes, parseCron } from '../../schedules/times.ts';
import { listRuns } from '../../store/tables/schedule-runs.ts';
import { getSchedule, listSchedules } from '../../store/tables/schedules.ts';
import { waitUntilInEffect } from '../permissions.ts';
import type { Handlers, MethodsOf } from './handler.ts';

/** The answer waits for the first scan of a watched folder, so that any file which comes after it starts a run. */
async function viewWhenWatching(services: ScheduleServices, id: string): Promise<Schedule> {
  await services.arrivals.waitUntilWatching(id);
  return viewSchedule(services, id);
}

export const scheduleHandlers: Handlers<MethodsOf<'schedule'>, keyof ScheduleServices | 'scheduler'> = {
  'schedule/list': (_params, services) =>
    Promise.all(listSchedules(services.db).map(({ id }) => viewSchedule(services, id))),
  'schedule/add': async (params, services, { caller }) =>
    viewWhenWatching(services, await addSchedule(services, params, caller)),
  'schedule/change': async (params, services, { caller }) => {
    await changeSchedule(services, params, caller);
    return viewWhenWatching(services, params.id);
  },
  'schedule/draft': ({ task }, services) => draftSchedule(services, task),
  'schedule/preview': (params, services, { caller }) => previewSchedule(services, params, caller.variables),
  'schedule/times': ({ cron }) => describeTimes(parseCron(cron, Date.now()), Date.now()),
  'schedule/runs': ({ id }, services) =>
    listRuns(services.db, getSchedule(services.db, id).id).map((run) => viewRun(services, run)),
  'schedule/run': async ({ id }, services) => {
    const run = await services.scheduler.runNow(id);
    return { ...viewRun(services, run), task: run.task };
  },
  'schedule/pause': ({ id }, services, { caller }) => {
    pauseByUser(services, id, caller.client);
    return viewSchedule(services, id);
  },
  'schedule/resume': ({ id }, services, { caller }) => {
    resumeSchedule(services, id, caller.client);
    return viewWhenWatching(services, id);
  },
  'schedule/remove': ({ id }, services, { caller }) =>
    waitUntilInEffect(services, removeSchedule(services, id, caller.client)),
};
