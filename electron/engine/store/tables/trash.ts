import { Failure } from '../../../protocol/failure.ts';
import { TRASH_DAYS, type TrashEntry, type TrashKind } from '../../../protocol/trash.ts';
import { type Database, newId } from '../database.ts';

export const TRASH_RETENTION_MS = TRASH_DAYS * 24 * 60 * 60 * 1000;
const SELECT = `SELECT trash.id, trash.task, tasks.title AS taskTitle, kind, trash.title, trash.created_at AS createdAt,
  trash.created_at + ${TRASH_RETENTION_MS} AS expiresAt FROM trash JOIN tasks ON tasks.id = trash.task`;
/** A removed task's other trash entries are hidden until the task is restored. */
const IS_VISIBLE = "(tasks.trash IS NULL OR kind = 'task')";

/** Returns the new entry's id. */
export function addToTrash(db: Database, task: string, kind: TrashKind, title: string): string {
  const id = newId('x');
  db.run('INSERT INTO trash VALUES (?, ?, ?, ?, ?)', id, task, kind, title, Date.now());
  db.emit({ type: 'trash/updated' });
  return id;
}

/** Newest first. */
export function listTrash(db: Database, task?: string): TrashEntry[] {
  return db.all(
    `${SELECT} WHERE ${IS_VISIBLE} AND (?1 IS NULL OR trash.task = ?1) ORDER BY trash.rowid DESC`,
    task ?? null,
  );
}

/** Finds an entry by its own id, or by the id of a removed task. */
export function getTrashEntry(db: Database, id: string): TrashEntry {
  const entry = db.get<TrashEntry>(
    `${SELECT} WHERE ${IS_VISIBLE} AND (trash.id = ?1 OR (kind = 'task' AND trash.task = ?1))`,
    id,
  );
  if (!entry) throw new Failure('not_found', `The trash has no ${id}. "guesthouse trash" lists what it has.`);
  return entry;
}

/** All entries of the task with this id, or else the one entry that has it. */
export function findTrashEntries(db: Database, id: string): TrashEntry[] {
  const ofTask = listTrash(db, id);
  return ofTask.length > 0 ? ofTask : [getTrashEntry(db, id)];
}

export function listExpiredTrash(db: Database): TrashEntry[] {
  return db.all(`${SELECT} WHERE trash.created_at < ?`, Date.now() - TRASH_RETENTION_MS);
}

/** Deletes an entry with all that it still holds. */
export function deleteTrashEntry(db: Database, id: string): void {
  db.run('DELETE FROM trash WHERE id = ?', id);
  db.emit({ type: 'trash/updated' });
}

export function hasTrashEntry(db: Database, id: string): boolean {
  return db.get('SELECT 1 FROM trash WHERE id = ?', id) !== undefined;
}

export function isTaskInTrash(db: Database, task: string): boolean {
  return db.get("SELECT 1 FROM trash WHERE task = ? AND kind = 'task'", task) !== undefined;
}

/** Gives every entry its full time again before it expires. */
export function renewTrash(db: Database): void {
  db.run('UPDATE trash SET created_at = ?', Date.now());
}
