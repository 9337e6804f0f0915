import type { modelMethods } from '../../../protocol/models.ts';
import { setLimits } from '../../agent/limits.ts';
import { findServers } from '../../agent/providers/find.ts';
import type { Handlers } from './handler.ts';

export const modelHandlers: Handlers<typeof modelMethods> = {
  'model/read': (_params, { models }, { caller }) => models.settings(caller.variables),
  'model/save': async (params, { models }, { caller }) => {
    await models.save(params, caller.variables);
    return models.settings(caller.variables);
  },
  'model/forget': async ({ provider }, { models }, { caller }) => {
    await models.forget(provider);
    return models.settings(caller.variables);
  },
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
