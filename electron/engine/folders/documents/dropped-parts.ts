import { extname } from 'node:path/posix';
import { findMoves, findRenames } from '../changes/moves.ts';
import type { Copy, Stores } from '../copy.ts';
import type { PathState } from '../state/reconcile.ts';
import { asFile, type FileVersion } from '../state/version.ts';
import { findDroppedParts, isPackagedDocument } from './parts/compare.ts';

/** Pairs a document of the user's with the task's version of it, which may be in another folder. */
interface Replacement {
  from: string;
  to: string;
  mine: FileVersion;
  theirs: FileVersion;
}

/**
 * Finds the documents that the task has replaced. If exactly one document of a type was deleted and one was added, that
 * counts as a rename. `unsure` lists the deleted documents that one of several new ones may have replaced.
 */
function findReplacements(copy: Copy): { replacements: Replacement[]; unsure: PathState[] } {
  const changed = copy.ledger.changed().filter(({ path }) => isPackagedDocument(path));
  const moves = findMoves(copy, changed, findRenames(copy, changed));
  const moved = new Set([...moves].flatMap(([path, source]) => [path, source.path]));
  const written = new Set(changed.map((state) => asFile(state.copy)?.hash));
  const unsure: PathState[] = [];
  const unpaired = changed.filter(({ path }) => !moved.has(path));
  for (const ofType of Map.groupBy(unpaired, ({ path }) => extname(path).toLowerCase()).values()) {
    const gone = ofType.filter((state) => asFile(state.host) && !state.copy && !written.has(asFile(state.host)?.hash));
    const [added, ...others] = ofType.filter((state) => asFile(state.copy) && !state.host);
    if (added && gone[0] && gone.length === 1 && others.length === 0) moves.set(added.path, gone[0]);
    else if (added) unsure.push(...gone);
  }
  const replacements = changed.flatMap((state) => {
    const source = (state.host === null && moves.get(state.path)) || state;
    const [mine, theirs] = [asFile(source.host), asFile(state.copy)];
    return mine && theirs && mine.hash !== theirs.hash ? { from: source.path, to: state.path, mine, theirs } : [];
  });
  return { replacements, unsure };
}

function getCachedParts({ stores: { db } }: Copy, { mine, theirs }: Replacement): string[] | null {
  const sql = 'SELECT parts FROM dropped_parts WHERE before = ? AND after = ?';
  return JSON.parse(db.value(sql, mine.hash, theirs.hash) ?? 'null');
}

/**
 * Maps each path to the parts that applying it would drop from the user's document, or to null if that is not known
 * yet.
 */
export function getDroppedParts(copy: Copy): Map<string, string[] | null> {
  const { replacements, unsure } = findReplacements(copy);
  return new Map([
    ...unsure.map(({ path }) => [path, null] as const),
    ...replacements.flatMap((each) => {
      const parts = getCachedParts(copy, each);
      return [each.from, each.to].map((path) => [path, parts] as const);
    }),
  ]);
}

/**
 * Finds the dropped parts of changed documents that are not checked yet. It runs on the host, so the agent cannot
 * falsify it.
 */
export async function checkDroppedParts(copy: Copy): Promise<void> {
  const { db, blobs } = copy.stores;
  for (const { from, mine, theirs } of findReplacements(copy).replacements.filter(
    (each) => !getCachedParts(copy, each),
  )) {
    if (!(await copy.preserveVersion(from, mine)) || !(await blobs.isIntact(theirs.hash))) continue;
    const parts = await findDroppedParts(blobs.pathOf(mine.hash), blobs.pathOf(theirs.hash));
    db.run('INSERT OR REPLACE INTO dropped_parts VALUES (?, ?, ?)', mine.hash, theirs.hash, JSON.stringify(parts));
    copy.ledger.revision++;
  }
}

/** Forgets the results for the task's versions that are no longer stored, since no change can have those. */
export function forgetUnusedDroppedParts({ db, blobs }: Stores): void {
  const unused = db.column<string>('SELECT DISTINCT after FROM dropped_parts').filter((hash) => !blobs.has(hash));
  if (unused.length > 0)
    db.run('DELETE FROM dropped_parts WHERE after IN (SELECT value FROM json_each(?))', JSON.stringify(unused));
}
