import { ISOLATIONS } from '../../protocol/isolation.ts';
import type { Policy } from '../gate/subject.ts';
import { findProjectImage } from '../sandbox/container/placement.ts';
import { getSandboxSelector, getTaskPaths } from '../sandbox/layout.ts';
import type { Database } from '../store/database.ts';
import { readSearchService } from '../store/search-service.ts';
import { listTaskFolders } from '../store/tables/copies.ts';
import { getTask } from '../store/tables/tasks.ts';

/** What the gate needs to know of a task to judge its actions, apart from the rules. */
export function getTaskPolicy(db: Database, task: string): Omit<Policy, 'rules'> {
  const { mode, planning, isolation } = getTask(db, task);
  const { work, home, scratch, temporary } = getTaskPaths(db, task);
  const roots = listTaskFolders(db, task).map((folder) => ({ ...folder, guestPath: `${work}/${folder.name}` }));
  return {
    mode,
    roots,
    cwd: roots[0]?.guestPath ?? home,
    isolation,
    projectImage: ISOLATIONS[isolation].hasProjectSettings
      ? findProjectImage(db, getSandboxSelector(db, task))?.name
      : null,
    own: [home, scratch, temporary],
    temporary,
    planning,
    searchService: readSearchService(db),
  };
}
