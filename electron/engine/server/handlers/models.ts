import type { ModelSettings } from '../../../protocol/models.ts';
import { checkAgentTakesLimits, requireBuiltInAgent } from '../../agent/acp/choice.ts';
import { getEffort, setEffort } from '../../agent/llm/effort/setting.ts';
import { findLocalModelServers } from '../../agent/llm/providers/find-servers.ts';
import { setTurnLimits } from '../../agent/loop/limits.ts';
import type { Caller } from '../../tasks/services.ts';
import type { Engine } from '../engine.ts';
import type { Handlers, MethodsOf } from './handler.ts';

/** Tells clients of a change to the model servers, which every task's view shows too. Returns the new settings. */
async function publishModelChange(
  change: Promise<void>,
  { db, models, tasks }: Pick<Engine, 'db' | 'models' | 'tasks'>,
  caller: Caller,
): Promise<ModelSettings> {
  await change;
  db.emit({ type: 'model/updated' });
  for (const task of tasks.all()) task.publish();
  return models.settings(caller.variables);
}

export const modelHandlers: Handlers<
  MethodsOf<'model' | 'modelServer' | 'local'>,
  'db' | 'models' | 'tasks' | 'local'
> = {
  'model/read': (_params, { models }, { caller }) => models.settings(caller.variables),
  'model/save': (params, services, { caller }) =>
    publishModelChange(services.models.save(params, caller.variables), services, caller),
  'model/forget': ({ provider, server }, services, { caller }) =>
    publishModelChange(services.models.forgetKeys(provider, server), services, caller),
  'modelServer/add': (params, services, { caller }) =>
    publishModelChange(services.models.addServer(params), services, caller),
  'modelServer/edit': (params, services, { caller }) =>
    publishModelChange(services.models.editServer(params), services, caller),
  'modelServer/remove': ({ server }, services, { caller }) =>
    publishModelChange(services.models.servers.remove(server), services, caller),
  'model/list': (params, { models }, { caller, signal }) => models.list(params, caller.variables, signal),
  'model/test': (params, { models }, { caller, signal }) => models.test(params, caller.variables, signal),
  'model/find': (_params, _services, { caller, signal }) =>
    findLocalModelServers(caller.variables.GUESTHOUSE_MODEL_PORTS, signal),
  'model/limit': ({ task, ...change }, { db, tasks }) => {
    const affected = task === undefined ? tasks.all() : [tasks.get(task)];
    if (task !== undefined && Object.values(change).some((choice) => choice !== undefined))
      checkAgentTakesLimits(tasks.get(task).view().agent);
    const limits = setTurnLimits(db, task ?? null, change);
    for (const each of affected) each.publish();
    return limits;
  },
  'model/effort': ({ task, effort }, { db, tasks }) => {
    const one = task === undefined ? null : tasks.get(task);
    if (effort) {
      if (one) requireBuiltInAgent(one.view().agent, 'Reasoning effort');
      setEffort(db, task ?? null, effort);
      for (const each of one ? [one] : tasks.all()) each.publish();
    }
    return getEffort(db, task ?? null);
  },
  'model/price': (params, { models }, { caller, signal }) => models.price(params, caller.variables, signal),

  'local/read': (_params, { local }) => local.status(),
  'local/download': async ({ source, force }, { local }) => ({ name: await local.library.download(source, force) }),
  'local/pause': ({ name }, { local }) => local.library.pause(name),
  'local/add': async ({ path }, { local }) => ({ name: await local.library.add(path) }),
  'local/remove': ({ name }, { local }) => local.remove(name),
  'local/configure': (params, { local }) => local.configure(params),
  'local/install': (_params, { local }) => local.program.install(),
  'local/unload': (_params, { local }) => local.unload(),
};
