import pLimit from 'p-limit';
import type { HeldPath } from '../../../protocol/changes.ts';
import { MAX_CONCURRENT_FLUSHES } from '../../store/blobs.ts';
import type { Copy } from '../copy.ts';
import { isPlaceholder } from '../git/mirror/placeholder.ts';
import { companionGroupKey, keepGroupsWhole, listGroupMembers } from '../state/companions.ts';
import {
  afterRestore,
  afterRewind,
  isChanged,
  type PathState,
  type SavedState,
  withGuestVersion,
} from '../state/reconcile.ts';
import { asFile, type Version } from '../state/version.ts';
import { recordVersionTime } from '../state/version-times.ts';
import { preserveIfSmall } from '../storage/quota.ts';
import { findAppliedVersion } from '../writer/journal.ts';
import { currentCheckpoint } from './checkpoints.ts';
import { deleteCheckpointStates, listSavedStates, saveState } from './saved-states.ts';

/** The paths that were restored in a copy, and those that could not be. */
export interface RestoreResult {
  restored: string[];
  held: HeldPath[];
}

/** The version that a path had before the task first changed it after a checkpoint. */
interface HistoryRow {
  path: string;
  checkpoint: number;
  before: Version;
  base: Version;
}

const NOT_STORED = 'That version is no longer stored, so it was left as it is.';

/** Updates a path in the ledger and records its previous version, so that a rewind can take the update back. */
export function updateWithHistory(copy: Copy, path: string, change: (state: PathState) => PathState): void {
  const { db } = copy.stores;
  copy.ledger.update(path, (state) => {
    const next = change(state);
    if (next.copy !== state.copy) {
      const checkpoint = currentCheckpoint(db, copy.task);
      db.run(
        'INSERT OR IGNORE INTO history VALUES (?, ?, ?, ?, ?, ?)',
        copy.id,
        path,
        checkpoint,
        state.copy,
        Date.now(),
        state.base,
      );
    }
    return next;
  });
}

export interface CollectedOptions {
  pulled?: boolean;
  /** When each path was modified in the sandbox, in milliseconds. */
  times?: ReadonlyMap<string, number>;
}

/** Records the versions that a collection found in the sandbox. Their bytes must be in the blob store already. */
export async function recordCollected(
  copy: Copy,
  found: ReadonlyMap<string, Version>,
  options: CollectedOptions = {},
): Promise<void> {
  const { ledger } = copy;
  const worked = [...found].filter(([path, version]) => version !== ledger.get(path).guest).map(([path]) => path);
  const companions = [...new Set(worked.map(companionGroupKey))]
    .flatMap((group) => listGroupMembers(ledger, group))
    .filter(({ path }) => !found.has(path));
  // The old bytes of companions are saved too, since a conflict in their group would need them.
  const replaced = [...worked.map((each) => ledger.get(each)), ...companions];
  await pLimit(MAX_CONCURRENT_FLUSHES).map(replaced, ({ path, guest }) => preserveIfSmall(copy, path, guest));
  copy.stores.db.transaction(() => {
    const overtaken = companions.filter((state) => state.guest !== state.copy && !state.withheld && !isChanged(state));
    for (const [path, version] of found) {
      // A rewind can bring back the user's version after an apply has replaced it, and then needs its date.
      const { host, time: hostTime, guest } = ledger.get(path);
      if (host !== null && hostTime !== null && host === guest && guest !== version)
        recordVersionTime(copy, path, host, hostTime);
      updateWithHistory(copy, path, (state) =>
        // The file has been let in and is about to be sent. The placeholder that git left there is no work of the
        // task's.
        isPlaceholder(version) && state.guest === null && state.copy !== null
          ? { ...state, guest: version }
          : withGuestVersion({ ...state, pulled: state.pulled || Boolean(options.pulled) }, version),
      );
      const time = options.times?.get(path);
      if (version !== null && version !== host && time !== undefined) recordVersionTime(copy, path, version, time);
    }
    keepGroupsWhole(ledger, new Map(overtaken.map(({ path, guest }) => [path, guest])));
  });
}

