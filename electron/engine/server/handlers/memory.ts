import { Failure } from '../../../protocol/failure.ts';
import { listMemoryHistory, restoreMemory, saveMemory } from '../../agent/memory/editing.ts';
import { getMemory } from '../../store/tables/memory.ts';
import { findProjectPaths } from '../../store/tables/projects.ts';
import type { HandlerServices, Handlers, MethodsOf } from './handler.ts';

/** Returns the project that a project's or a task's id names. With no id, null stands for the user's instructions. */
function resolveProject({ db, tasks }: Pick<HandlerServices, 'db' | 'tasks'>, id: string | undefined): string | null {
  if (id === undefined) return null;
  const { project } = tasks.setupScripts.resolveKey(id);
  if (!findProjectPaths(db, project)?.length) throw new Failure('usage', 'A task with no folder has no notes.');
  return project;
}

export const memoryHandlers: Handlers<MethodsOf<'memory'>, 'db' | 'gate' | 'chat' | 'tasks'> = {
  'memory/read': ({ project }, services) => getMemory(services.db, resolveProject(services, project)),
  'memory/save': ({ project, text, base }, services) =>
    saveMemory(services, resolveProject(services, project), text, base),
  'memory/history': ({ project }, services) => listMemoryHistory(services.db, resolveProject(services, project)),
  'memory/restore': ({ project, version }, services) =>
    restoreMemory(services, resolveProject(services, project), version),
};
