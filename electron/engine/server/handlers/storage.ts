import { getTrashEntry, listTrash } from '../../store/tables/trash.ts';
import { dismissWarning, readWarning } from '../../store/warning.ts';
import { cleanUp, measureStorage } from '../../tasks/registry/reclaim.ts';
import type { Handlers, MethodsOf } from './handler.ts';

export const storageHandlers: Handlers<
  MethodsOf<'storage' | 'trash'>,
  'agentPrograms' | 'db' | 'chat' | 'containers' | 'folders' | 'vmBackend' | 'tasks' | 'projects'
> = {
  'storage/warning': ({ dismiss }, { db }) => {
    if (dismiss) dismissWarning(db);
    return { warning: readWarning(db) };
  },
  'storage/disks': ({ prune }, services) => measureStorage(services, services.tasks, prune ?? false),
  'storage/reclaim': ({ reclaim }, services) => cleanUp(services, services.tasks, reclaim),
  'storage/clean': async ({ quota }, { db, folders, tasks }) => {
    if (quota !== undefined) db.saveSetting('quota', String(quota));
    await tasks.trash.sweep();
    return folders.clean();
  },

  'trash/list': ({ task }, { db }) => listTrash(db, task),
  'trash/restore': async ({ id, yes = false }, { db, tasks, projects }) => {
    const entry = getTrashEntry(db, id);
    if (entry.kind !== 'folder') return tasks.trash.restore(entry);
    await projects.restoreFolder(entry, yes);
    return { task: entry.task, kind: entry.kind, restored: [], held: [] };
  },
  'trash/empty': async (params, { tasks }) => ({ deleted: await tasks.trash.empty(params) }),
};
