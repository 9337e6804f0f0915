import { Failure } from '../../protocol/failure.ts';
import { setEffort } from '../agent/llm/effort/setting.ts';
import { setTurnLimits } from '../agent/loop/limits.ts';
import {
  findRunOfTask,
  findTaskAtWork,
  getRunNews,
  insertRun,
  type RunRecord,
  setRunNews,
} from '../store/tables/schedule-runs.ts';
import { type DueRun, findSchedule, type ScheduleRecord, updateSchedule } from '../store/tables/schedules.ts';
import { findTask, updateTask } from '../store/tables/tasks.ts';
import { type MessageNote, sendMessage } from '../tasks/operations/messages.ts';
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

/** While a run was being prepared, its schedule was edited, paused or removed, or an earlier run went on. Nothing was made. */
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

/**
 * Whether a completed run had no changes, or the user has them now, in the folders or as a branch. Nothing is known of a
 * task that has been deleted for good.
 */
function isWorkKept({ db, chat, gate, tasks }: ScheduleServices, { task }: RunRecord): boolean {
  if (task === null || chat.lastRequestAt(task) === 0) return false;
  const applies = gate.actions.listByKind(task, 'apply');
  if (applies.length === 0) return true;
  if (applies.some(({ state }) => state === 'pending')) return false;
  if (findTask(db, task) && tasks.get(task).branches.listDelivered().length > 0) return true;
  const last = applies.findLast(({ state }) => state !== 'superseded');
  return last?.tool === 'apply' && last.state === 'done';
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
    if (hasChanged(schedule, findSchedule(db, schedule.id)) || findTaskAtWork(db, schedule.id))
      throw new ScheduleChanged();
    updateSchedule(db, schedule.id, { due: null, settings });
    const run = insertRun(db, schedule.id, task, due, Date.now());
    const isKept = (earlier: RunRecord): boolean => isWorkKept(services, earlier);
    setRunNews(db, task, describeNews(db, { id: run, schedule: schedule.id }, areas, gate.getPolicy(task), isKept));
    updateTask(db, task, { title: schedule.name });
    setTurnLimits(db, task, { steps: limits?.steps, ...ceiling });
    if (effort) setEffort(db, task, effort);
  });
  return { ...(findRunOfTask(db, id) as RunRecord), task: id };
}

/**
 * Returns what goes with a task's next message, if that is the first of a run. That is so again after "Edit and resend".
 * The user is shown what the run is told of its folders.
 */
export function findRunNote({ db, chat }: Pick<ScheduleServices, 'db' | 'chat'>, task: string): MessageNote {
  const news = getRunNews(db, task);
  if (news === null || chat.lastRequestAt(task) > 0) return {};
  return {
    note: `${UNATTENDED}\n\n${news}`,
    onSaved: () => chat.addNotice(task, 'notice', `The agent was told: ${news}`),
  };
}

export async function sendRequest(services: ScheduleServices, { prompt }: ScheduleRecord, task: string): Promise<void> {
  await sendMessage(services, services.tasks.get(task), { task, prompt }, SCHEDULER, findRunNote(services, task));
}
