import type { Checkpoint, Held } from '../../protocol/changes.ts';
import type { Database } from '../store/database.ts';
import type { Copy } from './copy.ts';
import { quotaOf } from './quota.ts';
import { guestSeen, isChanged, type PathState, rewritten } from './reconcile.ts';
import { asFile, type Version } from './version.ts';

export function checkpointsOf(db: Database, task: string): Checkpoint[] {
  return db.all(
    'SELECT number, title, position, created_at AS createdAt FROM checkpoints WHERE task = ? ORDER BY number',
    task,
  );
}

function latestNumber(db: Database, task: string): number {
  return (
    db.get<{ number: number | null }>('SELECT max(number) AS number FROM checkpoints WHERE task = ?', task)?.number ??
    -1
  );
}

/** A checkpoint costs nothing itself: from now on, each path's first change records what it was before. */
export function addCheckpoint(db: Database, task: string, title: string): void {
  const sql = 'INSERT INTO checkpoints SELECT id, ?, ?, position, ? FROM tasks WHERE id = ?';
  db.run(sql, latestNumber(db, task) + 1, title, Date.now(), task);
}

/** Changes a path of the copy in a way that a rewind takes back. */
export function changeCopy(copy: Copy, path: string, change: (state: PathState) => PathState): void {
  const { db } = copy.stores;
  copy.ledger.update(path, (state) => {
    const next = change(state);
    if (next.copy !== state.copy) {
      db.run(
        'INSERT OR IGNORE INTO history VALUES (?, ?, ?, ?, ?)',
        copy.id,
        path,
        latestNumber(db, copy.task),
        state.copy,
        Date.now(),
      );
    }
    return next;
  });
}

/** Takes note of what the sandbox holds now. New bytes are in the store already. */
export async function recordWork(copy: Copy, found: ReadonlyMap<string, Version>, pulled = false): Promise<void> {
  const quota = quotaOf(copy.stores.db);
  for (const [path, version] of found) {
    const state = copy.ledger.get(path);
    const old = asFile(state.guest);
    if (!old || version === state.guest) continue;
    // The old bytes serve a later merge or rewind.
    if (old.size <= quota / 10) await copy.preserve(path, old);
  }
  copy.stores.db.transaction(() => {
    for (const [path, version] of found) {
      changeCopy(copy, path, (state) => guestSeen({ ...state, pulled: state.pulled || pulled }, version));
    }
  });
}

/** The paths that the task has changed in a copy, applied or not, and has not changed back. */
export function touchedPaths(copy: Copy): string[] {
  const sql = 'SELECT path, before, min(checkpoint) FROM history WHERE owner = ? GROUP BY path';
  return copy.stores.db
    .all<{ path: string; before: Version }>(sql, copy.id)
    .filter(({ path, before }) => copy.ledger.get(path).copy !== before || isChanged(copy.ledger.get(path)))
    .map(({ path }) => path);
}

/** Puts back, in the ledger, what the task changed since a checkpoint. Call it in a transaction. */
export function rewindCopy(copy: Copy, number: number): { restored: string[]; held: Held[] } {
  const { db, blobs } = copy.stores;
  const rows = db.all<{ path: string; before: Version }>(
    'SELECT path, before, min(checkpoint) FROM history WHERE owner = ? AND checkpoint >= ? GROUP BY path',
    ...[copy.id, number],
  );
  const sql = 'SELECT path, after FROM steps WHERE owner = ? AND done';
  const ownWork = new Set(
    db.all<{ path: string; after: Version }>(sql, copy.id).map(({ path, after }) => `${path}\0${after}`),
  );
  const restored: string[] = [];
  const held: Held[] = [];
  for (const { path, before } of rows) {
    const state = copy.ledger.get(path);
    const file = asFile(before);
    if (before === state.copy) continue;
    if (file && before !== state.host && !blobs.has(file.hash)) {
      held.push({ path, reason: 'Its earlier version is no longer stored, so it was left as it is.' });
      continue;
    }
    // Going back can also take back what the user has written there since, which must never happen unasked.
    const undone = state.undone || (state.base !== null && !ownWork.has(`${path}\0${state.base}`));
    copy.ledger.update(path, () => rewritten({ ...state, undone }, before));
    restored.push(path);
  }
  const kept = new Set(held.map(({ path }) => path));
  for (const { path } of rows) {
    if (!kept.has(path))
      db.run('DELETE FROM history WHERE owner = ? AND path = ? AND checkpoint >= ?', copy.id, path, number);
  }
  return { restored, held };
}
