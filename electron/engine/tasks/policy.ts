import type { Policy } from '../gate/subject.ts';
import { findProjectImage } from '../sandbox/container/site.ts';
import { getTaskPaths, getTaskSite } from '../sandbox/layout.ts';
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
    projectImage: isolation === 'container' ? findProjectImage(db, getTaskSite(db, task))?.name : null,
    own: [home, scratch, temporary],
    temporary,
    planning,
    searchService: readSearchService(db),
  };
}
