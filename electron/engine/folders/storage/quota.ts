import type { StorageUsage } from '../../../protocol/changes.ts';
import type { Database } from '../../store/database.ts';
import { isDiskFull } from '../../store/disk-space.ts';
import { TRASH_RETENTION_MS } from '../../store/tables/trash.ts';
import type { Copy, Stores } from '../copy.ts';
import { companionGroupKey, listGroupMembers } from '../state/companions.ts';
import { Ledger } from '../state/ledger.ts';
import { isChanged } from '../state/reconcile.ts';
import { asFile, type Version } from '../state/version.ts';
import { forgetUnusedTimes } from '../state/version-times.ts';
import {
  ALL_REFERENCES,
  HISTORY,
  listAllChangedPaths,
  listReferencedFiles,
  PENDING,
  RECENT_UNDO_DATA,
  UNFINISHED,
} from './blob-references.ts';

const DEFAULT_QUOTA = 10 * 1024 ** 3;

export function getQuota(db: Database): number {
  return Number(db.getSetting('quota') ?? DEFAULT_QUOTA);
}

/**
 * Saves a version of a real file for a later merge, rewind or branch, unless it is larger than a tenth of the quota.
 */
export async function preserveIfSmall(copy: Copy, path: string, version: Version): Promise<void> {
  const file = asFile(version);
  if (file && file.size <= getQuota(copy.stores.db) / 10) await copy.preserveVersion(path, file);
}

/** Whether these versions would fit in the quota as trash, next to the recent undo data, which has priority. */
export function fitsInTrash({ db, blobs }: Stores, versions: readonly Version[]): boolean {
  const undoData = listReferencedFiles(db, RECENT_UNDO_DATA).filter(({ hash }) => blobs.has(hash));
  const files = versions.flatMap((version) => asFile(version) ?? []);
  const sizes = new Map([...undoData, ...files].map(({ hash, size }) => [hash, size]));
  return files.length === 0 || [...sizes.values()].reduce((sum, size) => sum + size, 0) <= getQuota(db);
}

/**
 * Call this when the database has replaced another one. Every stored blob that this database does not refer to is kept
 * for good, since the other database may need it. The other database may also need the remaining blobs for longer, so
 * they stay as long as the trash would keep them. Returns the number of unknown blobs.
 */
export function keepUnknownBlobs({ db, blobs }: Stores): number {
  const known = new Set(ALL_REFERENCES.flatMap((sql) => listReferencedFiles(db, sql)).map(({ hash }) => hash));
  const hashes = blobs.listHashes();
  const until = Date.now() + TRASH_RETENTION_MS;
  const sql = 'INSERT INTO unknown_blobs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET until = ?2 WHERE until NOTNULL';
  db.transaction(() => {
    for (const hash of hashes) db.run(sql, hash, known.has(hash) ? until : null);
  });
  return hashes.filter((hash) => !known.has(hash)).length;
}

/**
 * Deletes the blobs that nothing refers to, and then history until the rest fits the quota: first what only a rewind or
 * a merge would use, then old undo data, then the trash, and recent undo data last. Changes that wait for review and
 * the task's commits are never deleted.
 */
export function cleanStore({ db, blobs }: Stores): StorageUsage {
  const quota = getQuota(db);
  const kept = new Set<string>();
  const keep = (sql: string, budget: number): number => {
    let bytes = 0;
    for (const file of listReferencedFiles(db, sql)) {
      if (kept.has(file.hash) || bytes + file.size > budget || !blobs.has(file.hash)) continue;
      kept.add(file.hash);
      bytes += file.size;
    }
    return bytes;
  };
  const pending = keep(PENDING, Number.POSITIVE_INFINITY);
  let history = 0;
  for (const sql of UNFINISHED) history += keep(sql, Number.POSITIVE_INFINITY);
  for (const sql of HISTORY) history += keep(sql, quota - history);
  // An unchanged file in a group that the task has changed becomes a change itself if the user edits the real file.
  for (const hash of listCompanionHashes(db)) kept.add(hash);
  const unknownBlobsSql = 'SELECT hash FROM unknown_blobs WHERE until IS NULL OR until > ?';
  for (const hash of db.column<string>(unknownBlobsSql, Date.now())) kept.add(hash);
  blobs.keepOnly(kept);
  try {
    forgetUnusedTimes(db);
  } catch (error) {
    // Cleaning is how space is freed, so it must not fail on a full disk.
    if (!isDiskFull(error)) throw error;
  }
  return { quota, history, pending };
}

function listCompanionHashes(db: Database): string[] {
  return [...Map.groupBy(listAllChangedPaths(db), ({ owner }) => owner)].flatMap(([owner, rows]) => {
    const ledger = new Ledger(db, owner);
    const groups = new Set(rows.map(({ path }) => companionGroupKey(path)));
    return [...groups]
      .flatMap((group) => listGroupMembers(ledger, group))
      .flatMap((state) => (isChanged(state) ? [] : (asFile(state.copy)?.hash ?? [])));
  });
}

export function forgetExpiredUnknownBlobs(db: Database): void {
  db.run('DELETE FROM unknown_blobs WHERE until <= ?', Date.now());
}
