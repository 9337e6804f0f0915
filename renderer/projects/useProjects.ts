import type { Project } from '../../electron/protocol/upkeep.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { useOverview } from '../engine/store.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { type Query, useQuery } from '../engine/useQuery.ts';

export function useProjects(): Query<Project[]> {
  const tasks = useOverview((overview) => overview.tasks.length);
  return useQuery('project/list', {}, `${useEventCount('projects/updated')} ${tasks}`);
}

/** Names a project by the base names of its folders. */
export function projectName(paths: readonly string[]): string {
  return visibleLine(paths.map((path) => path.split(/[/\\]/).at(-1)).join(', '));
}
