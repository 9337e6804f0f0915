import type { PolicyRoot } from '../subject.ts';
import { isInGitDirectory } from './path-folding.ts';
import { quoteUntrusted } from './wording.ts';

/**
 * The floor is what no rule or mode can allow. Returns the reason why a path in a root may never change, or null.
 * `names` comes from `toFoldedSegments`.
 */
export function findFloorReason(root: PolicyRoot, names: readonly string[]): string | null {
  if (root.readOnly)
    return `The folder ${quoteUntrusted(root.name)} is connected read-only, so no change to it is accepted.`;
  return isInGitDirectory(names)
    ? 'This path is inside .git, or could be taken for it, and no change there is accepted.'
    : null;
}
