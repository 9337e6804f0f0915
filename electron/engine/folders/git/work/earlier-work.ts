import { sha256 } from '../../../base/hash.ts';
import type { Database } from '../../../store/database.ts';
import type { Copy } from '../../copy.ts';
import type { PathState } from '../../state/reconcile.ts';
import { asFile, isLeaf, type Version } from '../../state/version.ts';
import { getDeliveredBranch, listRepositories } from './records.ts';
import { commitKey, listSandboxBranches } from './sandbox-branches.ts';

// A task's work on a path consists of the edits that have reached the real folder (its earlier work), followed by the
// change that still waits. Everything else in the real file is the user's.

/** One edit of the task's that has reached the real folder. */
export interface EarlierEdit {
  before: Version;
  after: Version;
  at: number;
  /** The task's branch holds this edit, so it stays the task's work when the user clears it out of their folder. */
  isDelivered: boolean;
  /** When the edit left the real folder and became a change again. */
  returnedAt?: number;
}

/** Selects the rows of `earlier_work` for the copy ?1, together with the steps of its applies. */
const ALL_EARLIER_WORK = `SELECT path, kind, before, after, created_at FROM earlier_work WHERE owner = ?1
  UNION ALL SELECT path, 'applied', before, after, created_at FROM steps JOIN writes ON writes.id = write
    WHERE owner = ?1 AND done AND NOT undone AND undoes IS NULL`;

/** Treats a folder as nothing, since git does not track folders. */
export function leafOrNull(version: Version): Version {
  return isLeaf(version) ? version : null;
}

/** Lists the earlier edits of each path, oldest first, including those that have become changes again. */
export function listAllEarlierWork(copy: Copy): Map<string, EarlierEdit[]> {
  type Row = { path: string; kind: string; before: Version; after: Version; at: number };
  const { takenAt = 0, without = [] } = getDeliveredBranch(copy, '') ?? {};
  const lacking = new Set(without);
  const work = new Map<string, EarlierEdit[]>();
  const sql = `SELECT *, created_at AS at FROM (${ALL_EARLIER_WORK}) ORDER BY at`;
  for (const { path, kind, at, ...row } of copy.stores.db.all<Row>(sql, copy.id)) {
    const [before, after, deltas] = [leafOrNull(row.before), leafOrNull(row.after), work.get(path) ?? []];
    const isDelivered = kind === 'delivered' || (at <= takenAt && !lacking.has(path));
    if (kind === 'returned') for (const delta of deltas) delta.returnedAt ??= at;
    else if (before !== after) work.set(path, [...deltas, { before, after, at, isDelivered }]);
  }
  return work;
}

/** Returns the edits that were in the real folder at a given time. */
export function editsAsOf(deltas: readonly EarlierEdit[], time: number): EarlierEdit[] {
  return deltas.filter(({ at, returnedAt }) => at <= time && (returnedAt === undefined || returnedAt > time));
}

/** Lists the earlier edits of each path that are still in the real folder, oldest first. */
export function listEarlierWork(copy: Copy): Map<string, EarlierEdit[]> {
  const current = [...listAllEarlierWork(copy)].map(
    ([path, deltas]) => [path, editsAsOf(deltas, Number.POSITIVE_INFINITY)] as const,
  );
  return new Map(current.filter(([, deltas]) => deltas.length > 0));
}

/** The changes of files and links that wait for review. */
export function listPendingWork({ ledger }: Copy): PathState[] {
  return ledger.changed().filter(({ base, copy }) => leafOrNull(base) !== leafOrNull(copy));
}

/**
 * A digest of all the task's work. It stays the same when work is applied, or reaches the folder through the branch.
 */
export function digestWork(copy: Copy): string {
  const latest = new Map([...listEarlierWork(copy)].map(([path, deltas]) => [path, deltas.at(-1)?.after ?? null]));
  for (const state of listPendingWork(copy)) latest.set(state.path, leafOrNull(state.copy));
  // An apply can give a file other permissions than it has in the sandbox.
  const described = [...latest].map(([path, version]) => {
    const file = asFile(version);
    return `${path}\0${file ? `${file.hash}${file.mode & 0o100}` : version}\0`;
  });
  return sha256(described.sort().join(''));
}

const deliveredCache = new WeakMap<Copy, { revision: number; isDelivered: boolean }>();

/** Whether the task's branch holds all its work in this copy. */
export function isWorkDelivered(copy: Copy): boolean {
  const { revision } = copy.ledger;
  const known = deliveredCache.get(copy);
  if (known?.revision === revision) return known.isDelivered;
  const branch = getDeliveredBranch(copy, '');
  const verdict =
    branch?.work != null &&
    branch.work === digestWork(copy) &&
    listRepositories(copy).every((repository) => {
      const keys = new Set(getDeliveredBranch(copy, repository.path)?.keys);
      const lines = listSandboxBranches(copy, repository).filter(
        (line) => line.isCheckedOut || line.branch === branch.source,
      );
      return lines.every(({ commits }) => commits.every((commit) => keys.has(commitKey(commit))));
    });
  deliveredCache.set(copy, { revision, isDelivered: verdict });
  return verdict;
}

/**
 * Records a change that ended because the real file came to equal it, as when the user checks out the task's branch.
 */
export function recordDelivered({ id, stores }: Copy, { path, base, copy }: PathState): void {
  const sql = `INSERT INTO earlier_work SELECT ?1, ?2, 'delivered', ?3, ?4, ?5
    WHERE EXISTS (SELECT 1 FROM branches WHERE owner = ?1)`;
  stores.db.run(sql, id, path, base, copy, Date.now());
}

/** Records that the delivered work at a path has become a change again. */
export function recordReturned({ id, stores }: Copy, path: string): void {
  stores.db.run("INSERT INTO earlier_work VALUES (?, ?, 'returned', NULL, NULL, ?)", id, path, Date.now());
}

/** Lists each write of a copy's task to its real folder, with the version that it replaced and its time. */
export function listWrittenPaths(db: Database, copyId: number): { path: string; before: Version; at: number }[] {
  const sql = `SELECT path, before, created_at AS at FROM earlier_work WHERE owner = ?1 AND kind != 'returned'
    UNION ALL SELECT path, before, created_at FROM steps JOIN writes ON writes.id = write
      WHERE owner = ?1 AND done AND NOT undone AND undoes IS NULL AND after IS NOT 'folder'`;
  return db.all(sql, copyId);
}

/** Gives a fork's copy all the work of its source that has reached the real folder. */
export function copyEarlierWork(db: Database, from: number, to: number): void {
  db.run(`INSERT INTO earlier_work SELECT ?2, * FROM (${ALL_EARLIER_WORK})`, from, to);
}
