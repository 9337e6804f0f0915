import type { taskMethods } from '../../../protocol/task-methods.ts';
import { toPublic } from '../../gate/actions.ts';
import type { Handlers } from './handler.ts';

export const taskHandlers: Handlers<typeof taskMethods> = {
  'task/create': async (params, { tasks }, { caller }) =>
    (await tasks.create(params, false, caller.client, caller.variables)).view(),
  'task/warm': (params, { tasks }) =>
    'task' in params ? tasks.get(params.task).machine.warm() : tasks.drafts.warm(params),
  'task/list': (_params, { tasks }) => tasks.all().map((task) => task.view()),
  'task/read': ({ task }, { seq, tasks, chat, gate }) => ({
    seq,
    task: tasks.get(task).view(),
    messages: chat.list(task),
    actions: gate.actions
      .ofTask(task)
      .map((action) => ({ ...toPublic(action), output: chat.live.get(action.id) ?? action.output })),
  }),
  'task/configure': (params, { tasks }, { caller }) => tasks.configure(params, caller).view(),
  'task/send': async (params, { tasks }, { caller }) => (await tasks.send(params, caller)).view(),
  'task/continue': async ({ task }, { tasks }, { caller }) => (await tasks.continue(task, caller)).view(),
  'task/wait': ({ task, until }, { db, tasks, chat }, { signal }) =>
    db.until(() => {
      const { state, outcome, error } = tasks.get(task).view();
      return state === 'running' || (state === 'waiting' && until === 'ended')
        ? undefined
        : { state, outcome, error, reply: chat.reply(task) };
    }, signal),
  'task/stop': async ({ task }, { tasks }) => {
    const setUp = tasks.preparations.runIn(task);
    if (setUp) return tasks.preparations.stopRun(setUp);
    await Promise.all([tasks.get(task).visits.stop(), tasks.get(task).turns.stop()]);
    return tasks.get(task).view();
  },
  'task/remove': ({ task, yes }, { tasks }) => tasks.remove(task, yes ?? false),
};
