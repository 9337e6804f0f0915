import type { ProjectContainers, ProjectSelector } from '../../../protocol/containers.ts';
import { Failure } from '../../../protocol/failure.ts';
import { getSandboxSelector } from '../../sandbox/layout.ts';
import type { SandboxSelector } from '../../sandbox/sandbox.ts';
import type { Database } from '../../store/database.ts';
import { readContainerSettings, saveContainerSettings } from '../../store/tables/container-settings.ts';
import { findOrCreateProject, findProject } from '../../store/tables/projects.ts';
import { findTask } from '../../store/tables/tasks.ts';
import type { Engine } from '../engine.ts';
import type { Handlers, MethodsOf } from './handler.ts';

type Parts = Pick<Engine, 'db' | 'tasks'>;

/** Returns the project's id, which is undefined if no task has had these folders yet. */
async function findSelected({ db, tasks }: Parts, { project, folders }: ProjectSelector): Promise<string | undefined> {
  if (project !== undefined) return tasks.setupScripts.resolveKey(project).project;
  return folders && findProject(db, await tasks.resolveFolders(folders));
}

/** A task stands for its own sandbox, which may be somewhere else than its project's next one. */
export async function findSandboxSelector(parts: Parts, selector: ProjectSelector): Promise<SandboxSelector> {
  const { project } = selector;
  if (project !== undefined && findTask(parts.db, project)) return getSandboxSelector(parts.db, project);
  return { project: await findSelected(parts, selector) };
}

function viewSettings(db: Database, project: string | undefined): ProjectContainers {
  const { image, ...rest } = readContainerSettings(db, project);
  return { ...rest, image: image?.name ?? null, digest: image?.digest ?? null };
}

export const containerHandlers: Handlers<MethodsOf<'container'>, 'db' | 'gate' | 'tasks' | 'containers'> = {
  'container/read': async (selector, parts) => viewSettings(parts.db, await findSelected(parts, selector)),
  'container/configure': async ({ settings, ...selector }, { db, gate, tasks, containers }, { caller }) => {
    if (!selector.project && !selector.folders) throw new Failure('usage', 'Name a project, a task or the folders.');
    const known = await findSelected({ db, tasks }, selector);
    const checked = await containers.tryChanges(known, settings);
    const folders = known ? [] : await tasks.resolveFolders(selector.folders ?? []);
    const view = db.transaction(() => {
      const project = known ?? findOrCreateProject(db, folders);
      saveContainerSettings(db, project, checked);
      const saved = viewSettings(db, project);
      const detail = { project, containers: saved };
      gate.audit.append({ task: null, action: null, event: 'isolation', actor: caller.client, tool: null, detail });
      return saved;
    });
    // A draft that was warmed before the change lies on the old machine.
    await tasks.drafts.drop();
    return view;
  },
  'container/prepare': async (selector, { db, tasks, containers }) => {
    const { digest } = await containers.prepare({ project: await findSelected({ db, tasks }, selector) }, () => {});
    return { digest };
  },
};
