import { ancestorsOf } from '../state/paths.ts';
import { isLeaf, type Version } from '../state/version.ts';

/** One path of a folder, which goes from one version to another. */
export interface PathChange {
  path: string;
  before: Version;
  after: Version;
  /** The path is a change by itself, even if it is a folder with changes in it. */
  standsAlone?: boolean;
}

/**
 * Turns the changed paths of one folder into the changes that people see and count. A folder that comes or goes with its
 * contents is no change of its own, and a rename is one change, whose `source` is its old path. Reviews, cards, applies,
 * their history, undos, rewinds and restores all list their changes through this function, so that they count alike.
 *
 * `findSources` pairs the renames among the paths that it is given: it maps each new path to the old one.
 */
export function foldIntoChanges<T extends PathChange>(
  paths: readonly T[],
  findSources: (paths: readonly T[]) => ReadonlyMap<string, { path: string }>,
): { change: T; source: T | null }[] {
  const parents = new Set(paths.flatMap(({ path }) => ancestorsOf(path)));
  const listed = paths.filter(
    ({ path, before, after, standsAlone }) => standsAlone || !parents.has(path) || isLeaf(before) || isLeaf(after),
  );
  const byPath = new Map(listed.map((change) => [change.path, change]));
  const sources = findSources(listed);
  const changes = listed.map((change) => {
    const from = sources.get(change.path);
    return { change, source: (from && byPath.get(from.path)) ?? null };
  });
  const renamed = new Set(changes.map(({ source }) => source));
  return changes.filter(({ change }) => !renamed.has(change)).sort((a, b) => (a.change.path < b.change.path ? -1 : 1));
}
