import type { Database } from '../database.ts';

// The table `run_writes` says, for each schedule, what runs have written in its folders. The journal cannot, because it
// forgets an undo when that has ended, and an apply when its task is deleted.

export interface RunWrite {
  /** This is the real path, in a spelling that is the same on every disk. */
  path: string;
  /** This is null for a removal. */
  version: string | null;
  /** This is the schedule whose run wrote it. */
  writer: string;
}

/** `write` is the id of the apply or undo in the journal. */
export function addRunWrite(db: Database, schedule: string, write: number, { path, version, writer }: RunWrite): void {
  const sql = 'INSERT INTO run_writes (schedule, path, version, writer, write) VALUES (?, ?, ?, ?, ?)';
  db.run(sql, schedule, path, version, writer, write);
}

/** Newest first. */
export function listRunWrites(db: Database, schedule: string, path: string): RunWrite[] {
  const sql = 'SELECT path, version, writer FROM run_writes WHERE schedule = ? AND path = ? ORDER BY id DESC';
  return db.all(sql, schedule, path);
}

/** Returns an id up to which every write has ended, so that a scan which begins now sees all that they did. */
export function findEndedRunWrites(db: Database, schedule: string): number {
  const firstOpen = `SELECT min(id) - 1 FROM run_writes
    WHERE schedule = ? AND write IN (SELECT write FROM steps WHERE NOT done)`;
  const last = db.value<number | null>('SELECT max(id) FROM run_writes WHERE schedule = ?', schedule);
  return last ? (db.value<number | null>(firstOpen, schedule) ?? last) : 0;
}

/** Forgets the writes up to an id, at one path or at all. */
export function forgetRunWrites(db: Database, schedule: string, through: number, path?: string): void {
  if (path === undefined) db.run('DELETE FROM run_writes WHERE schedule = ? AND id <= ?', schedule, through);
  else db.run('DELETE FROM run_writes WHERE schedule = ? AND path = ? AND id <= ?', schedule, path, through);
}
