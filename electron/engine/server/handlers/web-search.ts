import type { Handlers, MethodsOf } from './handler.ts';

export const webSearchHandlers: Handlers<MethodsOf<'search'>, 'search'> = {
  'search/read': (_params, { search }) => ({ service: search.service }),
  'search/save': async (choice, { search }, { caller, signal }) => {
    await search.save(choice, caller.client, signal);
    return { service: search.service };
  },
  'search/remove': async (_params, { search }, { caller }) => {
    await search.remove(caller.client);
    return { service: search.service };
  },
};
