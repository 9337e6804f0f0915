import type { Copy } from '../copy.ts';
import { findMoves, findRenames } from '../moves.ts';
import { asFile, type FileVersion } from '../version.ts';
import { droppedParts, isPackagedDocument } from './parts.ts';

/** A document of the user's, and the task's version of it, which may be in another folder. */
interface Replacement {
  from: string;
  to: string;
  mine: FileVersion;
  theirs: FileVersion;
}

function replacementsIn(copy: Copy): Replacement[] {
  const changed = copy.ledger.changed().filter(({ path }) => isPackagedDocument(path));
  const moves = findMoves(copy, changed, findRenames(copy, changed));
  return changed.flatMap((state) => {
    const source = (state.host === null && moves.get(state.path)) || state;
    const [mine, theirs] = [asFile(source.host), asFile(state.copy)];
    return mine && theirs && mine.hash !== theirs.hash ? { from: source.path, to: state.path, mine, theirs } : [];
  });
}

function knownParts({ stores: { db } }: Copy, { mine, theirs }: Replacement): string[] | null {
  const sql = 'SELECT parts FROM dropped_parts WHERE before = ? AND after = ?';
  const row = db.get<{ parts: string }>(sql, mine.hash, theirs.hash);
  return row ? JSON.parse(row.parts) : null;
}

/** By path: what applying it would drop from a document of the user's. Null until `checkDocuments` has found out. */
export function droppedPartsIn(copy: Copy): Map<string, string[] | null> {
  return new Map(
    replacementsIn(copy).flatMap((each) => {
      const parts = knownParts(copy, each);
      return [each.from, each.to].map((path) => [path, parts] as const);
    }),
  );
}

/** Compares the changed documents that have not been compared yet. It runs on the host, where the agent cannot falsify it. */
export async function checkDocuments(copy: Copy): Promise<void> {
  const { db, blobs } = copy.stores;
  for (const { from, mine, theirs } of replacementsIn(copy).filter((each) => !knownParts(copy, each))) {
    if (!(await copy.preserve(from, mine)) || !(await blobs.isWhole(theirs.hash))) continue;
    const parts = await droppedParts(blobs.pathOf(mine.hash), blobs.pathOf(theirs.hash));
    db.run('INSERT OR REPLACE INTO dropped_parts VALUES (?, ?, ?)', mine.hash, theirs.hash, JSON.stringify(parts));
    copy.ledger.revision++;
  }
}
