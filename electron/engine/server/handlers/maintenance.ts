import type { Result } from '../../../protocol/methods.ts';
import { unconfirmed, type upkeepMethods } from '../../../protocol/upkeep.ts';
import { lookForKept } from '../../tasks/templates/create-template.ts';
import type { Task } from '../../tasks/task.ts';
import type { TaskRegistry } from '../../tasks/registry/registry.ts';
import { cleanUp } from '../../tasks/registry/cleanup.ts';
import { fork } from '../../tasks/operations/fork.ts';
import { repair, reset } from '../../tasks/operations/repair.ts';
import { checkAtRest, forkOutlook, keepOutlook, repairOutlook, resetOutlook } from '../../tasks/operations/impact.ts';
import type { Handlers } from './handler.ts';

const OUTLOOKS = { fork: forkOutlook, reset: resetOutlook, repair: repairOutlook };

function ordinary(tasks: TaskRegistry, id: string): Task {
  tasks.preparations.checkOrdinary(id);
  return tasks.get(id);
}

/** A task that was warmed while the user typed began from what the project had before. */
async function changing<T>(tasks: TaskRegistry, change: Promise<T>): Promise<T> {
  const result = await change;
  await tasks.drafts.drop();
  return result;
}

async function beforeKeeping(
  { preparations }: TaskRegistry,
  task: Task,
  signal: AbortSignal,
): Promise<Result<'task/outlook'>> {
  const place = preparations.locate(task.id);
  preparations.checkPreparable(place);
  checkAtRest(task);
  const brings = (await lookForKept(task, false, signal)).map(({ name }) => name);
  return { brings, outlook: keepOutlook(task, preparations.points.find(place.project, place.isolation) !== undefined) };
}

export const maintenanceHandlers: Handlers<typeof upkeepMethods> = {
  'project/list': (_params, { tasks }) => tasks.preparations.list(),
  'project/read': ({ project }, { tasks: { preparations } }) => preparations.view(preparations.locate(project).project),
  'project/prepare': ({ project, isolation, script }, { tasks }) =>
    changing(tasks, tasks.preparations.prepare(tasks.preparations.locate(project, isolation), script)),
  'project/output': ({ project, isolation, from }, { tasks: { preparations } }) =>
    preparations.output(preparations.locate(project, isolation), from),
  'project/stop': async (params, { tasks: { preparations } }) => {
    const { project } = preparations.locate(params.project);
    await preparations.stop(project);
    return preparations.view(project);
  },
  'project/forget': async ({ project, isolation, what }, { tasks }) => {
    const { preparations } = tasks;
    const place = preparations.locate(project, isolation);
    await changing(tasks, preparations.forget(place, what));
    return preparations.view(place.project);
  },
  'project/keep': async ({ task: id, yes, without = [] }, { tasks, gate }, { signal, caller }) => {
    const [task, { preparations }] = [ordinary(tasks, id), tasks];
    if (!yes) {
      const { outlook, brings } = await beforeKeeping(tasks, task, signal);
      const items = brings.filter((name) => !without.includes(name));
      throw unconfirmed([...(items.length > 0 ? [{ heading: 'These come along', items }] : []), ...outlook]);
    }
    const { project } = await changing(tasks, preparations.keep(task, without, signal));
    const detail = { state: 'done', project };
    gate.audit.append({ task: id, action: null, event: 'outcome', actor: caller.client, tool: 'keep', detail });
    return preparations.view(project);
  },

  'task/outlook': async ({ task, step }, { tasks }, { signal }) =>
    step === 'keep'
      ? beforeKeeping(tasks, ordinary(tasks, task), signal)
      : { outlook: await OUTLOOKS[step](ordinary(tasks, task)), brings: [] },
  'task/fork': async ({ task: id, yes }, engine, { caller }) => {
    const task = ordinary(engine.tasks, id);
    const outlook = forkOutlook(task);
    if (!yes && outlook.length > 0) throw unconfirmed(outlook);
    return (await fork(engine, engine.tasks, task, caller.client)).view();
  },
  'task/reset': async ({ task: id, yes }, engine, { caller }) => {
    const task = ordinary(engine.tasks, id);
    if (!yes) throw unconfirmed(await resetOutlook(task));
    await reset(engine, task, caller.client);
  },
  'task/repair': async ({ task: id, yes }, engine, { caller, signal }) => {
    const task = ordinary(engine.tasks, id);
    if (!yes) throw unconfirmed(await repairOutlook(task));
    return repair(engine, task, caller.client, signal);
  },
  'storage/reclaim': ({ reclaim }, engine) => cleanUp(engine, engine.tasks, reclaim),
};
