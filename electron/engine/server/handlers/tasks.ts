import { addExpansions } from '../../agent/commands/expansions.ts';
import { toPublicAction } from '../../gate/actions.ts';
import { findOpenPlan } from '../../gate/planning.ts';
import { getTurnResult } from '../../inbox/turn-result.ts';
import { findRunNote } from '../../schedules/runner.ts';
import { archiveTask, configureTask, renameTask } from '../../tasks/operations/configure.ts';
import { continueTask, removeQueued, retryTask, sendMessage, stopTask } from '../../tasks/operations/messages.ts';
import { searchTasks } from '../../tasks/registry/search.ts';
import type { Handlers, MethodsOf } from './handler.ts';
import type { MaintenanceMethods } from './maintenance.ts';

export const taskHandlers: Handlers<
  Exclude<MethodsOf<'task'>, MaintenanceMethods>,
  'db' | 'chat' | 'gate' | 'models' | 'tasks' | 'commands' | 'inbox' | 'lastEvent'
> = {
  'task/create': async (params, { tasks }, { caller }) => (await tasks.create(params, caller)).view(),
  'task/warm': (params, { tasks }) =>
    'task' in params ? tasks.get(params.task).machine.warm() : tasks.drafts.warm(params),
  'task/list': (_params, { tasks }) => tasks.all().map((task) => task.view()),
  'task/search': ({ text }, services, { signal }) => searchTasks(services, text, signal),
  'task/read': ({ task }, { db, lastEvent, tasks, chat, gate }) => ({
    seq: lastEvent(),
    task: tasks.get(task).view(),
    messages: addExpansions(db, chat.list(task)),
    actions: gate.actions
      .listByTask(task)
      .map((action) => ({ ...toPublicAction(action), output: chat.live.get(action.id) ?? action.output })),
  }),
  'task/send': async (params, services, { caller }) => {
    const task = services.tasks.getOrdinary(params.task);
    await sendMessage(services, task, params, caller, findRunNote(services, task.id));
    return task.view();
  },
  'task/continue': async (params, services, { caller }) => {
    const task = services.tasks.get(params.task);
    await continueTask(services, task, caller);
    return task.view();
  },
  'task/retry': (params, services, { caller }) => {
    const task = services.tasks.getOrdinary(params.task);
    retryTask(services, task, caller);
    return task.view();
  },
  'task/unqueue': ({ task, message }, services) => ({
    removed: removeQueued(services, services.tasks.get(task), message),
  }),
  'task/wait': async ({ task, until, isWatched }, services, { signal }) => {
    const { db, tasks, gate, inbox } = services;
    const result = await db.waitUntil(() => {
      const { state } = tasks.get(task);
      const endsAtCard = until === 'settled' || (until === 'planned' && findOpenPlan(gate, task)?.state === 'pending');
      return state === 'running' || (state === 'waiting' && !endsAtCard) ? undefined : getTurnResult(services, task);
    }, signal);
    if (isWatched) inbox.see(task);
    return result;
  },
  'task/stop': async (params, { tasks }) => {
    const task = tasks.get(params.task);
    if (!tasks.setupScripts.findRun(task.id)) return stopTask(task).then(() => task.view());
    // A set-up script's task is deleted as its run stops.
    const view = task.view();
    await tasks.setupScripts.stop(view.project);
    return view;
  },
  'task/configure': (params, services, { caller }) => {
    const task = services.tasks.get(params.task);
    configureTask(services, task, params, caller);
    return task.view();
  },
  'task/rename': ({ task, title }, { db, tasks }) => {
    renameTask(db, tasks.get(task), title);
    return tasks.get(task).view();
  },
  'task/archive': ({ task, archived }, { db, tasks, inbox }) => {
    archiveTask(db, tasks.get(task), archived);
    if (archived) inbox.see(task);
    return tasks.get(task).view();
  },
  'task/remove': ({ task, yes }, { tasks }) => tasks.remove(task, yes ?? false),
};
