import type { Database } from '../../store/database.ts';
import { Directories, isSameEntry, type SharedEntry } from './directories.ts';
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
/** Matches the rows without any version. Such a row hides a shared entry. */
const EMPTY = "base IS NULL AND copy = '=' AND host = '=' AND guest = '='";
/** These match the paths after the parent ?2 and the name ?3, each in the form for which SQLite uses the keys. */
const OWN_AFTER = '(parent, name) > (?2, ?3)';
const SHARED_AFTER = "parent >= ?2 AND name > iif(parent = ?2, ?3, '')";
/** A directory gets a list of its own when more than this share of its entries differ from the sibling's list. */
const MAX_DIFFERING_SHARE = 1 / 8;

export interface UnchangedPath extends Pick<PathState, 'time'> {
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

/** The state of a path at which the copy has only ever followed the real folder. */
function toMirroredState(path: string, { version, stamp, time, links }: SharedEntry, sent: boolean): PathState {
  const versions = { base: version, copy: version, host: version, guest: sent ? version : null };
  return { ...emptyPathState(path), ...versions, stamp, time, links, timeUnsent: !sent };
}

function isSameState(a: PathState, b: PathState): boolean {
  return (Object.keys(a) as (keyof PathState)[]).every((key) => a[key] === b[key]);
}

/** Whether the parts of a state that a scan of the real folder depends on are equal. */
function isSameToScan(a: PathState, b: PathState): boolean {
  return (['host', 'stamp', 'time', 'links', 'withheld', 'pulled'] as const).every((key) => a[key] === b[key]);
}

/**
 * The stored `PathState` of every path of one copy. A state that only mirrors the real folder is an entry in a list that
 * the folder's copies share. Any other is a row of the copy's own in `paths`, which hides the entry of the same name.
 */
export class Ledger {
  readonly directories: Directories;
  readonly #db: Database;
  readonly #owner: number;
  /** This counter goes up whenever something that a review shows has changed. */
  revision = 0;

