import { sha256 } from '../../base/hash.ts';
import type { Database } from '../../store/database.ts';
import type { PathState } from './reconcile.ts';

/** An entry of a real directory, as a scan found it. */
export interface SharedEntry extends Pick<PathState, 'stamp' | 'time' | 'links'> {
  name: string;
  version: string;
}

/** The proof that a scan has nothing to record in a directory (see directory-digest.ts). */
export interface ScanRecord {
  digest: string;
  /** The positions, among the directory's names, of the withheld entries that each scan must still report. */
  withheldAt: number[];
}

interface RecordRow {
  digest: string | null;
  withheld_at: string | null;
}

const OWN_ROWS = 'paths WHERE paths.owner = directories.owner AND parent = directories.path';
/** The directory's list is exactly what its copy has seen of the real directory. */
const LIST_IS_CURRENT = `NOT EXISTS (SELECT 1 FROM ${OWN_ROWS} AND (iif(host = '=', base, host), stamp, time, links)
  IS NOT (SELECT version, stamp, time, links FROM shared_entries WHERE list = directories.list AND name = paths.name))`;

function toScanRecord(row: RecordRow | undefined): ScanRecord | null {
  return row?.digest ? { digest: row.digest, withheldAt: row.withheld_at ? JSON.parse(row.withheld_at) : [] } : null;
}

export function isSameEntry(a: Omit<SharedEntry, 'name'>, b: Omit<SharedEntry, 'name'> | undefined): boolean {
  return a.version === b?.version && a.stamp === b.stamp && a.time === b.time && a.links === b.links;
}

/**
 * What one copy's ledger keeps for each directory: a list of entries that other copies may share, and a `ScanRecord`.
 * A list is deleted by a trigger when the last row that names it is.
 */
export class Directories {
  readonly #db: Database;
  readonly #owner: number;

  constructor(db: Database, owner: number) {
    this.#db = db;
    this.#owner = owner;
  }

  listPaths(): string[] {
    return this.#db.column('SELECT path FROM directories WHERE owner = ? ORDER BY path', this.#owner);
  }

  /** Maps every stored directory to its record. */
  listScanRecords(): Map<string, ScanRecord | null> {
    const sql = 'SELECT path, digest, withheld_at FROM directories WHERE owner = ? ORDER BY path';
    const rows = this.#db.all<RecordRow & { path: string }>(sql, this.#owner);
    return new Map(rows.map((row) => [row.path, toScanRecord(row)]));
  }

  /**
   * Returns a hash that two copies of a folder share only if they hold exactly the same. It is null unless the copy does
   * nothing but mirror the real folder, and each of its directories has a record.
   */
  digestAll(): string | null {
    const hasRecord = 'EXISTS (SELECT 1 FROM directories WHERE owner = ?1 AND path = parent AND digest NOTNULL)';
    const sql = `SELECT group_concat(digest || hex(path), ' ' ORDER BY path) FROM directories WHERE owner = ?1
      HAVING count(digest) = count(*) AND NOT EXISTS (SELECT 1 FROM paths WHERE owner = ?1
        AND (copy IS NOT '=' OR host IS NOT '=' OR withheld OR pulled OR NOT ${hasRecord}))`;
    const all = this.#db.value<string | null>(sql, this.#owner);
    return all ? sha256(all) : null;
  }

  /** Returns a directory's record if another copy can take it over together with the list. */
  getSharableRecord(path: string): ScanRecord | null {
    const sql = `SELECT digest, withheld_at FROM directories WHERE owner = ? AND path = ? AND ${LIST_IS_CURRENT}`;
    return toScanRecord(this.#db.get(sql, this.#owner, path));
  }

  /** A directory with a pulled or a marked path gets no record, since a scan treats those paths in their own way. */
  saveScanRecord(path: string, { digest, withheldAt }: ScanRecord): void {
    const sql = `INSERT INTO directories (owner, path, digest, withheld_at) SELECT ?1, ?2, ?3, ?4
      WHERE NOT EXISTS (SELECT 1 FROM paths WHERE owner = ?1 AND parent = ?2 AND (withheld OR pulled))
      ON CONFLICT DO UPDATE SET digest = ?3, withheld_at = ?4`;
    this.#db.run(sql, this.#owner, path, digest, withheldAt.length > 0 ? JSON.stringify(withheldAt) : null);
  }

  forgetScanRecord(path: string): void {
    const sql = 'UPDATE directories SET digest = NULL WHERE owner = ? AND path = ? AND digest NOTNULL';
    this.#db.run(sql, this.#owner, path);
  }

  getList(path: string): number | null {
    return this.#db.value('SELECT list FROM directories WHERE owner = ? AND path = ?', this.#owner, path) ?? null;
  }

  /** Returns an entry of a directory's list, whether or not a row of the copy's own hides it. */
  getEntry(path: string, name: string): (SharedEntry & { sent: number }) | undefined {
    const sql = `SELECT name, version, stamp, time, links, sent FROM directories JOIN shared_entries USING (list)
      WHERE owner = ? AND path = ? AND name = ?`;
    return this.#db.get(sql, this.#owner, path, name);
  }

  listEntries(list: number): SharedEntry[] {
    return this.#db.all('SELECT name, version, stamp, time, links FROM shared_entries WHERE list = ?', list);
  }

  /** Pass the result to `add` in the same transaction, or nothing will ever delete the list. */
  createList(entries: readonly SharedEntry[]): number | null {
    if (entries.length === 0) return null;
    const list = this.#db.value<number>('SELECT coalesce(max(list), 0) + 1 FROM shared_entries') as number;
    for (const { name, version, stamp, time, links } of entries)
      this.#db.run('INSERT INTO shared_entries VALUES (?, ?, ?, ?, ?, ?)', list, name, version, stamp, time, links);
    return list;
  }

  add(path: string, list: number | null): void {
    this.#db.run('INSERT INTO directories (owner, path, list) VALUES (?, ?, ?)', this.#owner, path, list);
  }

  /** Removes a directory unless the copy still has an entry of its list. Returns whether it did. */
  removeIfUnused(path: string): boolean {
    const sql = `DELETE FROM directories WHERE owner = ?1 AND path = ?2
      AND NOT EXISTS (SELECT 1 FROM shared_paths WHERE owner = ?1 AND parent = ?2)`;
    return this.#db.run(sql, this.#owner, path) > 0;
  }

  markSent(path: string): void {
    this.#db.run('UPDATE directories SET sent = 1 WHERE owner = ? AND path = ?', this.#owner, path);
  }

  setAllSent(sent: boolean): void {
    this.#db.run('UPDATE directories SET sent = ?2 WHERE owner = ?1 AND sent != ?2', this.#owner, Number(sent));
  }
}
