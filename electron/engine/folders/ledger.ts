import type { Database } from '../store/database.ts';
import { joinPath, nameOf, parentOf } from './names.ts';
import { type Cause, forGuest, type PathState, unknownPath } from './reconcile.ts';
import { FOLDER, type Version } from './version.ts';

interface Row {
  parent: string;
  name: string;
  base: Version;
  copy: Version;
  host: Version;
  guest: Version;
  stamp: string | null;
  undone: number;
  pulled: number;
  cause: Cause | null;
  time: number | null;
  time_unsent: number;
  links: string | null;
  withheld: number;
}

/** Most paths have four equal versions, so a column holds this in place of a repeat. */
const SAME = '=';
/** The directory and all below it. "0" follows "/". It is one range, since for an OR SQLite reads the whole copy. */
const BELOW = "parent >= ?2 AND parent < ?2 || '0' AND (+parent = ?2 OR +parent >= ?2 || '/')";

function toState(row: Row): PathState {
  const copy = row.copy === SAME ? row.base : row.copy;
  const withheld = row.withheld === 1;
  return {
    path: joinPath(row.parent, row.name),
    base: row.base,
    copy,
    host: row.host === SAME ? row.base : row.host,
    guest: row.guest === SAME ? forGuest({ copy, withheld }) : row.guest,
    stamp: row.stamp,
    time: row.time,
    timeUnsent: row.time_unsent === 1,
    links: row.links,
    undone: row.undone === 1,
    cause: row.cause,
    pulled: row.pulled === 1,
    withheld,
  };
}

/** The stored states of one copy's paths. */
export class Ledger {
  readonly #db: Database;
  readonly #owner: number;
  /** Goes up whenever a version changes, so that others can tell whether anything did. */
  revision = 0;

  constructor(db: Database, owner: number) {
    this.#db = db;
    this.#owner = owner;
  }

  get(path: string): PathState {
    return this.#select('parent = ?2 AND name = ?3', parentOf(path), nameOf(path))[0] ?? unknownPath(path);
  }

  children(directory: string): PathState[] {
    return this.#select('parent = ?2', directory);
  }

  descendants(directory: string): PathState[] {
    return this.#select(BELOW, directory);
  }

  /** The paths where either side has a link. */
  links(): PathState[] {
    return this.#select("(base GLOB 'link:*' OR copy GLOB 'link:*' OR host GLOB 'link:*')");
  }

  /** The other names that a real file has inside the folder. */
  otherNames({ path, links }: PathState): string[] {
    if (links === null) return [];
    const sql = 'SELECT parent, name FROM paths INDEXED BY linked_paths WHERE owner = ? AND links = ?';
    const names = this.#db.all<Row>(sql, this.#owner, links).map((row) => joinPath(row.parent, row.name));
    return names.filter((name) => name !== path);
  }

  /** Every path that the sandbox is thought to hold. */
  inGuest(): string[] {
    return this.#select('TRUE').flatMap(({ path, guest }) => (guest === null ? [] : path));
  }

  /** Paths whose contents the sandbox has, and whose times it lacks. */
  unsentTimes(limit: number): PathState[] {
    const sql = `SELECT * FROM paths INDEXED BY paths_with_unsent_times
      WHERE owner = ? AND time_unsent AND copy = '=' AND guest = '=' AND NOT withheld LIMIT ?`;
    return this.#db.all<Row>(sql, this.#owner, limit).map(toState);
  }

  changed(): PathState[] {
    const sql = `SELECT * FROM paths INDEXED BY changed_paths WHERE owner = ? AND copy IS NOT '=' ORDER BY parent, name`;
    return this.#db.all<Row>(sql, this.#owner).map(toState);
  }

  withheld(): PathState[] {
    const sql = 'SELECT * FROM paths INDEXED BY withheld_paths WHERE owner = ? AND withheld';
    return this.#db.all<Row>(sql, this.#owner).map(toState);
  }

  /** A page of the paths that the sandbox lacks, parents first, after the path that ended the last page. */
  unsent(after: string, limit: number): PathState[] {
    const sql = `SELECT * FROM paths INDEXED BY unsent_paths
      WHERE owner = ? AND guest IS NOT '=' AND (parent, name) > (?, ?) ORDER BY parent, name LIMIT ?`;
    return this.#db.all<Row>(sql, this.#owner, parentOf(after), nameOf(after), limit).map(toState);
  }

  /** All those pages. Each is read when it is asked for, so the ledger may change in between. */
  *unsentPages(limit: number): Generator<PathState[]> {
    for (let page = this.unsent('', limit); page.length > 0; page = this.unsent(page.at(-1)?.path ?? '', limit)) {
      yield page;
    }
  }

  /** The paths that the sandbox must lose, children first. */
  unsentRemovals(): string[] {
    const sql = `SELECT parent, name FROM paths INDEXED BY unsent_paths
      WHERE owner = ? AND guest IS NOT '=' AND (withheld OR iif(copy = '=', base, copy) IS NULL) ORDER BY parent DESC, name`;
    return this.#db.all<Row>(sql, this.#owner).map((row) => joinPath(row.parent, row.name));
  }

  /** The root, and every directory that has a known path directly in it. */
  parents(): string[] {
    const sql = "SELECT DISTINCT parent FROM paths WHERE owner = ? UNION SELECT ''";
    return this.#db.all<{ parent: string }>(sql, this.#owner).map(({ parent }) => parent);
  }

  count(): number {
    return (
      this.#db.get<{ count: number }>('SELECT count(*) AS count FROM paths WHERE owner = ?', this.#owner)?.count ?? 0
    );
  }

  /** Files and links of the base below a directory; `''` is the whole folder. */
  countFiles(directory: string): number {
    const sql = `SELECT count(*) AS count FROM paths WHERE owner = ?1 AND base != '${FOLDER}' AND ${directory ? BELOW : "?2 = ''"}`;
    return this.#db.get<{ count: number }>(sql, this.#owner, directory)?.count ?? 0;
  }

  update(path: string, change: (state: PathState) => PathState): void {
    const before = this.get(path);
    const next = change(before);
    const { base, copy, host, guest, stamp, undone, pulled, cause, time, timeUnsent, links, withheld } = next;
    const moved = base !== before.base || copy !== before.copy || host !== before.host;
    if (moved || cause !== before.cause || links !== before.links || withheld !== before.withheld) this.revision++;
    const key = [this.#owner, parentOf(path), nameOf(path)];
    if (base === null && copy === null && host === null && guest === null) {
      this.#db.run('DELETE FROM paths WHERE owner = ? AND parent = ? AND name = ?', ...key);
      return;
    }
    this.#db.run(
      'INSERT OR REPLACE INTO paths VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)',
      ...[
        ...key,
        base,
        copy === base ? SAME : copy,
        host === base ? SAME : host,
        guest === forGuest(next) ? SAME : guest,
      ],
      ...[stamp, Number(undone), Number(pulled), cause, time, Number(timeUnsent), links, Number(withheld)],
    );
  }

  /** The sandbox's copy is empty again. Nothing else changes, so a lost disk can never look like a deletion. */
  forgetGuest(): void {
    this.#db.run("DELETE FROM paths WHERE owner = ? AND base IS NULL AND copy = '='", this.#owner);
    this.#db.run("UPDATE paths SET guest = iif(copy IS NULL OR withheld, '=', NULL) WHERE owner = ?", this.#owner);
  }

  #select(where: string, ...values: string[]): PathState[] {
    return this.#db.all<Row>(`SELECT * FROM paths WHERE owner = ?1 AND ${where}`, this.#owner, ...values).map(toState);
  }
}
