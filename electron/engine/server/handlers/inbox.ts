import type { Handlers, MethodsOf } from './handler.ts';

export const inboxHandlers: Handlers<MethodsOf<'inbox' | 'hook'>, 'inbox'> = {
  'inbox/list': (_params, { inbox }) => inbox.list(),
  'inbox/dismiss': ({ ids }, { inbox }) => ({ dismissed: inbox.dismiss(ids) }),
  'inbox/see': ({ task }, { inbox }) => inbox.see(task),

  'hook/read': (_params, { inbox }) => inbox.hook.status(),
  'hook/set': ({ command }, { inbox }, { caller }) => {
    inbox.hook.set(command, caller.client);
    return inbox.hook.status();
  },
  'hook/remove': (_params, { inbox }, { caller }) => {
    inbox.hook.remove(caller.client);
    return inbox.hook.status();
  },
  'hook/test': async (_params, { inbox }) => ({ event: await inbox.hook.test() }),
};
