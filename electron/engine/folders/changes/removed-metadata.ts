import type { Copy } from '../copy.ts';
import type { Metadata } from '../host/metadata.ts';
import type { PathState } from '../state/reconcile.ts';
import { sameContent } from '../state/version.ts';
import { findLastStep } from '../writer/journal.ts';

/**
 * Finds the date and tags that a file had when an apply or an undo removed it, for when the same contents come back.
 */
export function findRemovedMetadata(copy: Copy, state: PathState): Metadata | undefined {
  const step = findLastStep(copy, state.path);
  if (!step) return undefined;
  const { found, foundByUndo } = step.details;
  const [removed, metadata] = step.isUndone ? [step.after, foundByUndo] : [step.before, found];
  return sameContent(removed, state.copy) ? metadata : undefined;
}
