import type { Storage } from '../../protocol/changes.ts';
import type { Database } from '../store/database.ts';
import { isDiskFull } from '../store/disk-space.ts';
import { KEPT_MS } from '../store/tables/trash.ts';
import { groupOf, membersOf } from './companions.ts';
import type { Copy, Stores } from './copy.ts';
import { Ledger } from './ledger.ts';
import { joinPath } from './names.ts';
import { isChanged } from './reconcile.ts';
import { asFile, type FileVersion, type Version } from './version.ts';
import { forgetUnusedTimes } from './version-times.ts';

const DEFAULT_QUOTA = 10 * 1024 ** 3;
const SIZE_BEFORE = "CAST(substr(before, 6 + instr(substr(before, 6), ':')) AS INTEGER)";

export function quotaOf(db: Database): number {
  return Number(db.setting('quota') ?? DEFAULT_QUOTA);
}

/**
 * Saves a version of a real file for a later merge, rewind or branch, unless it is larger than a tenth of the quota.
 */
export async function keepForLater(copy: Copy, path: string, version: Version): Promise<void> {
  const file = asFile(version);
  if (file && file.size <= quotaOf(copy.stores.db) / 10) await copy.preserve(path, file);
}

const CHANGED = "FROM paths INDEXED BY changed_paths WHERE copy IS NOT '='";
const IN_TRASH = 'owner IN (SELECT copies.id FROM copies JOIN tasks ON tasks.id = copies.task WHERE trash NOTNULL)';
const COMMITS = 'SELECT version FROM commit_packs';
/** A file that only moved is undone by moving it back, so its bytes are needed only if the user has deleted it. */
const UNDO_DATA = "SELECT before AS version FROM steps WHERE NOT undone AND details ->> 'rename' IS NULL";
/**
 * The newest apply comes first, and within it the smallest file. `judgeItems` counts in the same order, so the changes
 * that it called undoable really are.
 */
const UNDO_ORDER = `ORDER BY write DESC, ${SIZE_BEFORE}`;

const RECENT_UNDO_DATA = `${UNDO_DATA} AND NOT ${IN_TRASH}
  AND write IN (SELECT id FROM writes WHERE created_at > unixepoch() * 1000 - ${KEPT_MS}) ${UNDO_ORDER}`;

/**
 * What the quota is spent on, most valuable first. Undo data never expires, so old undo data must come after the trash.
 */
const HISTORY = [
  RECENT_UNDO_DATA,
  'SELECT copy AS version FROM trashed_paths ORDER BY rowid DESC',
  `SELECT copy AS version ${CHANGED} AND ${IN_TRASH} ORDER BY owner DESC`,
  `${COMMITS} WHERE ${IN_TRASH} ORDER BY owner DESC`,
  `${UNDO_DATA} ${UNDO_ORDER}`,
  `SELECT base AS version ${CHANGED}`,
  // A branch needs these versions to separate the task's work from the user's.
  'SELECT base AS version FROM commit_files ORDER BY created_at DESC',
  ...['before', 'after'].map((side) => `SELECT ${side} AS version FROM earlier_work ORDER BY created_at DESC`),
  'SELECT before AS version FROM history ORDER BY created_at DESC',
  'SELECT base AS version FROM trashed_paths ORDER BY rowid DESC',
  // The version that an apply wrote is the base of the next change to that path, and is needed if the user edits the
  // file.
  'SELECT after AS version FROM steps WHERE NOT undone ORDER BY write DESC',
];
/** Until an interrupted write is recovered, it is unknown which of its versions are on the disk, so both are kept. */
const UNFINISHED = ['before', 'after'].map((side) => `SELECT ${side} AS version FROM steps WHERE NOT done`);

function versionsIn(db: Database, sql: string): FileVersion[] {
  return db.all<{ version: Version }>(sql).flatMap(({ version }) => asFile(version) ?? []);
}

/** Whether these versions would fit in the quota as trash, next to the recent undo data, which has priority. */
export function fitsInTrash({ db, blobs }: Stores, versions: readonly Version[]): boolean {
  const undoData = versionsIn(db, RECENT_UNDO_DATA).filter(({ hash }) => blobs.has(hash));
  const files = versions.flatMap((version) => asFile(version) ?? []);
  const sizes = new Map([...undoData, ...files].map(({ hash, size }) => [hash, size]));
  return files.length === 0 || [...sizes.values()].reduce((sum, size) => sum + size, 0) <= quotaOf(db);
}

/**
 * Call this when the database has replaced another one. Every stored blob that this database does not refer to is kept
 * for good, since the other database may need it. The other database may also need the remaining blobs for longer, so
 * they stay as long as the trash would keep them. Returns the number of unknown blobs.
 */
export function keepUnknownBlobs({ db, blobs }: Stores): number {
  const known = new Set(
    [...HISTORY, ...UNFINISHED, COMMITS, `SELECT copy AS version ${CHANGED}`]
      .flatMap((sql) => versionsIn(db, sql))
      .map(({ hash }) => hash),
  );
  const hashes = blobs.hashes();
  const until = Date.now() + KEPT_MS;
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
export function cleanStore({ db, blobs }: Stores): Storage {
  const quota = quotaOf(db);
  const kept = new Set<string>();
  const keep = (sql: string, room: number): number => {
    let bytes = 0;
    for (const file of versionsIn(db, sql)) {
      if (kept.has(file.hash) || bytes + file.size > room || !blobs.has(file.hash)) continue;
      kept.add(file.hash);
      bytes += file.size;
    }
    return bytes;
  };
  const waiting = `SELECT copy AS version ${CHANGED} AND NOT ${IN_TRASH} UNION ALL ${COMMITS} WHERE NOT ${IN_TRASH}`;
  const pending = keep(waiting, Number.POSITIVE_INFINITY);
  let history = 0;
  for (const sql of UNFINISHED) history += keep(sql, Number.POSITIVE_INFINITY);
  for (const sql of HISTORY) history += keep(sql, quota - history);
  // An unchanged file in a group that the task has changed becomes a change itself if the user edits the real file.
  for (const hash of companionHashes(db)) kept.add(hash);
  const ofOthers = 'SELECT hash FROM unknown_blobs WHERE until IS NULL OR until > ?';
  for (const { hash } of db.all<{ hash: string }>(ofOthers, Date.now())) kept.add(hash);
  blobs.keepOnly(kept);
  try {
    forgetUnusedTimes(db);
  } catch (error) {
    // Cleaning is how space is freed, so it must not fail on a full disk.
    if (!isDiskFull(error)) throw error;
  }
  return { quota, history, pending };
}

function companionHashes(db: Database): string[] {
  const changed = db.all<{ owner: number; parent: string; name: string }>(`SELECT owner, parent, name ${CHANGED}`);
  return [...Map.groupBy(changed, ({ owner }) => owner)].flatMap(([owner, rows]) => {
    const ledger = new Ledger(db, owner);
    const groups = new Set(rows.map(({ parent, name }) => groupOf(joinPath(parent, name))));
    return [...groups]
      .flatMap((group) => membersOf(ledger, group))
      .flatMap((state) => (isChanged(state) ? [] : (asFile(state.copy)?.hash ?? [])));
  });
}
