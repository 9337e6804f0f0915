import { HostFolder } from '../../folders/host/folder.ts';
import { surveyFolder } from '../../folders/host/survey.ts';
import { findMentionablePaths } from '../../tasks/registry/mentions.ts';
import { listSubfolders } from './browse.ts';
import type { Handlers, MethodsOf } from './handler.ts';

export const folderHandlers: Handlers<MethodsOf<'folder'>, 'db' | 'tasks' | 'projects' | 'finder'> = {
  'folder/browse': ({ path }) => listSubfolders(path),
  'folder/find': (params, { tasks, finder }) => findMentionablePaths(tasks, finder, params),
  'folder/survey': async ({ path }, { db, tasks }, { signal }) => {
    const real = await tasks.admitFolder(path);
    return surveyFolder(db, new HostFolder(real), signal);
  },
  'folder/override': (params, { projects }) => projects.setOverride(params),
  'folder/add': (params, { projects, tasks }) => projects.addFolder(params).then(() => tasks.get(params.task).view()),
  'folder/remove': (params, { projects, tasks }) =>
    projects.removeFolder(params).then(() => tasks.get(params.task).view()),
};