/**
 * Makes every change ask before it is applied. An older database does not know which ones the user has since undone or
 * rewound.
 */
export function distrustChanges({ ledger, stores }: Copy): void {
  stores.db.transaction(() => {
    for (const { path } of ledger.changed())
      ledger.update(path, (state) => ({ ...state, cause: state.cause ?? 'database' }));
  });
}

/** Whether the task has ever changed this path, not counting work that was rewound. */
export function hasEverChanged({ id, stores }: Copy, path: string): boolean {
  return stores.db.get('SELECT 1 FROM history WHERE owner = ? AND path = ?', id, path) !== undefined;
}

function listHistorySince(copy: Copy, checkpoint: number): HistoryRow[] {
  const sql =
    'SELECT path, checkpoint, before, base FROM history WHERE owner = ? AND checkpoint >= ? ORDER BY path, checkpoint';
  return copy.stores.db.all(sql, copy.id, checkpoint);
}

export function hasChangedSince(copy: Copy, checkpoint: number): boolean {
  return listHistorySince(copy, checkpoint).some(({ path, before }) => copy.ledger.get(path).copy !== before);
}

function isVersionAvailable(copy: Copy, state: PathState, version: Version): boolean {
  const file = asFile(version);
  return !file || version === state.copy || version === state.host || copy.stores.blobs.has(file.hash);
}

/**
 * Takes back, in the ledger, what the task has changed since checkpoint `number`. Each path's state at each of the
 * `later` checkpoints is saved in the trash entry. Call it in a transaction.
 */
export function rewindCopy(copy: Copy, number: number, later: readonly number[], trash: string): RestoreResult {
  const { db } = copy.stores;
  const moved: RestoreResult = { restored: [], held: [] };
  for (const [path, rows] of Map.groupBy(listHistorySince(copy, number), (row) => row.path)) {
    const state = copy.ledger.get(path);
    for (const [index, row] of rows.entries()) {
      const next = rows[index + 1];
      const then = next ? afterRewind(state, next.before, next.base) : state;
      const checkpoint = later.find((each) => each > row.checkpoint);
      if (checkpoint !== undefined && then.copy !== row.before) saveState(copy, trash, checkpoint, then);
    }
    db.run('DELETE FROM history WHERE owner = ? AND path = ? AND checkpoint >= ?', copy.id, path, number);
    const { before, base } = rows[0] as HistoryRow;
    if (!isVersionAvailable(copy, state, before)) {
      moved.held.push({ path, reason: NOT_STORED });
    } else if (before !== state.copy) {
      copy.ledger.update(path, () => afterRewind(state, before, base));
      moved.restored.push(path);
    }
  }
  return moved;
}

/** Puts saved states back into the ledger. Call it in a transaction. */
export function restoreStates(
  copy: Copy,
  states: readonly SavedState[],
  restore: (state: PathState, saved: SavedState) => PathState = (state, saved) => afterRestore(state, saved, 'restore'),
): RestoreResult {
  const moved: RestoreResult = { restored: [], held: [] };
  for (const saved of states) {
    const { path } = saved;
    const state = copy.ledger.get(path);
    if (!isVersionAvailable(copy, state, saved.copy)) {
      moved.held.push({ path, reason: NOT_STORED });
      continue;
    }
    updateWithHistory(copy, path, () => restore(state, saved));
    const now = copy.ledger.get(path);
    if (now.copy !== state.copy || now.base !== state.base) moved.restored.push(path);
  }
  return moved;
}

/**
 * Moves the copy forward to a rewound checkpoint. The copy must be at that checkpoint's parent. Call it in a
 * transaction.
 */
export function advanceCopy(copy: Copy, number: number): RestoreResult {
  const moved = restoreStates(copy, listSavedStates(copy, { checkpoint: number }), (state, saved) =>
    // A base that moved only because this task applied a change is no edit of the user's, and so no conflict.
    state.base !== saved.base && findAppliedVersion(copy, state.path) === state.base
      ? afterRewind(state, saved.copy, saved.base)
      : afterRestore(state, saved, 'rewind'),
  );
  deleteCheckpointStates(copy, number);
  return moved;
}
