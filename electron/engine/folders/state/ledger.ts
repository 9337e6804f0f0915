import type { Database } from '../../store/database.ts';
import { joinPath, nameOf, parentOf } from './paths.ts';
import { type ChangeCause, emptyPathState, type PathState, versionForGuest } from './reconcile.ts';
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
  cause: ChangeCause | null;
  time: number | null;
  time_unsent: number;
  links: string | null;
  withheld: number;
}

/** Most paths have four equal versions, so a column holds this marker instead of repeating a version. */
const SAME = '=';
/**
 * Matches everything below the directory ?2. The character "0" sorts directly after "/". The condition starts with a
 * single range, because SQLite would read all of the copy's rows for a plain OR.
 */
const BELOW = "parent >= ?2 AND parent < ?2 || '0' AND (+parent = ?2 OR +parent >= ?2 || '/')";
const UNCHANGED = "base NOTNULL AND copy = '=' AND host = '=' AND NOT withheld AND NOT pulled";

export interface UnchangedPath extends Pick<PathState, 'stamp' | 'time'> {
  parent: string;
  name: string;
  version: string;
}

function toState(row: Row): PathState {
  const copy = row.copy === SAME ? row.base : row.copy;
  const withheld = row.withheld === 1;
  return {
    path: joinPath(row.parent, row.name),
    base: row.base,
    copy,
    host: row.host === SAME ? row.base : row.host,
    guest: row.guest === SAME ? versionForGuest({ copy, withheld }) : row.guest,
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

/** The stored `PathState` of every path of one copy, in the table `paths`. */
export class Ledger {
  readonly #db: Database;
  readonly #owner: number;
  /** This counter goes up whenever something that a review shows has changed. */
  revision = 0;

  constructor(db: Database, owner: number) {
    this.#db = db;
    this.#owner = owner;
  }

  get(path: string): PathState {
    return this.#select('parent = ?2 AND name = ?3', parentOf(path), nameOf(path))[0] ?? emptyPathState(path);
  }

  children(directory: string): PathState[] {
    return this.#select('parent = ?2', directory);
  }

  descendants(directory: string): PathState[] {
    return this.#select(BELOW, directory);
  }

  /** Lists the paths where either side has a symbolic link. */
  symlinks(): PathState[] {
    return this.#select("(base GLOB 'link:*' OR copy GLOB 'link:*' OR host GLOB 'link:*')");
  }

  /** Lists the other names (hard links) that a real file has inside the folder. */
  otherNames({ path, links }: PathState): string[] {
    if (links === null) return [];
    const sql = 'SELECT parent, name FROM paths INDEXED BY linked_paths WHERE owner = ? AND links = ?';
    const names = this.#db.all<Row>(sql, this.#owner, links).map((row) => joinPath(row.parent, row.name));
    return names.filter((name) => name !== path);
  }

  /** Lists every path that the sandbox is believed to hold. */
  listGuestPaths(): string[] {
    return this.#select('TRUE').flatMap(({ path, guest }) => (guest === null ? [] : path));
  }

  /** Lists paths whose contents the sandbox has, but whose modification times it has yet to be sent. */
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

  /**
   * Returns a page of the paths that the sandbox has yet to be sent, parents first. `after` ended the previous page.
   */
  unsent(after: string, limit: number): PathState[] {
    const sql = `SELECT * FROM paths INDEXED BY unsent_paths
      WHERE owner = ? AND guest IS NOT '=' AND (parent, name) > (?, ?) ORDER BY parent, name LIMIT ?`;
    return this.#db.all<Row>(sql, this.#owner, parentOf(after), nameOf(after), limit).map(toState);
  }

  /** Yields all pages of `unsent`. Each page is read on demand, so the ledger may change between pages. */
  *unsentPages(limit: number): Generator<PathState[]> {
    for (let page = this.unsent('', limit); page.length > 0; page = this.unsent(page.at(-1)?.path ?? '', limit)) {
      yield page;
    }
  }

  /** Lists the paths that must be removed from the sandbox, children first. */
  unsentRemovals(): string[] {
    const sql = `SELECT parent, name FROM paths INDEXED BY unsent_paths
      WHERE owner = ? AND guest IS NOT '=' AND (withheld OR iif(copy = '=', base, copy) IS NULL) ORDER BY parent DESC, name`;
    return this.#db.all<Row>(sql, this.#owner).map((row) => joinPath(row.parent, row.name));
  }

  /** Lists the root, and every directory that directly contains a known path. */
  parents(): string[] {
    const sql = "SELECT DISTINCT parent FROM paths WHERE owner = ? UNION SELECT ''";
    return this.#db.column(sql, this.#owner);
  }

  count(): number {
    return this.#db.value<number>('SELECT count(*) FROM paths WHERE owner = ?', this.#owner) ?? 0;
  }

  /** Counts the files and links of the base below a directory. `''` stands for the whole folder. */
  countFiles(directory: string): number {
    const sql = `SELECT count(*) FROM paths WHERE owner = ?1 AND base != '${FOLDER}' AND ${directory ? BELOW : "?2 = ''"}`;
    return this.#db.value(sql, this.#owner, directory) ?? 0;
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
        guest === versionForGuest(next) ? SAME : guest,
      ],
      ...[stamp, Number(undone), Number(pulled), cause, time, Number(timeUnsent), links, Number(withheld)],
    );
  }

  /**
   * Records that the sandbox's copy is empty again. No other version changes, so a lost disk never looks like a
   * deletion.
   */
  forgetGuest(): void {
    this.#db.run("DELETE FROM paths WHERE owner = ? AND base IS NULL AND copy = '='", this.#owner);
    this.#db.run("UPDATE paths SET guest = iif(copy IS NULL OR withheld, '=', NULL) WHERE owner = ?", this.#owner);
  }

  /**
   * Yields the paths at which the copy simply follows the real folder, in the order of parent and name. The ledger must
   * not change until the last has been read.
   */
  *unchangedPaths(): Generator<UnchangedPath> {
    const sql = `SELECT parent, name, base AS version, stamp, time FROM paths
      WHERE owner = ?1 AND ${UNCHANGED} AND (parent, name) > (?2, ?3) ORDER BY parent, name LIMIT 5000`;
    for (let last: UnchangedPath | undefined; ; ) {
      const page: UnchangedPath[] = this.#db.all(sql, this.#owner, last?.parent ?? '', last?.name ?? '');
      if (page.length === 0) return;
      yield* page;
      last = page.at(-1);
    }
  }

  /** Records that the sandbox holds all of `unchangedPaths`, with their times. */
  markUnchangedSent(): void {
    this.#db.run(`UPDATE paths SET guest = '=', time_unsent = 0 WHERE owner = ? AND ${UNCHANGED}`, this.#owner);
  }

  #select(where: string, ...values: string[]): PathState[] {
    return this.#db.all<Row>(`SELECT * FROM paths WHERE owner = ?1 AND ${where}`, this.#owner, ...values).map(toState);
  }
}
