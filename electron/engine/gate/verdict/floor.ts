import type { Root } from '../subject.ts';
import { isInGit } from './names.ts';
import { quote } from './wording.ts';

/** Why nothing may change a path in a root, given its `hostNames`. Null when something may. */
export function floorIn(root: Root, names: readonly string[]): string | null {
  if (root.readOnly) return `The folder ${quote(root.name)} is connected read-only, so no change to it is accepted.`;
  return isInGit(names) ? 'This path is inside .git, or could be taken for it, and no change there is accepted.' : null;
}
