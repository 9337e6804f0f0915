import { groupOf } from './companions.ts';
import type { Copy } from './copy.ts';
import { nameOf } from './names.ts';
import type { PathState } from './reconcile.ts';
import { asFile } from './version.ts';

// Which lines of a review are only ever decided together: files that belong together, and the two ends of a move that is
// no plain rename.

export interface Line {
  copy: Copy;
  state: PathState;
  /** For a rename: the path that goes. */
  source: PathState | null;
}

/**
 * By line: the line whose old contents it gets. These are moves onto another file, into another folder of the task, or
 * with a conflict at either end. Each begins at a deleted file, and may go on from the file that this replaced.
 */
export function findOrigins<T extends Line>(lines: readonly T[]): Map<T, T> {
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

/** The sets of several lines that go together. A move joins the sets of its two ends. */
export function findGroups<T extends Line>(lines: readonly T[], origins: ReadonlyMap<T, T> = new Map()): T[][] {
  const joined = new Map<string, string>();
  const rootOf = (group: string): string => {
    let root = group;
    while (joined.has(root)) root = joined.get(root) as string;
    return root;
  };
  const groupsOf = ({ copy, state, source }: T): string[] =>
    [state, source].flatMap((each) =>
      each && (asFile(each.base) || asFile(each.copy)) ? rootOf(`${copy.id}/${groupOf(each.path)}`) : [],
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