  constructor(db: Database, owner: number) {
    this.#db = db;
    this.#owner = owner;
    this.directories = new Directories(db, owner);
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

  /** Lists the paths of the copy that have this name, in any directory. */
  findNamed(name: string, limit: number): string[] {
    const sql = `SELECT parent FROM all_paths
      WHERE owner = ? AND name = ? AND NOT withheld AND iif(copy = '=', base, copy) NOTNULL LIMIT +?`;
    return this.#db.column<string>(sql, this.#owner, name, limit).map((parent) => joinPath(parent, name));
  }

  /** Lists the paths where either side has a symbolic link. */
  symlinks(): PathState[] {
    return this.#select("(base GLOB 'link:*' OR copy GLOB 'link:*' OR host GLOB 'link:*')");
  }

  /** Lists the other names (hard links) that a real file has inside the folder. */
  otherNames({ path, links }: PathState): string[] {
    if (links === null) return [];
    const sql = `SELECT parent, name FROM paths INDEXED BY linked_paths WHERE owner = ?1 AND links = ?2
      UNION ALL SELECT parent, name FROM shared_paths WHERE owner = ?1 AND links = ?2 AND parent IN
        (SELECT path FROM shared_entries CROSS JOIN directories USING (list) WHERE owner = ?1 AND links = ?2)
      ORDER BY parent, name`;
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
      WHERE owner = ? AND time_unsent AND copy = '=' AND guest = '=' AND NOT withheld LIMIT +?`;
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
    const sql = `SELECT * FROM paths INDEXED BY unsent_paths WHERE owner = ?1 AND guest IS NOT '=' AND ${OWN_AFTER}
      UNION ALL SELECT * FROM shared_paths WHERE owner = ?1 AND guest IS NULL AND ${SHARED_AFTER}
      ORDER BY parent, name LIMIT +?4`;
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
    const sql = "SELECT DISTINCT parent FROM all_paths WHERE owner = ? UNION SELECT ''";
    return this.#db.column(sql, this.#owner);
  }

  count(): number {
    return this.#db.value<number>('SELECT count(*) FROM all_paths WHERE owner = ?', this.#owner) ?? 0;
  }

  /** Counts the files and links of the base below a directory. `''` stands for the whole folder. */
  countFiles(directory: string): number {
    const sql = `SELECT count(*) FROM all_paths WHERE owner = ?1 AND base != '${FOLDER}' AND ${directory ? BELOW : "?2 = ''"}`;
    return this.#db.value(sql, this.#owner, directory) ?? 0;
  }

  update(path: string, change: (state: PathState) => PathState): void {
    const [parent, name] = [parentOf(path), nameOf(path)];
    const before = this.get(path);
    const next = change(before);
    const { base, copy, host, cause, links, withheld } = next;
    const moved = base !== before.base || copy !== before.copy || host !== before.host;
    if (moved || cause !== before.cause || links !== before.links || withheld !== before.withheld) this.revision++;
    this.#db.transaction(() => {
      if (!isSameToScan(before, next)) this.directories.forgetScanRecord(parent);
      const entry = this.directories.getEntry(parent, name);
      const isEmpty = base === null && copy === null && host === null && next.guest === null;
      const isShared = (sent: boolean): boolean => !!entry && isSameState(toMirroredState(path, entry, sent), next);
      if (isShared(true)) {
        if (!entry?.sent) this.#startSending(parent);
        this.#deleteRow(parent, name);
      } else if (entry ? !entry.sent && isShared(false) : isEmpty) this.#deleteRow(parent, name);
      else this.#writeRow(parent, name, isEmpty ? emptyPathState(path) : next);
    });
  }

  /**
   * Records the entries of a real directory in which the ledger has no path. They share the list of `sibling`, the ledger
   * of another copy of the folder, if that list is much the same. Call it in a transaction.
   */
  fillDirectory(directory: string, entries: readonly SharedEntry[], sibling: Ledger | null): void {
    this.releaseDirectory(directory);
    this.revision++;
    const list = sibling?.directories.getList(directory) ?? null;
    const gone = new Map(list === null ? [] : this.directories.listEntries(list).map((entry) => [entry.name, entry]));
    const differing = entries.filter((entry) => !isSameEntry(entry, gone.get(entry.name)));
    for (const { name } of entries) gone.delete(name);
    const isSimilar = differing.length + gone.size <= entries.length * MAX_DIFFERING_SHARE;
    this.directories.add(directory, isSimilar ? list : this.directories.createList(entries));
    if (!isSimilar) return;
    for (const entry of differing)
      this.#writeRow(directory, entry.name, toMirroredState(joinPath(directory, entry.name), entry, false));
    for (const name of gone.keys()) this.#writeRow(directory, name, emptyPathState(joinPath(directory, name)));
  }

  /**
   * Like `fillDirectory`, for a directory that has the digest of the sibling's sharable record. Returns false, and does
   * nothing, if the sibling no longer has that record.
   */
  adoptDirectory(directory: string, sibling: Ledger, digest: string): boolean {
    const record = sibling.directories.getSharableRecord(directory);
    if (record?.digest !== digest) return false;
    this.releaseDirectory(directory);
    this.directories.add(directory, sibling.directories.getList(directory));
    this.directories.saveScanRecord(directory, record);
    this.revision++;
    return true;
  }

  /** Gives up a directory's list and record, unless the copy still has an entry of the list. Call it in a transaction. */
  releaseDirectory(directory: string): void {
    if (this.directories.removeIfUnused(directory))
      this.#db.run(`DELETE FROM paths WHERE owner = ? AND parent = ? AND ${EMPTY}`, this.#owner, directory);
  }

  /**
   * Records that the sandbox's copy is empty again. No other version changes, so a lost disk never looks like a
   * deletion.
   */
  forgetGuest(): void {
    this.#db.transaction(() => {
      const sql = "SELECT * FROM paths WHERE owner = ? AND base IS NULL AND copy = '='";
      for (const { path } of this.#db.all<Row>(sql, this.#owner).map(toState))
        this.update(path, () => emptyPathState(path));
      this.#db.run(
        `UPDATE paths SET guest = iif(copy IS NULL OR withheld, '=', NULL) WHERE owner = ? AND NOT (base IS NULL AND copy IS '=')`,
        this.#owner,
      );
      this.directories.setAllSent(false);
    });
  }

  /**
   * Yields the paths at which the copy simply follows the real folder, in the order of parent and name. The ledger must
   * not change until the last has been read.
   */
  *unchangedPaths(): Generator<UnchangedPath> {
    const sql = `SELECT parent, name, base AS version, time FROM paths WHERE owner = ?1 AND ${UNCHANGED} AND ${OWN_AFTER}
      UNION ALL SELECT parent, name, base, time FROM shared_paths WHERE owner = ?1 AND ${SHARED_AFTER}
      ORDER BY parent, name LIMIT 5000`;
    for (let last: UnchangedPath | undefined; ; ) {
      const page: UnchangedPath[] = this.#db.all(sql, this.#owner, last?.parent ?? '', last?.name ?? '');
      if (page.length === 0) return;
      yield* page;
      last = page.at(-1);
    }
  }

  /** Records that the sandbox holds all of `unchangedPaths`, with their times. */
  markUnchangedSent(): void {
    this.#db.transaction(() => {
      this.directories.setAllSent(true);
      this.#db.run(
        `DELETE FROM paths WHERE owner = ? AND ${UNCHANGED} AND NOT undone AND cause IS NULL
          AND (base, stamp, time, links) IS (SELECT version, stamp, time, links FROM directories JOIN shared_entries USING (list)
            WHERE directories.owner = paths.owner AND path = paths.parent AND shared_entries.name = paths.name)`,
        this.#owner,
      );
      this.#db.run(`UPDATE paths SET guest = '=', time_unsent = 0 WHERE owner = ? AND ${UNCHANGED}`, this.#owner);
    });
  }

  /**
   * Marks a directory's list as sent when its first entry is. The other entries become rows of the copy's own, and each
   * of those is deleted again once it has been sent.
   */
  #startSending(directory: string): void {
    this.#db.run('INSERT INTO paths SELECT * FROM shared_paths WHERE owner = ? AND parent = ?', this.#owner, directory);
    this.directories.markSent(directory);
  }

  #deleteRow(parent: string, name: string): void {
    this.#db.run('DELETE FROM paths WHERE owner = ? AND parent = ? AND name = ?', this.#owner, parent, name);
  }

  #writeRow(parent: string, name: string, state: PathState): void {
    const { base, copy, host, guest, stamp, undone, pulled, cause, time, timeUnsent, links, withheld } = state;
    this.#db.run(
      'INSERT OR REPLACE INTO paths VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)',
      ...[this.#owner, parent, name, base],
      ...[copy === base ? SAME : copy, host === base ? SAME : host, guest === versionForGuest(state) ? SAME : guest],
      ...[stamp, Number(undone), Number(pulled), cause, time, Number(timeUnsent), links, Number(withheld)],
    );
  }

  #select(where: string, ...values: string[]): PathState[] {
    return this.#db
      .all<Row>(`SELECT * FROM all_paths WHERE owner = ?1 AND ${where} ORDER BY parent, name`, this.#owner, ...values)
      .map(toState);
  }
}
