import { Failure } from '../../protocol/failure.ts';
import type { Folder, Isolation, Task } from '../../protocol/task.ts';
import type { Policy } from '../gate/subject.ts';
import { placesOf } from '../sandbox/layout.ts';
import type { Backend } from '../sandbox/sandbox.ts';
import { type Database, newId } from '../store/database.ts';
import { listTaskFolders } from '../store/tables/copies.ts';
import type { Services } from './services.ts';

export interface TaskRecord
  extends Pick<Task, 'id' | 'project' | 'title' | 'mode' | 'model' | 'isolation' | 'outcome' | 'createdAt'> {
  archived: number;
  /** The position at which the turn in progress began; null between turns. */
  turn: number | null;
  /** A Problem, as JSON. */
  error: string | null;
}

/** False also for one that is in the trash. */
export function hasTask(db: Database, id: string): boolean {
  return db.get('SELECT 1 FROM tasks WHERE id = ? AND trash IS NULL', id) !== undefined;
}

export function recordOf(db: Database, id: string): TaskRecord {
  const sql =
    'SELECT id, project, title, archived, mode, model, isolation, turn, outcome, error, created_at AS createdAt FROM tasks WHERE id = ? AND trash IS NULL';
  const record = db.get<TaskRecord>(sql, id);
  if (record) return record;
  const hint = db.get("SELECT 1 FROM trash WHERE task = ? AND kind = 'task'", id)
    ? `It was removed, and "guesthouse trash restore ${id}" brings it back.`
    : '"guesthouse tasks" lists them.';
  throw new Failure('not_found', `There is no task ${id}. ${hint}`);
}

/** What runs the sandboxes of an isolation. */
export function backendOf({ isolations }: Services, isolation: Isolation): Backend {
  return isolations.backendOf(isolation);
}

function projectKey(folders: readonly Folder[]): string {
  return JSON.stringify(folders.map(({ path }) => path).sort());
}

/** The same folders mean the same project. */
export function projectFor(db: Database, folders: readonly Folder[]): string {
  const existing = db.get<{ id: string }>('SELECT id FROM projects WHERE paths = ?', projectKey(folders));
  if (existing) return existing.id;
  const id = newId('p');
  db.run('INSERT INTO projects VALUES (?, ?)', id, projectKey(folders));
  return id;
}

/** What the gate needs to know of a task. */
export function getTaskPolicy(db: Database, task: string): Omit<Policy, 'rules'> {
  const { mode, isolation } = recordOf(db, task);
  const { work, home, scratch } = placesOf(db, task);
  const roots = listTaskFolders(db, task).map((folder) => ({ ...folder, guestPath: `${work}/${folder.name}` }));
  return { mode, roots, cwd: roots[0]?.guestPath ?? home, isolation, own: [home, scratch] };
}

export function titleFrom(prompt: string): string {
  const characters = [...prompt.trim().slice(0, 400).replace(/\s+/g, ' ')];
  return characters.length > 80 ? `${characters.slice(0, 79).join('')}…` : characters.join('');
}
