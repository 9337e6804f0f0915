import type { Copy } from '../../copy.ts';
import { asFile, type Version } from '../../state/version.ts';
import type { GitEntry, ObjectAtPath } from '../host/objects.ts';

/**
 * What was last mirrored into the sandbox from one of the user's repositories. Ids are the user's, except in
 * `inSandbox`. It is stored as JSON, as are `TaskRefs` and `DeliveredBranch`, so their property names must not change.
 */
export interface MirroredState {
  commit: string;
  branch: string;
  /** A digest of the user's HEAD and refs. `withheld` is a digest of what was withheld. */
  digest: string;
  withheld: string;
  /** The commits that HEAD and the refs are at or have been at, the latest last. */
  tips: string[];
  /** The commits that HEAD has been at, each with the id that the sandbox sees. */
  heads: { commit: string; inSandbox: string }[];
  /** The blobs that the user had staged. */
  staged: ObjectAtPath[];
  /** HEAD, the refs and the tips, with the ids that the sandbox sees. */
  inSandbox: { commit: string; refs: Record<string, string>; tips: string[] };
}

/** The refs of a repository in the sandbox. */
export interface TaskRefs {
  /** This is empty while HEAD follows the user's. */
  commit: string;
  /** This is empty when HEAD is detached. */
  branch: string;
  /** The commits of the branches that the task has created or moved. */
  branches: Record<string, string>;
  /** The newest stash comes first. */
  stashes: { commit: string; message: string }[];
}

export interface RepositoryRecord {
  /** The path of a submodule, or '' for the folder's own repository. */
  path: string;
  given: MirroredState;
  /** The task's current sandbox has this repository. */
  isPresent: boolean;
  refs: TaskRefs | null;
  stamp: string | null;
  problem: string | null;
}

export interface TaskCommit {
  id: string;
  parents: string[];
  /** The author date, in git's raw format. */
  date: string;
  message: string;
}

export interface CommitFile {
  /** The path in the sandbox's repository. */
  path: string;
  /** This is null for a deletion. */
  entry: GitEntry | null;
  /** The user's version that the task was working on. `createdAt` is when that was recorded. */
  base: Version;
  createdAt: number;
}

/** The branch that holds the task's work in one of the user's repositories. */
export interface DeliveredBranch {
  name: string;
  commit: string;
  /** The commit that the task's work was put on top of. `baseBranch` is the user's branch that had it. */
  base: string;
  baseBranch: string;
  /** The sandbox branch that was taken. It is null if the checked-out branch was taken, together with the changes. */
  source: string | null;
  /** The `commitKey` of each of the task's commits that the branch holds. */
  keys: string[];
  /** The result of `digestWork` if the branch holds all of the task's work, and otherwise null. */
  work: string | null;
  takenAt: number;
  /** The paths whose applied work the branch leaves out, because the user had already committed or removed it. */
  without: string[];
  /** The last push. `isReplaced` means that the branch has been rebuilt since, and no longer contains that commit. */
  pushed: { remote: string; commit: string; url: string | null; isReplaced?: boolean } | null;
}

const ONE_REPOSITORY = 'owner = ? AND repository = ?';

/** Lists a copy's repositories, parents before their submodules. */
export function listRepositories({ id, stores }: Copy): RepositoryRecord[] {
  type Row = Pick<RepositoryRecord, 'path' | 'stamp' | 'problem'> & {
    given: string;
    refs: string | null;
    present: number;
  };
  const sql =
    'SELECT repository AS path, given, present, refs, stamp, problem FROM repositories WHERE owner = ? ORDER BY 1';
  return stores.db.all<Row>(sql, id).map(({ given, refs, present, ...row }) => ({
    ...row,
    given: JSON.parse(given),
    refs: JSON.parse(refs ?? 'null'),
    isPresent: present === 1,
  }));
}

/**
 * Lists the stamps of the repositories that the sandbox has. It runs after every command, so it reads only what it
 * needs.
 */
export function listRepositoryStamps({ id, stores }: Copy): Pick<RepositoryRecord, 'path' | 'stamp' | 'problem'>[] {
  const sql = 'SELECT repository AS path, stamp, problem FROM repositories WHERE owner = ? AND present ORDER BY 1';
  return stores.db.all(sql, id);
}

export function saveMirroredState({ id, stores }: Copy, path: string, given: MirroredState): void {
  const sql = `INSERT INTO repositories (owner, repository, given, present) VALUES (?1, ?2, ?3, 1)
    ON CONFLICT DO UPDATE SET given = ?3, present = 1`;
  stores.db.run(sql, id, path, JSON.stringify(given));
}

export function saveRepositoryStamp(
  copy: Copy,
  path: string,
  stamp: string | null,
  problem: string | null = null,
): void {
  copy.stores.db.run(
    `UPDATE repositories SET stamp = ?, problem = ? WHERE ${ONE_REPOSITORY}`,
    stamp,
    problem,
    copy.id,
    path,
  );
  copy.ledger.revision++;
}

export function saveTaskRefs({ id, stores }: Copy, path: string, refs: TaskRefs): void {
  stores.db.run(`UPDATE repositories SET refs = ? WHERE ${ONE_REPOSITORY}`, JSON.stringify(refs), id, path);
}

