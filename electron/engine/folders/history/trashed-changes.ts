import type { TrashKind } from '../../../protocol/trash.ts';
import { addToTrash, deleteTrashEntry } from '../../store/tables/trash.ts';
import type { Copy } from '../copy.ts';
import { isChanged, withCopyVersion } from '../state/reconcile.ts';
import { FOLDER } from '../state/version.ts';
import { type RestoreResult, restoreStates, updateWithHistory } from './history.ts';
import { deleteStatesExcept, hasSavedStates, listSavedStates, saveState } from './saved-states.ts';

/**
 * Runs `edit` in a transaction, and saves the previous state of every change that it alters or drops in one trash
 * entry.
 */
export function editWithTrash<T>(copies: readonly Copy[], kind: TrashKind, title: string, edit: () => T): T {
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

/**
 * Restores one copy's part of a trash entry. A restored deletion of a folder leaves the folder if newer work is in it.
 */
function restoreEntry(copy: Copy, trash: string): RestoreResult {
  const { ledger } = copy;
  const states = listSavedStates(copy, { trash });
  const folders = states.filter(({ path }) => ledger.get(path).copy === FOLDER);
  const moved = restoreStates(copy, states);
  for (const { path } of folders) {
    const holdsWork = ledger.descendants(path).some((below) => below.copy !== null && isChanged(below));
    if (holdsWork && ledger.get(path).copy === null)
      updateWithHistory(copy, path, (state) => withCopyVersion(state, FOLDER));
  }
  return moved;
}

/** Turns the contents of a trash entry into changes again. Whatever cannot be restored stays in the entry. */
export function restoreTrashedChanges(copies: readonly Copy[], trash: string): Map<Copy, RestoreResult> {
  return editWithTrash(copies, 'discard', 'Changes that were replaced by others from the trash', () => {
    const moved = new Map(copies.map((copy) => [copy, restoreEntry(copy, trash)]));
    for (const [copy, { held }] of moved) {
      const paths = held.map(({ path }) => path);
      deleteStatesExcept(copy, trash, paths);
    }
    const db = copies[0]?.stores.db;
    if (db && !hasSavedStates(db, trash)) deleteTrashEntry(db, trash);
    return moved;
  });
}
