import type { Ledger } from './ledger.ts';
import { ancestorsOf } from './paths.ts';
import { isChanged, type PathState, pinAsConflict } from './reconcile.ts';
import { asFile, FOLDER, type Version } from './version.ts';

// Some files only make sense together: a database and its journal, the parts of a shapefile, a document that is a
// folder. They are companions, and form a group. A group is applied, discarded and undone as a whole, and it is in
// conflict when both sides have changed any of its files.

const SIDE_FILE_SUFFIXES = ['-wal', '-shm', '-journal', '.wal'];
const SIDE_FILE_LAST_LETTERS = new Set(SIDE_FILE_SUFFIXES.map((ending) => ending.at(-1)));
const SHAPEFILE_EXTENSIONS = ['shp', 'shx', 'dbf', 'prj', 'cpg', 'qix', 'sbn', 'sbx'];
const BUNDLE = /\.(pages|numbers|key|rtfd|scriv|band|gdb|sparsebundle|photoslibrary)$/i;

/** The path of the database that this path would be a side file of, judging by its name alone. */
export function findDatabasePath(path: string): string | null {
  // A scan asks about every name, and this rules out most of them at once.
  if (!SIDE_FILE_LAST_LETTERS.has(path.at(-1))) return null;
  const side = SIDE_FILE_SUFFIXES.find(
    (ending) => path.endsWith(ending) && !path.endsWith(`/${ending}`) && path !== ending,
  );
  return side ? path.slice(0, -side.length) : null;
}

/** The key that all files of a path's group share. For most files, which have no companions, it is the path itself. */
export function companionGroupKey(path: string): string {
  const bundle = ancestorsOf(path).find((parent) => BUNDLE.test(parent));
  if (bundle) return bundle;
  const database = findDatabasePath(path);
  if (database) return database;
  const [, stem, ending = ''] = /^(.*[^/])\.(\w{3})$/s.exec(path) ?? [];
  return SHAPEFILE_EXTENSIONS.includes(ending.toLowerCase()) ? `${stem}.shp` : path;
}

/** Whether a directory is a document that is a folder, or lies inside one. */
export function isInBundle(directory: string): boolean {
  return directory.split('/').some((name) => BUNDLE.test(name));
}

/** The paths that a group's files can have, apart from the files inside a bundle. */
export function possibleGroupPaths(group: string): string[] {
  if (!group.endsWith('.shp')) return [group, ...SIDE_FILE_SUFFIXES.map((ending) => group + ending)];
  return SHAPEFILE_EXTENSIONS.flatMap((ending) => [ending, ending.toUpperCase()]).map(
    (ending) => group.slice(0, -3) + ending,
  );
}

/**
 * Lists the files of a group that either side has. A bundle can hold many files, so `withBundle` can leave those out.
 */
export function listGroupMembers(ledger: Ledger, group: string, withBundle = true): PathState[] {
  const named = possibleGroupPaths(group).map((path) => ledger.get(path));
  const inside = withBundle && BUNDLE.test(group) ? ledger.descendants(group) : [];
  const isFile = ({ base, copy, host, guest }: PathState): boolean => [base, copy, host, guest].some(asFile);
  // A folder that merely has the name of a database forms no group.
  if (inside.length === 0 && named[0]?.host === FOLDER) return [];
  return [...named, ...inside].filter(isFile);
}

/** Whether this version holds any of its group's data. SQLite rebuilds a `-shm` file from the other files. */
export function holdsGroupData(path: string, version: Version): boolean {
  return !path.endsWith('-shm') && (asFile(version)?.size ?? 0) > 0;
}

/**
 * Stops the files of a group that the task has changed from following the host, which would leave the copy with half of
 * each side's version. `followed` maps the paths that have just followed the host to their previous versions. Call it
 * in a transaction.
 */
export function keepGroupsWhole(ledger: Ledger, followed: ReadonlyMap<string, Version>): void {
  if (followed.size === 0) return;
  const changed = new Set(
    ledger.changed().flatMap(({ path, base, copy }) => (asFile(base) || asFile(copy) ? companionGroupKey(path) : [])),
  );
  if (changed.size === 0) return;
  for (const [path, previous] of followed) {
    const state = ledger.get(path);
    const matters = holdsGroupData(path, previous) || holdsGroupData(path, state.copy);
    if (
      matters &&
      changed.has(companionGroupKey(path)) &&
      !isChanged(state) &&
      listGroupMembers(ledger, companionGroupKey(path)).length > 0
    )
      ledger.update(path, () => pinAsConflict(state, previous));
  }
}
