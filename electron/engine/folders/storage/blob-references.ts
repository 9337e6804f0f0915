import type { Database } from '../../store/database.ts';
import { TRASH_RETENTION_MS } from '../../store/tables/trash.ts';
import { joinPath } from '../state/paths.ts';
import { asFile, type FileVersion, type Version } from '../state/version.ts';

// These queries find the stored bytes that are still in use. They read every table that refers to a version.

const SIZE_BEFORE = "CAST(substr(before, 6 + instr(substr(before, 6), ':')) AS INTEGER)";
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

export const RECENT_UNDO_DATA = `${UNDO_DATA} AND NOT ${IN_TRASH}
  AND write IN (SELECT id FROM writes WHERE created_at > unixepoch() * 1000 - ${TRASH_RETENTION_MS}) ${UNDO_ORDER}`;

/**
 * What the quota is spent on, most valuable first. Undo data never expires, so old undo data must come after the trash.
 */
export const HISTORY = [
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
export const UNFINISHED = ['before', 'after'].map((side) => `SELECT ${side} AS version FROM steps WHERE NOT done`);

/** The waiting changes and the commits of tasks outside the trash. They do not count against the quota. */
export const PENDING = `SELECT copy AS version ${CHANGED} AND NOT ${IN_TRASH} UNION ALL ${COMMITS} WHERE NOT ${IN_TRASH}`;

export const ALL_REFERENCES = [...HISTORY, ...UNFINISHED, COMMITS, `SELECT copy AS version ${CHANGED}`];

/** Runs one of the queries above, and returns the files among its versions, in its order. */
export function listReferencedFiles(db: Database, sql: string): FileVersion[] {
  return db.column<Version>(sql).flatMap((version) => asFile(version) ?? []);
}

/** Lists the changed paths of all copies. `owner` is the copy's id. */
export function listAllChangedPaths(db: Database): { owner: number; path: string }[] {
  const rows = db.all<{ owner: number; parent: string; name: string }>(`SELECT owner, parent, name ${CHANGED}`);
  return rows.map(({ owner, parent, name }) => ({ owner, path: joinPath(parent, name) }));
}
