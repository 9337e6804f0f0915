import { Failure } from '../../protocol/failure.ts';
import { setEffort } from '../agent/llm/effort/setting.ts';
import { setTurnLimits } from '../agent/loop/limits.ts';
import { findRunOfTask, getRunNews, insertRun, type RunRecord, setRunNews } from '../store/tables/schedule-runs.ts';
import { type DueRun, findSchedule, type ScheduleRecord, updateSchedule } from '../store/tables/schedules.ts';
import { updateTask } from '../store/tables/tasks.ts';
import { sendMessage } from '../tasks/operations/messages.ts';
import { describeNews } from './arrivals/news.ts';
import { findCeiling } from './ceiling.ts';
import { completeModel, requireStoredModel } from './run-model.ts';
import { SCHEDULER, type ScheduleServices } from './services.ts';

// A run begins in two steps. One transaction makes its task and takes the request off the schedule, and a second saves
// its message. After a crash before the first, the request is still there. After one between them, the scheduler finds a
// run without a message, and sends it.

const UNATTENDED =
  'A schedule started this task, and the user may be away for hours. Ask a question only if you cannot go on without the ' +
  'answer. If there is nothing to do, say so and change nothing. Begin your last reply with the outcome in one line.';

/** The schedule was edited, paused or removed while a run was being prepared. Nothing was made. */
export class ScheduleChanged extends Failure {
  constructor() {
    super('usage', 'The schedule changed while its run was being prepared. Try again.');
  }
}

function hasChanged(before: ScheduleRecord, now: ScheduleRecord | undefined): boolean {
  const compared = (record?: ScheduleRecord): string =>
    JSON.stringify([record?.prompt, record?.watch, record?.settings, record?.pause]);
  return compared(before) !== compared(now);
}

/** Makes the task of a run, with the schedule's settings and its ceiling. */
export async function createRun(
  services: ScheduleServices,
  schedule: ScheduleRecord,
  due: DueRun,
): Promise<RunRecord & { task: string }> {
  const { db, gate, tasks, arrivals } = services;
  const settings = completeModel(services, schedule.settings);
  const { limits, effort, destination: _destination, ...choices } = settings;
  const model = requireStoredModel(services, settings);
  const ceiling = await findCeiling(db, settings);
  const areas = await arrivals.scanForRun(schedule.id, due.cause);
  if (!areas) throw new ScheduleChanged();
  const { id } = await tasks.create({ ...choices, ...model }, SCHEDULER, (task) => {
    if (hasChanged(schedule, findSchedule(db, schedule.id))) throw new ScheduleChanged();
    updateSchedule(db, schedule.id, { due: null, settings });
    const run = insertRun(db, schedule.id, task, due, Date.now());
    setRunNews(db, task, describeNews(db, { id: run, schedule: schedule.id }, areas, gate.getPolicy(task)));
    updateTask(db, task, { title: schedule.name });
    setTurnLimits(db, task, { steps: limits?.steps, ...ceiling });
    if (effort) setEffort(db, task, effort);
  });
  return { ...(findRunOfTask(db, id) as RunRecord), task: id };
}

/** Sends a run its schedule's request. The user is shown what it is told of its folders. */
export async function sendRequest(services: ScheduleServices, { prompt }: ScheduleRecord, task: string): Promise<void> {
  const { db, chat, tasks } = services;
  const news = getRunNews(db, task);
  const note = [UNATTENDED, news].filter(Boolean).join('\n\n');
  const onSaved = (): void => {
    if (news) chat.addNotice(task, 'notice', `The agent was told: ${news}`);
    setRunNews(db, task, null);
  };
  await sendMessage(services, tasks.get(task), { task, prompt }, SCHEDULER, { note, onSaved });
}
