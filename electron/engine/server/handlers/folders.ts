import type { folderMethods } from '../../../protocol/folders.ts';
import { HostFolder } from '../../folders/host/folder.ts';
import { survey } from '../../folders/host/survey.ts';
import { listSubfolders } from './browse.ts';
import type { Handlers } from './handler.ts';

export const folderHandlers: Handlers<typeof folderMethods> = {
  'folder/browse': ({ path }) => listSubfolders(path),
  'folder/survey': async ({ path }, { db, tasks }, { signal }) => {
    const real = await tasks.admitFolder(path);
    return survey(db, new HostFolder(real), signal);
  },
  'folder/override': (params, { projects }) => projects.override(params),
  'folder/add': (params, { projects, tasks }) => projects.addFolder(params).then(() => tasks.get(params.task).view()),
  'folder/remove': (params, { projects, tasks }) =>
    projects.removeFolder(params).then(() => tasks.get(params.task).view()),
};
