import { sha256 } from '../../base/hash.ts';
import type { Copy } from '../copy.ts';
import { type Metadata, readMetadata, writeTimes } from '../host/metadata.ts';
import { parentOf } from '../state/paths.ts';
import { FOLDER } from '../state/version.ts';
import type { Journal } from './journal.ts';
import { pathKey, type Step } from './plan.ts';

// Creating or removing a file changes its folder's modification time. A folder gets its old time back when it holds the
// same names again: after an undo, after an apply that changed nothing in it, or at its new path after a move.

export interface FolderTime {
  copy: Copy;
  path: string;
  /** A hash of the names in the folder. */
  names: string;
  times: Metadata['times'];
}

type Row = Record<'path' | 'names' | 'times', string>;

/** The test must use the exact spelling, since a case-insensitive disk would otherwise answer for another folder. */
type FolderTest = (copy: Copy, path: string) => Promise<boolean>;

async function hashNames(copy: Copy, path: string, hasFolder: FolderTest): Promise<string | null> {
  const names = (await hasFolder(copy, path)) && (await copy.host.list(path).catch(() => null));
  return names ? sha256(names.sort().join('/')) : null;
}

/** Reads the times of the folders that these steps write in or remove. */
export async function readFolderTimes(steps: readonly Step[], hasFolder: FolderTest): Promise<FolderTime[]> {
  const places = steps.flatMap(({ copy, path, before }) =>
    [parentOf(path), ...(before === FOLDER ? [path] : [])].map(
      (at) => [pathKey(copy, at), { copy, path: at }] as const,
    ),
  );
  const found: FolderTime[] = [];
  for (const { copy, path } of new Map(places).values()) {
    const names = await hashNames(copy, path, hasFolder);
    const times = names && (await readMetadata(copy.host, path).catch(() => null))?.times;
    if (names && times) found.push({ copy, path, names, times });
  }
  return found;
}

export function saveFolderTimes(apply: Journal, folders: readonly FolderTime[]): void {
  for (const { copy, path, names, times } of folders)
    copy.stores.db.run(
      'INSERT INTO folder_times VALUES (?, ?, ?, ?, ?)',
      apply.id,
      copy.id,
      path,
      names,
      JSON.stringify(times),
    );
}

/**
 * Restores folder times at the end of a write. Call it before the last steps are recorded, so that recovery repeats it
 * after a crash. `happened` lists those of the last steps that were carried out.
 */
export async function restoreFolderTimes(
  journal: Journal,
  copies: readonly Copy[],
  happened: readonly Step[],
  hasFolder: FolderTest,
): Promise<void> {
  const applied = journal.undoes === null ? [...journal.steps(copies, 'written'), ...happened] : [];
  const changed = new Set(applied.map(({ copy, path }) => pathKey(copy, parentOf(path))));
  const movedTo = new Map(
    applied.flatMap(({ copy, path, after, details: { from } }) =>
      after === FOLDER && from !== undefined ? [[pathKey(copy, from), path]] : [],
    ),
  );
  const sql = 'SELECT path, names, times FROM folder_times WHERE write = ? AND owner = ?';
  for (const copy of copies) {
    for (const row of copy.stores.db.all<Row>(sql, journal.undoes ?? journal.id, copy.id)) {
      const key = pathKey(copy, row.path);
      const path = movedTo.get(key) ?? (changed.has(key) ? null : row.path);
      if (path !== null && (await hashNames(copy, path, hasFolder)) === row.names)
        await writeTimes(copy.host, path, JSON.parse(row.times));
    }
  }
}
