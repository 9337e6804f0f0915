import { DatabaseSync } from 'node:sqlite';

/** Whoever holds it may use the data folder's database. */
export const LOCK_FILE = 'engine.lock';

const SQLITE_BUSY = 5;

/**
 * Takes a lock that the system gives back when this process ends, however it ends, so no stale file or process id has
 * to be judged. Returns null when another process holds it.
 */
export function takeLock(path: string): { release(): void } | null {
  // Two that start together may each block the other at first; with a short wait, one gets through.
  const holder = new DatabaseSync(path, { timeout: 200 });
  try {
    holder.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
    return { release: () => holder.close() };
  } catch (error) {
    holder.close();
    if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return null;
    throw error;
  }
}
