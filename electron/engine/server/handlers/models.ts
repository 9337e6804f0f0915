import type { modelMethods } from '../../../protocol/models.ts';
import type { Handlers } from './handler.ts';

export const modelHandlers: Handlers<typeof modelMethods> = {
  'model/read': (_params, { models }, { caller }) => models.settings(caller.variables),
  'model/save': async (params, { models }, { caller }) => {
    await models.save(params, caller.variables);
    return models.settings(caller.variables);
  },
};
