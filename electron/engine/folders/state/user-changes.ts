import type { Database } from '../../store/database.ts';
import type { Copy } from '../copy.ts';
import { sameContent, type Version } from './version.ts';

// These functions keep the changes that scans find in a real folder, until the model has been told of them. The task's own
// applies and undos are never among them, since the writer puts those in the ledger before any scan.

/** Further changes are not recorded, and the model is told that there are more. */
const MAX_NEW_CHANGES = 2000;
/** Changes that have been told are kept for a rewind, which takes the telling back. */
const MAX_KEPT_CHANGES = 10_000;
const LISTING = '';

const UNTOLD = `owner = ?1 AND (told_at IS NULL OR told_at NOT IN (SELECT position FROM messages WHERE task = ?2))`;

export interface UserChange {
  path: string;
  before: Version;
  after: Version;
}

/** Returns a function that records one change, or null if there is nothing to record. Use it in one transaction. */
export function createChangeRecorder({ id, facts, stores: { db } }: Copy): ((change: UserChange) => void) | null {
  // To a first scan everything is new. And nothing is news to a model that has yet to be shown the folder.
  if (facts.rules === undefined || !db.get('SELECT 1 FROM user_changes WHERE owner = ?', id)) return null;
  let count = countNewChanges(db, id);
  return ({ path, before, after }) => {
    if (sameContent(before, after)) return;
    const update = 'UPDATE user_changes SET after = ? WHERE owner = ? AND path = ? AND told_at IS NULL';
    if (db.run(update, after, id, path) > 0 || count >= MAX_NEW_CHANGES) return;
    db.run('INSERT INTO user_changes VALUES (?, ?, ?, ?, NULL)', id, path, before, after);
    count++;
  };
}

function countNewChanges(db: Database, owner: number): number {
  return db.value<number>('SELECT count(*) FROM user_changes WHERE owner = ? AND told_at IS NULL', owner) ?? 0;
}

/** Forgets paths that are withheld now, so that their names are never told. */
export function forgetUserChanges({ id, stores: { db } }: Copy, paths: readonly string[]): void {
  const sql = 'DELETE FROM user_changes WHERE owner = ? AND path IN (SELECT value FROM json_each(?))';
  if (paths.length > 0) db.run(sql, id, JSON.stringify(paths));
}

/** Whether the conversation, as it is now, has the listing of the folder's top level. */
export function hasToldListing({ id, task, stores: { db } }: Copy): boolean {
  const sql = `SELECT 1 FROM user_changes WHERE owner = ?1 AND path = ?3 AND NOT (${UNTOLD})`;
  return db.get(sql, id, task, LISTING) !== undefined;
}

/** Returns the net change of each path that the conversation does not tell of. `hasMore` says that some were not recorded. */
export function listUntoldChanges({ id, task, stores: { db } }: Copy): { changes: UserChange[]; hasMore: boolean } {
  const sql = `SELECT path, before, after FROM user_changes WHERE ${UNTOLD} AND path != ?3 ORDER BY path, rowid`;
  const changes = [...Map.groupBy(db.all<UserChange>(sql, id, task, LISTING), ({ path }) => path)]
    .map(([path, rows]) => ({ path, before: rows[0]?.before ?? null, after: rows.at(-1)?.after ?? null }))
    .filter(({ before, after }) => !sameContent(before, after));
  return { changes, hasMore: countNewChanges(db, id) >= MAX_NEW_CHANGES };
}

/** Records that the model knows the folder as it is now, from the message at `position` on. */
export function markTold({ id, task, stores: { db } }: Copy, position: number): void {
  const listing = `INSERT INTO user_changes SELECT ?1, ?2, NULL, NULL, ?3
    WHERE NOT EXISTS (SELECT 1 FROM user_changes WHERE owner = ?1 AND path = ?2)`;
  db.run(listing, id, LISTING, position);
  db.run(`UPDATE user_changes SET told_at = ?3 WHERE ${UNTOLD}`, id, task, position);
  const oldest = 'SELECT rowid FROM user_changes WHERE owner = ? AND path != ? ORDER BY rowid DESC LIMIT -1 OFFSET ?';
  db.run(`DELETE FROM user_changes WHERE rowid IN (${oldest})`, id, LISTING, MAX_KEPT_CHANGES);
}