/**
 * Records that the sandbox lacks the copy's repositories, or the one at `path`. The commits stay, and go into the next
 * mirror.
 */
export function markRepositoriesAbsent({ id, stores }: Copy, path: string | null = null): void {
  const sql = `UPDATE repositories SET present = 0, stamp = NULL, problem = NULL
    WHERE owner = ? AND repository = coalesce(?, repository)`;
  stores.db.run(sql, id, path);
}

/** Returns the task's commits by id, parents first. */
export function listTaskCommits({ id, stores }: Copy, path: string): Map<string, TaskCommit> {
  const sql = `SELECT id, parents, date, message FROM commits WHERE ${ONE_REPOSITORY} ORDER BY number`;
  const rows = stores.db.all<Omit<TaskCommit, 'parents'> & { parents: string }>(sql, id, path);
  return new Map(rows.map((row) => [row.id, { ...row, parents: row.parents.split(' ').filter(Boolean) }]));
}

export function listCommitFiles({ id, stores }: Copy, path: string, commit: string): CommitFile[] {
  type Row = Omit<CommitFile, 'entry'> & { mode: string | null; blob: string | null };
  const sql = `SELECT path, mode, blob, base, created_at AS createdAt FROM commit_files WHERE ${ONE_REPOSITORY} AND id = ?`;
  return stores.db
    .all<Row>(sql, id, path, commit)
    .map(({ mode, blob, ...row }) => ({ ...row, entry: mode && blob ? { mode, id: blob } : null }));
}

export function countCommitFiles({ id, stores }: Copy, path: string, commit: string): number {
  const sql = `SELECT count(*) FROM commit_files WHERE ${ONE_REPOSITORY} AND id = ?`;
  return stores.db.value(sql, id, path, commit) ?? 0;
}

/** Lists every file version that the task has committed. */
export function listCommittedBlobs({ id, stores }: Copy, path: string): ObjectAtPath[] {
  return stores.db.all(
    `SELECT DISTINCT blob AS id, path FROM commit_files WHERE ${ONE_REPOSITORY} AND blob NOTNULL`,
    id,
    path,
  );
}

/**
 * Finds the base of an earlier commit with the same contents at this path, since a rebase makes new commits of old
 * work.
 */
export function findEarlierBase(
  { id, stores }: Copy,
  path: string,
  file: string,
  blob: string,
): Pick<CommitFile, 'base' | 'createdAt'> | undefined {
  const sql = `SELECT base, created_at AS createdAt FROM commit_files INDEXED BY commit_files_by_blob
    WHERE ${ONE_REPOSITORY} AND path = ? AND blob = ? LIMIT 1`;
  return stores.db.get(sql, id, path, file, blob);
}

/** Call it in a transaction, and add parents before their children. */
export function addCommit(
  { id, stores: { db } }: Copy,
  path: string,
  commit: TaskCommit,
  files: readonly CommitFile[],
): void {
  const sql = `INSERT OR IGNORE INTO commits
    SELECT ?1, ?2, ?3, count(*), ?4, ?5, ?6 FROM commits WHERE owner = ?1 AND repository = ?2`;
  if (!db.run(sql, id, path, commit.id, commit.parents.join(' '), commit.date, commit.message)) return;
  for (const { path: file, entry, base, createdAt } of files) {
    const values = [id, path, commit.id, file, entry?.mode ?? null, entry?.id ?? null, base, createdAt];
    db.run('INSERT OR IGNORE INTO commit_files VALUES (?, ?, ?, ?, ?, ?, ?, ?)', ...values);
  }
}

export function addPack({ id, stores }: Copy, path: string, version: string): void {
  stores.db.run('INSERT OR IGNORE INTO commit_packs VALUES (?, ?, ?)', id, path, version);
}

/** Returns a function for each stored pack, which streams its bytes. */
export function listPacks({ id, stores }: Copy, path: string): (() => AsyncIterable<Buffer>)[] {
  const versions = stores.db.column<string>(`SELECT version FROM commit_packs WHERE ${ONE_REPOSITORY}`, id, path);
  return versions.map((version) => () => stores.blobs.read(asFile(version)?.hash ?? ''));
}

export function getDeliveredBranch(
  { id, stores }: Copy,
  path: string,
  column: 'branch' | 'intended' = 'branch',
): DeliveredBranch | null {
  const sql = `SELECT ${column} FROM branches WHERE ${ONE_REPOSITORY}`;
  return JSON.parse(stores.db.value(sql, id, path) ?? 'null');
}

export function saveIntendedBranch({ id, stores }: Copy, path: string, branch: DeliveredBranch): void {
  const sql = 'INSERT INTO branches VALUES (?1, ?2, NULL, ?3) ON CONFLICT DO UPDATE SET intended = ?3';
  stores.db.run(sql, id, path, JSON.stringify(branch));
}

export function saveBranch({ id, stores, ledger }: Copy, path: string, branch: DeliveredBranch): void {
  stores.db.run('INSERT OR REPLACE INTO branches VALUES (?, ?, ?, NULL)', id, path, JSON.stringify(branch));
  ledger.revision++;
}
