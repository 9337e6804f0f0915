import type { Database } from '../database.ts';

// The names of copies whose folders were disconnected from a task, and which have yet to be wiped from its sandbox.

export function addRemovedCopy(db: Database, task: string, name: string): void {
  db.run('INSERT OR IGNORE INTO removed_copies VALUES (?, ?)', task, name);
}

export function listRemovedCopies(db: Database, task: string): string[] {
  return db.column('SELECT name FROM removed_copies WHERE task = ?', task);
}

/** Without a name, it forgets all of the task's. */
export function forgetRemovedCopies(db: Database, task: string, name: string | null = null): void {
  db.run('DELETE FROM removed_copies WHERE task = ? AND name = coalesce(?, name)', task, name);
}
