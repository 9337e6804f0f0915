import { LIMITS } from '../../../protocol/limits.ts';
import { sha256 } from '../../store/blobs.ts';
import type { Copy } from '../copy.ts';
import { ancestorsOf } from '../names.ts';
import { isChanged, type PathState, restored, rewritten } from '../reconcile.ts';
import { mergeText } from '../text.ts';
import { asFile, FOLDER, isLeaf, sameContent, type Version } from '../version.ts';
import { keyOf, linesOf } from './lines.ts';
import { branchOf, repositoriesOf } from './records.ts';

// A task's work on a path is what it has put into the real folder, and then the change that still waits. Whatever else is in
// the real file is the user's.

/** One piece of work that has reached the real folder. */
export interface Delta {
  before: Version;
  after: Version;
  at: number;
  /** The task's branch holds it, so it stays the task's work when the user clears it out of their folder. */
  isDelivered: boolean;
}

/** The rows of `earlier_work` for the copy ?1, with its applies. */
export const ALL_EARLIER_WORK = `SELECT path, kind, before, after, created_at FROM earlier_work WHERE owner = ?1
  UNION ALL SELECT path, 'applied', before, after, created_at FROM steps JOIN writes ON writes.id = write
    WHERE owner = ?1 AND done AND NOT undone AND undoes IS NULL`;

/** Git knows no folders. */
export function leafOf(version: Version): Version {
  return isLeaf(version) ? version : null;
}

/** By path, oldest first. */
export function earlierWork(copy: Copy): Map<string, Delta[]> {
  type Row = { path: string; kind: string; before: Version; after: Version; created_at: number };
  const takenAt = branchOf(copy, '')?.takenAt ?? 0;
  const work = new Map<string, Delta[]>();
  for (const row of copy.stores.db.all<Row>(`${ALL_EARLIER_WORK} ORDER BY created_at`, copy.id)) {
    const { path, kind, created_at: at } = row;
    const delta = {
      before: leafOf(row.before),
      after: leafOf(row.after),
      at,
      isDelivered: kind === 'delivered' || at <= takenAt,
    };
    if (kind === 'returned') work.delete(path);
    else if (delta.before !== delta.after) work.set(path, [...(work.get(path) ?? []), delta]);
  }
  return work;
}

/** The changes of files and links that wait for review. */
export function pendingWork({ ledger }: Copy): PathState[] {
  return ledger.changed().filter(({ base, copy }) => leafOf(base) !== leafOf(copy));
}

/** It stays the same when work is applied, or reaches the folder by way of the branch. */
export function digestOfWork(copy: Copy): string {
  const latest = new Map([...earlierWork(copy)].map(([path, deltas]) => [path, deltas.at(-1)?.after ?? null]));
  for (const state of pendingWork(copy)) latest.set(state.path, leafOf(state.copy));
  // An apply can give a file other permissions than it has in the sandbox.
  const described = [...latest].map(([path, version]) => {
    const file = asFile(version);
    return `${path}\0${file ? `${file.hash}${file.mode & 0o100}` : version}\0`;
  });
  return sha256(described.sort().join(''));
}

const verdicts = new WeakMap<Copy, { revision: number; isDelivered: boolean }>();

/** Whether the task's branch holds all its work in this copy. */
export function isDelivered(copy: Copy): boolean {
  const { revision } = copy.ledger;
  const known = verdicts.get(copy);
  if (known?.revision === revision) return known.isDelivered;
  const branch = branchOf(copy, '');
  const verdict =
    branch?.work != null &&
    branch.work === digestOfWork(copy) &&
    repositoriesOf(copy).every((repository) => {
      const keys = new Set(branchOf(copy, repository.path)?.keys);
      const lines = linesOf(copy, repository).filter((line) => line.isCheckedOut || line.branch === branch.source);
      return lines.every(({ commits }) => commits.every((commit) => keys.has(keyOf(commit))));
    });
  verdicts.set(copy, { revision, isDelivered: verdict });
  return verdict;
}

/** For a change that has ended because the real file came to equal it, as when the user checks out the task's branch. */
export function noteDelivered({ id, stores }: Copy, { path, base, copy }: PathState): void {
  const sql = `INSERT INTO earlier_work SELECT ?1, ?2, 'delivered', ?3, ?4, ?5
    WHERE EXISTS (SELECT 1 FROM branches WHERE owner = ?1)`;
  stores.db.run(sql, id, path, base, copy, Date.now());
}

/** Whether the real file has none of the difference between two versions. */
async function lacks(copy: Copy, { path, host }: PathState, before: Version, after: Version): Promise<boolean> {
  if (sameContent(leafOf(host), after)) return false;
  if (sameContent(leafOf(host), before)) return true;
  const files = [after, host, before].map(asFile);
  const [old, mine, theirs] = await Promise.all(
    files.map((file) => (file && file.size <= LIMITS.diffFile ? copy.load(path, file) : null)),
  );
  return Boolean(old && mine && theirs && mergeText(old, mine, theirs)?.equals(mine));
}

/** The real files as they were when they were last looked at here. */
const lookedAt = new WeakMap<Copy, Map<string, Version>>();

/**
 * A copy follows the real folder. When the user leaves the task's branch, or clears applied work out of their folder once
 * they have the branch, that would take the work from the task too. So it becomes a change again.
 */
export async function takeBackDelivered(copy: Copy): Promise<void> {
  if (!branchOf(copy, '')) return;
  const { ledger, stores } = copy;
  const seen = lookedAt.get(copy) ?? new Map<string, Version>();
  lookedAt.set(copy, seen);
  const returning: { path: string; before: Version; after: Version }[] = [];
  for (const [path, deltas] of earlierWork(copy)) {
    const [{ before, isDelivered: wasDelivered }, { after }] = [deltas[0] as Delta, deltas.at(-1) as Delta];
    const state = ledger.get(path);
    if (!wasDelivered || seen.get(path) === state.host) continue;
    seen.set(path, state.host);
    const isUnbroken = deltas.slice(1).every((delta, index) => delta.before === deltas[index]?.after);
    if (!isUnbroken || state.withheld || (isChanged(state) && leafOf(state.base) !== after)) continue;
    const file = asFile(after);
    const isStored = isChanged(state) || !file || stores.blobs.has(file.hash);
    if (isStored && (await lacks(copy, state, before, after))) returning.push({ path, before, after });
  }
  if (returning.length === 0) return;
  stores.db.transaction(() => {
    for (const { path, before, after } of returning) {
      for (const parent of after === null ? [] : ancestorsOf(path))
        ledger.update(parent, (state) => (state.copy === null ? rewritten({ ...state, undone: true }, FOLDER) : state));
      ledger.update(path, (state) => {
        const base = sameContent(state.host, before) ? state.host : before;
        const saved = { ...state, base, copy: isChanged(state) ? state.copy : after, undone: true };
        return restored(state, saved, 'restore');
      });
      stores.db.run("INSERT INTO earlier_work VALUES (?, ?, 'returned', NULL, NULL, ?)", copy.id, path, Date.now());
      seen.delete(path);
    }
  });
}
