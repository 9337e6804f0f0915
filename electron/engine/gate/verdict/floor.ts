import type { Root } from '../subject.ts';
import { isInGit } from './names.ts';
import { quote } from './wording.ts';

/**
 * The floor is what no rule or mode can allow. Returns the reason why a path in a root may never change, or null.
 * `names` comes from `toFoldedSegments`.
 */
export function floorIn(root: Root, names: readonly string[]): string | null {
  if (root.readOnly) return `The folder ${quote(root.name)} is connected read-only, so no change to it is accepted.`;
  return isInGit(names) ? 'This path is inside .git, or could be taken for it, and no change there is accepted.' : null;
}
