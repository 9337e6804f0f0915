import type { localMethods } from '../../../protocol/local.ts';
import type { Handlers } from './handler.ts';

export const localHandlers: Handlers<typeof localMethods> = {
  'local/read': (_params, { local }) => local.status(),
  'local/download': async ({ source, force }, { local }) => ({ name: await local.library.download(source, force) }),
  'local/pause': ({ name }, { local }) => local.library.pause(name),
  'local/add': async ({ path }, { local }) => ({ name: await local.library.add(path) }),
  'local/remove': ({ name }, { local }) => local.remove(name),
  'local/configure': (params, { local }) => local.configure(params),
  'local/install': (_params, { local }) => local.program.install(),
  'local/unload': (_params, { local }) => local.unload(),
};
