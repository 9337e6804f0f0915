import type { Database } from '../database.ts';

// A snapshot is what a schedule has seen of one area of its folders: a stamp for each file, and the news, which are the
// changes that no run has dealt with for good. Paths are relative to the connected folder.

/** An area keeps the snapshots of this many directories that have been at its path. */
const KEPT_SNAPSHOTS = 3;

export interface Snapshot {
  id: number;
  identity: string;
  /** It is `filling` until its first scan has ended, and `paused` from a pause until the first scan after it. */
  state: 'filling' | 'current' | 'paused';
}

export interface SeenFile {
  stamp: string;
  /** This is null where it would not tell one file from another. */
  inode: string | null;
  /** This is 1 if the contents hold a likely secret, and null until they have been searched. */
  secret: number | null;
}

export interface NewsItem {
  path: string;
  existed: number;
  remains: number;
  secret: number;
}

type ToldItem = NewsItem & { run: number };

/** The one that was used last comes first. */
export function listSnapshots(db: Database, schedule: string, area: string): Snapshot[] {
  const sql = 'SELECT id, identity, state FROM snapshots WHERE schedule = ? AND area = ? ORDER BY rank DESC';
  return db.all(sql, schedule, area);
}

function copyContents(db: Database, from: number, to: number): void {
  const files = `INSERT INTO snapshot_files
    SELECT ?, directory, name, stamp, NULL, secret FROM snapshot_files WHERE snapshot = ?`;
  const news =
    'INSERT INTO snapshot_news SELECT ?, path, run, existed, remains, secret FROM snapshot_news WHERE snapshot = ?';
  for (const sql of [files, news]) db.run(sql, to, from);
}

/**
 * Returns the snapshot of the directory that is at an area's path now. An unknown directory may be the last one after a
 * restore or a remount, so it starts with a copy of that snapshot. The original stays, in case its directory returns.
 */
export function selectSnapshot(db: Database, schedule: string, area: string, identity: string): Snapshot {
  const all = listSnapshots(db, schedule, area);
  const [last] = all;
  if (last?.identity === identity) return last;
  return db.transaction(() => {
    let chosen = all.find((each) => each.identity === identity);
    if (!chosen) {
      const state = last?.state ?? 'filling';
      const sql = 'INSERT INTO snapshots (schedule, area, identity, rank, state) VALUES (?, ?, ?, 0, ?) RETURNING id';
      chosen = { id: db.value<number>(sql, schedule, area, identity, state) as number, identity, state };
      if (last) copyContents(db, last.id, chosen.id);
      for (const { id } of all.slice(KEPT_SNAPSHOTS - 1)) db.run('DELETE FROM snapshots WHERE id = ?', id);
    }
    db.run('UPDATE snapshots SET rank = (SELECT max(rank) + 1 FROM snapshots) WHERE id = ?', chosen.id);
    return chosen;
  });
}

export function markSnapshotCurrent(db: Database, id: number): void {
  db.run("UPDATE snapshots SET state = 'current' WHERE id = ?", id);
}

export function markSnapshotsPaused(db: Database, schedule: string, area: string): void {
  db.run("UPDATE snapshots SET state = 'paused' WHERE schedule = ? AND area = ? AND state = 'current'", schedule, area);
}

/** Deletes all snapshots but those of these pairs of a schedule and an area. */
export function keepSnapshotsOf(db: Database, kept: readonly (readonly [string, string])[]): void {
  const sql = 'DELETE FROM snapshots WHERE (schedule, area) NOT IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))';
  db.run(sql, JSON.stringify(kept));
}

/** Returns the files that are directly in a directory, by name. */
export function listSeenFiles(db: Database, snapshot: number, directory: string): Map<string, SeenFile> {
  const sql = 'SELECT name, stamp, inode, secret FROM snapshot_files WHERE snapshot = ? AND directory = ?';
  return new Map(db.all<SeenFile & { name: string }>(sql, snapshot, directory).map((row) => [row.name, row]));
}

export function findSeenStamp(db: Database, snapshot: number, directory: string, name: string): string | undefined {
  const sql = 'SELECT stamp FROM snapshot_files WHERE snapshot = ? AND directory = ? AND name = ?';
  return db.value(sql, snapshot, directory, name);
}

/** Lists the directories that have files directly in them. */
export function listSeenDirectories(db: Database, snapshot: number): string[] {
  return db.column('SELECT DISTINCT directory FROM snapshot_files WHERE snapshot = ?', snapshot);
}

export function hasSeenFilesBelow(db: Database, snapshot: number, directory: string): boolean {
  // The character after "/" is "0".
  const sql = `SELECT 1 FROM snapshot_files WHERE snapshot = ?1 AND directory = ?2 UNION ALL
    SELECT 1 FROM snapshot_files WHERE snapshot = ?1 AND directory > ?2 || '/' AND directory < ?2 || '0' LIMIT 1`;
  return db.get(sql, snapshot, directory) !== undefined;
}

/** Without a file, it records that none is there. */
export function saveSeenFile(
  db: Database,
  snapshot: number,
  directory: string,
  name: string,
  file: SeenFile | null,
): void {
  const place = [snapshot, directory, name];
  if (file)
    db.run(
      'INSERT OR REPLACE INTO snapshot_files VALUES (?, ?, ?, ?, ?, ?)',
      ...place,
      file.stamp,
      file.inode,
      file.secret,
    );
  else db.run('DELETE FROM snapshot_files WHERE snapshot = ? AND directory = ? AND name = ?', ...place);
}

export function addNews(db: Database, snapshot: number, { path, existed, remains, secret }: NewsItem): void {
  const sql = `INSERT INTO snapshot_news VALUES (?, ?, 0, ?, ?, ?)
    ON CONFLICT DO UPDATE SET remains = excluded.remains, secret = excluded.secret`;
  db.run(sql, snapshot, path, existed, remains, secret);
}

/** Keeps a path's news true after a change that is no news itself. */
export function amendNews(db: Database, snapshot: number, { path, remains, secret }: NewsItem): void {
  const sql = 'UPDATE snapshot_news SET remains = ?, secret = ? WHERE snapshot = ? AND path = ?';
  db.run(sql, remains, secret, snapshot, path);
}

/**
 * Returns the net change of each path since the run `since` began, sorted by path, and records that the run `told` has
 * been told. Each comes with the first run that was told of its latest change.
 */
export function takeNews(db: Database, snapshot: number, since: number, told: number): ToldItem[] {
  db.run('DELETE FROM snapshot_news WHERE snapshot = ? AND run BETWEEN 1 AND ?', snapshot, since);
  db.run('UPDATE snapshot_news SET run = ? WHERE snapshot = ? AND run = 0', told, snapshot);
  const sql = 'SELECT path, run, existed, remains, secret FROM snapshot_news WHERE snapshot = ? ORDER BY path, run';
  const net = new Map<string, ToldItem>();
  for (const item of db.all<ToldItem>(sql, snapshot))
    net.set(item.path, { ...item, existed: (net.get(item.path) ?? item).existed });
  return [...net.values()].filter(({ existed, remains }) => existed || remains);
}
