import type { TrashKind } from '../../protocol/trash.ts';
import { addToTrash, deleteTrashEntry } from '../store/trash.ts';
import type { Copy } from './copy.ts';
import { type Moved, restoreStates } from './history.ts';
import { isChanged } from './reconcile.ts';
import { savedStates, saveState } from './saved-states.ts';

/** Runs `edit` in a transaction. Every change that it alters or drops goes, as it was, to one entry of the trash. */
export function settingAside<T>(copies: readonly Copy[], kind: TrashKind, title: string, edit: () => T): T {
  const [first] = copies;
  if (!first) return edit();
  const { db } = first.stores;
  return db.transaction(() => {
    const before = copies.flatMap((copy) => copy.ledger.changed().map((state) => ({ copy, state })));
    const result = edit();
    const altered = before.filter(({ copy, state }) => {
      const now = copy.ledger.get(state.path);
      return now.copy !== state.copy || (isChanged(now) && (now.base !== state.base || now.cause !== state.cause));
    });
    const trash = altered.length > 0 && addToTrash(db, first.task, kind, title);
    for (const { copy, state } of altered) if (trash) saveState(copy, trash, null, state);
    return result;
  });
}

/** Makes changes again of what an entry of the trash holds. What cannot come back stays in the entry. */
export function takeBack(copies: readonly Copy[], trash: string): Map<Copy, Moved> {
  return settingAside(copies, 'discard', 'Changes that were replaced by others from the trash', () => {
    const moved = new Map(copies.map((copy) => [copy, restoreStates(copy, savedStates(copy, { trash }))]));
    for (const [{ id, stores }, { held }] of moved) {
      const paths = JSON.stringify(held.map(({ path }) => path));
      stores.db.run(
        'DELETE FROM trashed_paths WHERE trash = ? AND owner = ? AND path NOT IN (SELECT value FROM json_each(?))',
        trash,
        id,
        paths,
      );
    }
    const db = copies[0]?.stores.db;
    if (db && !db.get('SELECT 1 FROM trashed_paths WHERE trash = ?', trash)) deleteTrashEntry(db, trash);
    return moved;
  });
}
