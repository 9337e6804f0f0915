import type { Project } from '../../electron/protocol/maintenance.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { useOverview } from '../engine/store.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { type Query, useQuery } from '../engine/useQuery.ts';

export function useProjects(): Query<Project[]> {
  const tasks = useOverview((overview) => overview.tasks.length);
  return useQuery('project/list', {}, `${useEventCount('projects/updated')} ${tasks}`);
}

/** Names a project by the base names of its folders. */
export function projectName(paths: readonly string[]): string {
  return escapeLine(paths.map((path) => path.split(/[/\\]/).at(-1)).join(', '));
}
