import type { Database } from '../../store/database.ts';
import type { Copy } from '../copy.ts';
import type { PathState } from './reconcile.ts';

export function recordVersionTime(copy: Copy, path: string, version: string, time: number): void {
  copy.stores.db.run('INSERT OR REPLACE INTO version_times VALUES (?, ?, ?, ?)', copy.id, path, version, time);
}

/** The modification time of the copy's version of a path, in milliseconds, on whichever side that version was made. */
export function timeInCopy(copy: Copy, state: PathState): number | null {
  if (state.copy === state.host) return state.time;
  const sql = 'SELECT time FROM version_times WHERE owner = ? AND path = ? AND version = ?';
  return copy.stores.db.value(sql, copy.id, state.path, state.copy) ?? null;
}

/** Deletes the times of versions that no change, checkpoint, undo or trash entry can bring back. */
export function forgetUnusedTimes(db: Database): void {
  db.run(`DELETE FROM version_times WHERE (owner, path, version) IN (
    SELECT owner, path, version FROM version_times
    EXCEPT SELECT owner, iif(parent = '', name, parent || '/' || name), copy FROM paths INDEXED BY changed_paths WHERE copy IS NOT '='
    EXCEPT SELECT owner, path, before FROM history
    EXCEPT SELECT owner, path, copy FROM trashed_paths
    EXCEPT SELECT owner, path, after FROM steps)`);
}
