import type { Copy } from '../copy.ts';
import { companionGroupKey } from '../state/companions.ts';
import { nameOf } from '../state/paths.ts';
import type { PathState } from '../state/reconcile.ts';
import { asFile } from '../state/version.ts';

// Some items of a review can only be decided together: companion files, and the two ends of a move that is not a plain
// rename. These functions find them.

export interface ChangeEntry {
  copy: Copy;
  state: PathState;
  /** For a rename, the state of the old path. */
  source: PathState | null;
}

/**
 * Maps each item to the item whose old contents it receives. This finds moves onto another file, moves into another
 * folder of the task, and moves with a conflict at either end. A chain of moves begins at a deleted file, and may
 * continue from the file that it replaced.
 */
export function findMoveOrigins<T extends ChangeEntry>(lines: readonly T[]): Map<T, T> {
  const origins = new Map<T, T>();
  const hashOf = ({ state }: T, side: 'base' | 'copy'): string | undefined =>
    asFile(state[side])?.size ? asFile(state[side])?.hash : undefined;
  const unpaired = lines.filter((line) => !line.source && hashOf(line, 'base') !== hashOf(line, 'copy'));
  let sources = new Set(unpaired.filter(({ state }) => state.copy === null));
  while (sources.size > 0) {
    const replaced = new Set<T>();
    for (const nameKey of [(line: T): string => nameOf(line.state.path), (): string => '']) {
      const candidates = Map.groupBy([...sources].reverse(), (line) => `${hashOf(line, 'base')}/${nameKey(line)}`);
      for (const target of unpaired.filter((line) => hashOf(line, 'copy') && !origins.has(line))) {
        const source = candidates.get(`${hashOf(target, 'copy')}/${nameKey(target)}`)?.pop();
        if (!source) continue;
        origins.set(target, source);
        sources.delete(source);
        if (hashOf(target, 'base')) replaced.add(target);
      }
    }
    sources = replaced;
  }
  return origins;
}

/** Finds the groups of two or more items that are decided together. A move joins the groups of its two ends. */
export function findItemGroups<T extends ChangeEntry>(
  lines: readonly T[],
  origins: ReadonlyMap<T, T> = new Map(),
): T[][] {
  const joined = new Map<string, string>();
  const rootOf = (group: string): string => {
    let root = group;
    while (joined.has(root)) root = joined.get(root) as string;
    return root;
  };
  const groupsOf = ({ copy, state, source }: T): string[] =>
    [state, source].flatMap((each) =>
      each && (asFile(each.base) || asFile(each.copy)) ? rootOf(`${copy.id}/${companionGroupKey(each.path)}`) : [],
    );
  const files = lines.flatMap((line) => {
    const origin = origins.get(line);
    const [group, ...others] = [...groupsOf(line), ...(origin ? groupsOf(origin) : [])];
    if (!group) return [];
    for (const other of others) if (other !== group) joined.set(other, group);
    return { line, group };
  });
  return [...Map.groupBy(files, ({ group }) => rootOf(group)).values()]
    .filter((members) => members.length > 1)
    .map((members) => members.map(({ line }) => line));
}
