import type { ModelSettings, modelMethods } from '../../../protocol/models.ts';
import { setLimits } from '../../agent/limits.ts';
import { findServers } from '../../agent/providers/find.ts';
import type { Caller } from '../../tasks/registry/registry.ts';
import type { Engine } from '../engine.ts';
import type { Handlers } from './handler.ts';

/** Tells clients of a change to the servers, which every task shows too, and gives the settings as they are now. */
async function publishModelChange(change: Promise<void>, { db, models, tasks }: Engine, caller: Caller): Promise<ModelSettings> {
  await change;
  db.emit({ type: 'model/updated' });
  for (const task of tasks.all()) task.publish();
  return models.settings(caller.variables);
}

export const modelHandlers: Handlers<typeof modelMethods> = {
  'model/read': (_params, { models }, { caller }) => models.settings(caller.variables),
  'model/save': (params, engine, { caller }) => publishModelChange(engine.models.save(params, caller.variables), engine, caller),
  'model/forget': ({ provider, server }, engine, { caller }) =>
    publishModelChange(engine.models.forget(provider, server), engine, caller),
  'modelServer/add': (params, engine, { caller }) => publishModelChange(engine.models.addServer(params), engine, caller),
  'modelServer/edit': (params, engine, { caller }) => publishModelChange(engine.models.editServer(params), engine, caller),
  'modelServer/remove': ({ server }, engine, { caller }) => publishModelChange(engine.models.servers.remove(server), engine, caller),
  'model/list': (params, { models }, { caller, signal }) => models.list(params, caller.variables, signal),
  'model/test': (params, { models }, { caller, signal }) => models.test(params, caller.variables, signal),
  'model/find': (_params, _engine, { caller, signal }) => findServers(caller.variables.GUESTHOUSE_MODEL_PORTS, signal),
  'model/limit': ({ task, ...change }, { db, tasks }) => {
    const affected = task === undefined ? tasks.all() : [tasks.get(task)];
    const limits = setLimits(db, task ?? null, change);
    for (const each of affected) each.publish();
    return limits;
  },
};
