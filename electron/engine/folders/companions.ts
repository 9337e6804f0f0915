import type { Ledger } from './ledger.ts';
import { ancestorsOf } from './names.ts';
import { isChanged, type PathState, pinned } from './reconcile.ts';
import { asFile, FOLDER, type Version } from './version.ts';

// Some files only make sense together: a database and its journal, the parts of a map, a document that is a folder. Such
// a group is applied, discarded and undone as one, and a change to it on both sides is a conflict.

const SIDE_FILES = ['-wal', '-shm', '-journal', '.wal'];
const SHAPEFILE = ['shp', 'shx', 'dbf', 'prj', 'cpg', 'qix', 'sbn', 'sbx'];
const BUNDLE = /\.(pages|numbers|key|rtfd|scriv|band|gdb|sparsebundle|photoslibrary)$/i;

/** The database that a path would be a side file of, by its name. */
export function databaseOf(path: string): string | null {
  const side = SIDE_FILES.find((ending) => path.endsWith(ending) && !path.endsWith(`/${ending}`) && path !== ending);
  return side ? path.slice(0, -side.length) : null;
}

/** The name that all files of a path's group have in common. Most groups have only one file. */
export function groupOf(path: string): string {
  const bundle = ancestorsOf(path).find((parent) => BUNDLE.test(parent));
  if (bundle) return bundle;
  const database = databaseOf(path);
  if (database) return database;
  const [, stem, ending = ''] = /^(.*[^/])\.(\w{3})$/s.exec(path) ?? [];
  return SHAPEFILE.includes(ending.toLowerCase()) ? `${stem}.shp` : path;
}

/** The paths that a group's files can have, beside those inside a bundle. */
export function namesInGroup(group: string): string[] {
  if (!group.endsWith('.shp')) return [group, ...SIDE_FILES.map((ending) => group + ending)];
  return SHAPEFILE.flatMap((ending) => [ending, ending.toUpperCase()]).map((ending) => group.slice(0, -3) + ending);
}

/** The files of a group that either side has. Those inside a bundle can be many, and can be left out. */
export function membersOf(ledger: Ledger, group: string, withBundle = true): PathState[] {
  const named = namesInGroup(group).map((path) => ledger.get(path));
  const inside = withBundle && BUNDLE.test(group) ? ledger.descendants(group) : [];
  const isFile = ({ base, copy, host, guest }: PathState): boolean => [base, copy, host, guest].some(asFile);
  // A folder that merely has such a name is no database.
  if (inside.length === 0 && named[0]?.host === FOLDER) return [];
  return [...named, ...inside].filter(isFile);
}

/** Whether a version of a path holds anything of its group's. SQLite makes its `-shm` file anew from the others. */
export function holdsData(path: string, version: Version): boolean {
  return !path.endsWith('-shm') && (asFile(version)?.size ?? 0) > 0;
}

/**
 * Where the task has changed a group, none of its files may follow the host: the copy would be half of each. `followed`
 * gives the paths that have just done so, with the versions that they had before. Call it in a transaction.
 */
export function keepGroupsWhole(ledger: Ledger, followed: ReadonlyMap<string, Version>): void {
  if (followed.size === 0) return;
  const changed = new Set(
    ledger.changed().flatMap(({ path, base, copy }) => (asFile(base) || asFile(copy) ? groupOf(path) : [])),
  );
  if (changed.size === 0) return;
  for (const [path, previous] of followed) {
    const state = ledger.get(path);
    const matters = holdsData(path, previous) || holdsData(path, state.copy);
    if (matters && changed.has(groupOf(path)) && !isChanged(state) && membersOf(ledger, groupOf(path)).length > 0)
      ledger.update(path, () => pinned(state, previous));
  }
}
