import { HostFolder } from '../../folders/host/folder.ts';
import { surveyFolder } from '../../folders/host/survey.ts';
import { checkFoldersFit } from '../../folders/space/fit.ts';
import { setFolderAccess } from '../../tasks/operations/folder-access.ts';
import { findMentionablePaths } from '../../tasks/registry/mentions.ts';
import { listSubfolders } from './browse.ts';
import type { Handlers, MethodsOf } from './handler.ts';

export const folderHandlers: Handlers<MethodsOf<'folder'>, 'db' | 'gate' | 'chat' | 'tasks' | 'projects' | 'finder'> = {
  'folder/browse': ({ path }) => listSubfolders(path),
  'folder/find': (params, { tasks, finder }) => findMentionablePaths(tasks, finder, params),
  'folder/survey': async ({ path, isolation, task }, { db, tasks, projects }, { signal }) => {
    const host = new HostFolder(await tasks.admitFolder(path));
    if (isolation) await checkFoldersFit(db, [host], { isolation, isNewSandbox: true, signal });
    if (task) await projects.checkFolderFits(task, host.root);
    return surveyFolder(db, host, signal);
  },
  'folder/retry': async ({ task: id }, { tasks }) => {
    const task = tasks.getOrdinary(id);
    using _awake = task.machine.hold();
    task.workspace.forgetFailures();
    if (task.machine.sandbox) await task.workspace.lockAndSync({ host: 'all', collect: false });
    else await task.machine.ensure();
    return task.view();
  },
  'folder/override': (params, { projects }) => projects.setOverride(params),
  'folder/add': (params, { projects, tasks }) => projects.addFolder(params).then(() => tasks.get(params.task).view()),
  'folder/access': async (params, services, { caller }) => {
    const task = services.tasks.getOrdinary(params.task);
    await setFolderAccess(services, task, params, caller.client);
    return task.view();
  },
  'folder/remove': (params, { projects, tasks }) =>
    projects.removeFolder(params).then(() => tasks.get(params.task).view()),
};
