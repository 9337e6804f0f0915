import type { trashMethods } from '../../../protocol/trash.ts';
import { listTrash, trashEntry } from '../../store/tables/trash.ts';
import type { Handlers } from './handler.ts';

export const trashHandlers: Handlers<Omit<typeof trashMethods, 'storage/warning'>> = {
  'trash/list': ({ task }, { db }) => listTrash(db, task),
  'trash/restore': async ({ id }, { db, tasks, projects }) => {
    const entry = trashEntry(db, id);
    if (entry.kind !== 'folder') return tasks.trash.restore(entry);
    await projects.restoreFolder(entry);
    return { task: entry.task, kind: entry.kind, restored: [], held: [] };
  },
  'trash/empty': async (params, { tasks }) => ({ deleted: await tasks.trash.empty(params) }),
};
