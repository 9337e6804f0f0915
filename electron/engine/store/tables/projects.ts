import type { Folder } from '../../../protocol/task.ts';
import { type Database, newId } from '../database.ts';

// A project is identified by the sorted real paths of its folders. All tasks with no folder share one row.

function toPathsColumn(folders: readonly Pick<Folder, 'path'>[]): string {
  return JSON.stringify(folders.map(({ path }) => path).sort());
}

export function findProject(db: Database, folders: readonly Pick<Folder, 'path'>[]): string | undefined {
  return db.value<string>('SELECT id FROM projects WHERE paths = ?', toPathsColumn(folders));
}

export function findOrCreateProject(db: Database, folders: readonly Pick<Folder, 'path'>[]): string {
  const existing = findProject(db, folders);
  if (existing) return existing;
  const id = newId('p');
  db.run('INSERT INTO projects VALUES (?, ?)', id, toPathsColumn(folders));
  return id;
}

/** Undefined when there is no such project. */
export function findProjectPaths(db: Database, id: string): string[] | undefined {
  const row = db.get<{ paths: string }>('SELECT paths FROM projects WHERE id = ?', id);
  return row && JSON.parse(row.paths);
}

/** The ids of the projects that have folders, and a listed task, notes, a set-up script or a template. Newest first. */
export function listProjectsInUse(db: Database): string[] {
  const sql = `SELECT id FROM projects WHERE paths != '[]' AND id IN (
      SELECT project FROM tasks WHERE NOT draft AND trash IS NULL
      UNION SELECT project FROM set_up_scripts UNION SELECT project FROM starting_points
      UNION SELECT project FROM memory_versions
    ) ORDER BY rowid DESC`;
  return db.column(sql);
}

/** Says for people where a rule, a route or a server holds, given its project's `paths` column or null. */
export function describeScope(paths: string | null): string {
  return paths ? (JSON.parse(paths) as string[]).join(', ') || 'tasks with no folder' : 'everywhere';
}
