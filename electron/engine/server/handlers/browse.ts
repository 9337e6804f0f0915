import { readdir, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import type { FolderListing } from '../../../protocol/folders.ts';
import { errorCode } from '../../folders/host/folder.ts';

/** The visible folders in a folder, for the chooser of a browser, which has no native one. */
export async function listSubfolders(wanted: string | undefined): Promise<FolderListing> {
  const path = resolve(homedir(), (wanted ?? '').replace(/^~(\/|$)/, ''));
  const entries = await readdir(path, { withFileTypes: true }).catch((error) => {
    if (errorCode(error) === 'EACCES')
      throw new Failure('folder_refused', `The folder ${path} cannot be read. Check its permissions.`);
    throw new Failure('folder_missing', `There is no folder ${path}. Check the path, or reconnect its drive.`);
  });
  const folders: FolderListing['folders'] = [];
  for (const entry of entries) {
    const folder = { name: entry.name, path: join(path, entry.name) };
    const target = entry.isSymbolicLink() ? await stat(folder.path).catch(() => null) : entry;
    if (target?.isDirectory() && !entry.name.startsWith('.')) folders.push(folder);
  }
  folders.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  return { path, parent: dirname(path) === path ? null : dirname(path), folders };
}
