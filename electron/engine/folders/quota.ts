import type { Storage } from '../../protocol/changes.ts';
import type { Database } from '../store/database.ts';
import type { Stores } from './copy.ts';
import { asFile, type Version } from './version.ts';

const DEFAULT_QUOTA = 10 * 1024 ** 3;
const SIZE_BEFORE = "CAST(substr(before, 6 + instr(substr(before, 6), ':')) AS INTEGER)";

export function quotaOf(db: Database): number {
  return Number(db.setting('quota') ?? DEFAULT_QUOTA);
}

/**
 * Deletes stored bytes that nothing refers to, and then the oldest history until the rest fits the quota: first what
 * only a rewind or a merge would use, and undo data last. Changes that wait for review are never deleted.
 */
export function cleanStore({ db, blobs }: Stores): Storage {
  const quota = quotaOf(db);
  const kept = new Set<string>();
  const keep = (sql: string, room: number): number => {
    let bytes = 0;
    for (const { version } of db.all<{ version: Version }>(sql)) {
      const file = asFile(version);
      if (!file || kept.has(file.hash) || bytes + file.size > room || !blobs.has(file.hash)) continue;
      kept.add(file.hash);
      bytes += file.size;
    }
    return bytes;
  };
  const changed = "FROM paths INDEXED BY changed_paths WHERE copy IS NOT '='";
  const pending = keep(`SELECT copy AS version ${changed}`, Number.POSITIVE_INFINITY);
  let history = 0;
  // Nobody knows yet which of a cut-off write's versions are on the disk.
  for (const side of ['before', 'after'])
    history += keep(`SELECT ${side} AS version FROM steps WHERE NOT done`, Number.POSITIVE_INFINITY);
  for (const sql of [
    // Smallest first, as when the apply was judged, so that what was promised to be undoable is.
    `SELECT before AS version FROM steps ORDER BY write DESC, ${SIZE_BEFORE}`,
    `SELECT base AS version ${changed}`,
    'SELECT before AS version FROM history ORDER BY created_at DESC',
    // What an apply wrote is the base of the next change to that path, should the user edit it first.
    'SELECT after AS version FROM steps ORDER BY write DESC',
  ]) {
    history += keep(sql, quota - history);
  }
  blobs.keepOnly(kept);
  return { quota, history, pending };
}
