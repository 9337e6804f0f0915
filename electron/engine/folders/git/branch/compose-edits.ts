import { Failure } from '../../../../protocol/failure.ts';
import { composePath } from '../../state/paths.ts';
import type { TreeEntries } from '../host/objects.ts';
import type { PathWork } from './separate.ts';

/** Joins the work at two spellings of one name. The task may have renamed the file from one to the other. */
function joinEdits(path: string, one: PathWork, other: PathWork): PathWork {
  if (one.after !== null && other.after !== null)
    throw new Failure(
      'git_failed',
      `The task has two files named "${path}", which differ only in how accents are written. Rename or discard one.`,
    );
  return {
    // Within one apply, the old spelling was removed before the new one was written.
    earlier: [...one.earlier, ...other.earlier].sort((a, b) => a.at - b.at || Number(!b.after) - Number(!a.after)),
    before: one.before ?? other.before,
    after: one.after ?? other.after,
    hasUserChanged: one.hasUserChanged || other.hasUserChanged,
  };
}

/** Moves each edit to the composed name that a Mac's git would commit, unless the base has the name as it is. */
export function composeEdits(edits: ReadonlyMap<string, PathWork>, base: TreeEntries): Map<string, PathWork> {
  const composed = new Map<string, PathWork>();
  for (const [spelled, edit] of edits) {
    const path = base.has(spelled) ? spelled : composePath(spelled);
    const other = composed.get(path);
    composed.set(path, other ? joinEdits(path, other, edit) : edit);
  }
  return composed;
}
