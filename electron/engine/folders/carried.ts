import type { Copy } from './copy.ts';
import type { Metadata } from './host/metadata.ts';
import type { PathState } from './reconcile.ts';
import { sameContent, type Version } from './version.ts';
import type { Details } from './writer/plan.ts';

/**
 * Finds the date and tags that a file had when an apply or an undo removed it, for when the same contents come back.
 */
export function carriedBefore({ id, stores }: Copy, state: PathState): Metadata | undefined {
  const sql = `SELECT before, after, undone, details FROM steps
    WHERE owner = ? AND path = ? AND done ORDER BY write DESC, number DESC LIMIT 1`;
  const step = stores.db.get<{ before: Version; after: Version; undone: number; details: string }>(sql, id, state.path);
  if (!step) return undefined;
  const { found, foundByUndo }: Details = JSON.parse(step.details);
  const [taken, metadata] = step.undone ? [step.after, foundByUndo] : [step.before, found];
  return sameContent(taken, state.copy) ? metadata : undefined;
}
