import { ancestorsOf, decodePath } from '../../state/paths.ts';
import { type GitLocation, gitBytes } from '../host/run.ts';
import type { PastVersion } from './versions.ts';

/** How many successive renames of one file are followed. */
const MAX_RENAMES = 20;

interface RenameSearch {
  place: GitLocation;
  /** Whether a folder is withheld because it may hold secrets. */
  isPrivateFolder(path: string): boolean;
  /** The newest version comes first, so a commit's versions come before those of its parents. */
  versions: readonly PastVersion[];
  /** The files of the current commit. */
  tree: readonly { path: string }[];
  hiddenPaths: ReadonlySet<string>;
  signal?: AbortSignal;
}

async function listRenames(
  { place, signal }: RenameSearch,
  commits: readonly string[],
): Promise<{ from: string; to: string }[]> {
  const diff = (threshold: string): Promise<Buffer> =>
    gitBytes(
      place,
      ['diff-tree', '--stdin', '--no-commit-id', '-r', '-m', '-z', threshold, '--diff-filter=R', '--name-status'],
      { input: [`${commits.join('\n')}\n`], signal },
    );
  // A partial clone may lack the contents needed to recognise an edited file, so there only exact renames are found.
  const output = await diff('-M').catch(() => diff('-M100%'));
  return Array.from(decodePath(output).matchAll(/R\d+\0([^\0]+)\0([^\0]+)\0/g), ([, from = '', to = '']) => ({
    from,
    to,
  }));
}

/** If this rename was part of renaming a withheld folder, returns the folder's former name. */
function findFormerFolder({ isPrivateFolder }: RenameSearch, from: string, to: string): string | null {
  const folder = ancestorsOf(to).find(isPrivateFolder);
  const inside = folder && to.slice(folder.length);
  return inside && from.endsWith(inside) ? from.slice(0, -inside.length) : null;
}

/**
 * Finds the versions that hidden files had under former names, and everything that withheld folders held under former
 * names.
 */
export async function findVersionsUnderFormerNames(search: RenameSearch): Promise<PastVersion[]> {
  const { versions, tree, hiddenPaths } = search;
  if (hiddenPaths.size === 0) return [];
  const present = new Set(tree.flatMap(({ path }) => [path, ...ancestorsOf(path)]));
  const earlier = new Set<PastVersion>();
  let sought = versions.filter(({ path }) => hiddenPaths.has(path));
  for (let round = 0; round < MAX_RENAMES; round++) {
    const added = sought.filter(({ isAdded }) => isAdded);
    if (added.length === 0) break;
    const arrivals = new Map(added.map((version) => [version.path, version]));
    /** Maps each former name to the first version that the file had under its next name. */
    const departures = new Map<string, PastVersion>();
    const folders = new Set<string | null>();
    for (const { from, to } of await listRenames(search, [...new Set(added.map(({ commit }) => commit))])) {
      const arrival = arrivals.get(to);
      if (!arrival) continue;
      departures.set(from, arrival);
      folders.add(findFormerFolder(search, from, to));
    }
    const passed = new Set<string>();
    sought = versions.filter((version) => {
      const { path, commit } = version;
      const departure = departures.get(path);
      // Another file may have taken the name since, and then only what came before the rename counts.
      const isSame = departure && (!present.has(path) || (passed.has(departure.commit) && commit !== departure.commit));
      passed.add(commit);
      const isInFolder = ancestorsOf(path).some((parent) => folders.has(parent) && !present.has(parent));
      return (isSame || isInFolder) && !earlier.has(version) && !hiddenPaths.has(path);
    });
    for (const version of sought) earlier.add(version);
  }
  return [...earlier];
}
