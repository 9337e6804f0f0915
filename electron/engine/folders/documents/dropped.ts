import type { Copy } from '../copy.ts';
import type { PathState } from '../reconcile.ts';
import { asFile, type FileVersion } from '../version.ts';
import { droppedParts, isPackagedDocument } from './parts.ts';

/** The two versions of a document that an apply would replace by another; null for any other change. */
function versionsOf(state: PathState): [FileVersion, FileVersion] | null {
  const [mine, theirs] = [asFile(state.host), asFile(state.copy)];
  return mine && theirs && mine.hash !== theirs.hash && isPackagedDocument(state.path) ? [mine, theirs] : null;
}

/** What applying this path would drop from the user's document. Undefined until `checkDocuments` has found out. */
export function droppedPartsOf({ stores: { db } }: Copy, state: PathState): string[] | undefined {
  const versions = versionsOf(state);
  if (!versions) return [];
  const sql = 'SELECT parts FROM dropped_parts WHERE before = ? AND after = ?';
  const row = db.get<{ parts: string }>(sql, ...versions.map(({ hash }) => hash));
  return row && JSON.parse(row.parts);
}

/** Compares the changed documents that have not been compared yet. It runs on the host, where the agent cannot falsify it. */
export async function checkDocuments(copy: Copy): Promise<void> {
  const { db, blobs } = copy.stores;
  for (const state of copy.ledger.changed()) {
    const [mine, theirs] = versionsOf(state) ?? [];
    if (!mine || !theirs || droppedPartsOf(copy, state)) continue;
    if (!(await copy.preserve(state.path, mine)) || !(await blobs.isWhole(theirs.hash))) continue;
    // A document that could not be compared stays unchecked, and so always asks.
    const parts = await droppedParts(blobs.pathOf(mine.hash), blobs.pathOf(theirs.hash)).catch(() => null);
    if (!parts) continue;
    db.run('INSERT OR REPLACE INTO dropped_parts VALUES (?, ?, ?)', mine.hash, theirs.hash, JSON.stringify(parts));
    copy.ledger.revision++;
  }
}
