import type { Database } from '../../store/database.ts';
import type { Copy } from '../copy.ts';
import type { SavedState } from '../state/reconcile.ts';

type Row = Omit<SavedState, 'undone' | 'pulled'> & { undone: number; pulled: number };

/**
 * Saves a path's state in a trash entry. `checkpoint` is the rewound checkpoint that it belongs to, or null for a
 * discard.
 */
export function saveState(copy: Copy, trash: string, checkpoint: number | null, state: SavedState): void {
  const { path, base, undone, pulled, cause } = state;
  copy.stores.db.run(
    'INSERT INTO trashed_paths VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)',
    ...[trash, checkpoint, copy.id, path, base, state.copy, Number(undone), Number(pulled), cause],
  );
}

export function listSavedStates(copy: Copy, of: { trash: string } | { checkpoint: number }): SavedState[] {
  const [column, value] = 'trash' in of ? ['trash', of.trash] : ['checkpoint', of.checkpoint];
  const sql = `SELECT path, base, copy, undone, pulled, cause FROM trashed_paths WHERE owner = ? AND ${column} = ? ORDER BY path`;
  return copy.stores.db
    .all<Row>(sql, copy.id, value)
    .map((row) => ({ ...row, undone: row.undone === 1, pulled: row.pulled === 1 }));
}

/** Whether the user has ended a conflict at this path, as far as the trash remembers. */
export function wasConflictResolved({ id, stores }: Copy, path: string): boolean {
  const sql = `SELECT 1 FROM trashed_paths JOIN trash ON trash.id = trashed_paths.trash
    WHERE owner = ? AND path = ? AND kind = 'conflict'`;
  return stores.db.get(sql, id, path) !== undefined;
}

/** Deletes the states that a trash entry keeps for one rewound checkpoint. */
export function deleteSavedStates(db: Database, trash: string, checkpoint: number): void {
  db.run('DELETE FROM trashed_paths WHERE trash = ? AND checkpoint = ?', trash, checkpoint);
}

/** Deletes one copy's states for a rewound checkpoint, once the copy has moved forward to it. */
export function deleteCheckpointStates({ id, stores }: Copy, checkpoint: number): void {
  stores.db.run('DELETE FROM trashed_paths WHERE owner = ? AND checkpoint = ?', id, checkpoint);
}

/** Deletes one copy's states in a trash entry, except those of these paths. */
export function deleteStatesExcept({ id, stores }: Copy, trash: string, paths: readonly string[]): void {
  const sql =
    'DELETE FROM trashed_paths WHERE trash = ? AND owner = ? AND path NOT IN (SELECT value FROM json_each(?))';
  stores.db.run(sql, trash, id, JSON.stringify(paths));
}

export function hasSavedStates(db: Database, trash: string): boolean {
  return db.get('SELECT 1 FROM trashed_paths WHERE trash = ?', trash) !== undefined;
}
