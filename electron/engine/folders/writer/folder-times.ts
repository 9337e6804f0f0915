import { sha256 } from '../../store/blobs.ts';
import type { Copy } from '../copy.ts';
import { type Metadata, readMetadata, writeTimes } from '../host/metadata.ts';
import { parentOf } from '../names.ts';
import { FOLDER } from '../version.ts';
import type { Journal } from './journal.ts';
import { keyOf, type Step } from './plan.ts';

// Whatever happens in a folder changes the folder's own date. It gets its old date back when it holds the same names
// again: after an undo, or in the new place of a folder that was moved.

export interface FolderTime {
  copy: Copy;
  path: string;
  /** A hash of the names in it. */
  names: string;
  times: Metadata['times'];
}

async function namesIn({ host }: Copy, path: string): Promise<string | null> {
  const isFolder = (await host.badParent(path ? `${path}/x` : 'x')) === null;
  return isFolder ? sha256((await host.list(path)).sort().join('/')) : null;
}

/** Looks at the folders that these steps work in or remove. */
export async function readFolderTimes(steps: readonly Step[]): Promise<FolderTime[]> {
  const places = steps.flatMap(({ copy, path, before }) =>
    [parentOf(path), ...(before === FOLDER ? [path] : [])].map((at) => [keyOf(copy, at), { copy, path: at }] as const),
  );
  const found: FolderTime[] = [];
  for (const { copy, path } of new Map(places).values()) {
    const names = await namesIn(copy, path).catch(() => null);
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

/** `moves` gives the folders that an apply has moved. Without it, the apply is being undone. */
export async function restoreFolderTimes(
  apply: Journal,
  copies: readonly Copy[],
  moves?: readonly Step[],
): Promise<void> {
  const movedTo = new Map(moves?.map(({ copy, path, details }) => [keyOf(copy, details.from ?? ''), path]));
  for (const copy of copies) {
    const sql = 'SELECT path, names, times FROM folder_times WHERE write = ? AND owner = ?';
    for (const row of copy.stores.db.all<{ path: string; names: string; times: string }>(sql, apply.id, copy.id)) {
      const path = moves ? movedTo.get(keyOf(copy, row.path)) : row.path;
      if (path !== undefined && (await namesIn(copy, path).catch(() => null)) === row.names)
        await writeTimes(copy.host, path, JSON.parse(row.times));
    }
  }
}
