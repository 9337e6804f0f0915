import type { Params } from '../../../protocol/methods.ts';
import type { Folder } from '../../../protocol/task.ts';
import { nameFolder } from '../../folders/connect.ts';
import { findBestMatches, type PathFinder } from '../../folders/host/path-finder.ts';
import { asFile } from '../../folders/state/version.ts';
import type { TaskRegistry } from './registry.ts';

/** The files that a message could name: those of the real folders, as the task has changed them. */
export async function findMentionablePaths(
  tasks: TaskRegistry,
  finder: PathFinder,
  params: Params<'folder/find'>,
): Promise<string[]> {
  const copies = params.task ? tasks.get(params.task).workspace.copies : [];
  const folders: Folder[] = copies.map(({ folder }) => folder);
  for (const path of params.folders ?? []) folders.push(nameFolder(await tasks.resolveFolder(path), false, folders));
  const lists = folders.map(async (folder, index) => {
    const paths = new Set(await finder.listPaths(folder.path));
    for (const { path, copy } of copies[index]?.ledger.changed() ?? []) {
      if (copy === null) paths.delete(path);
      else if (asFile(copy)) paths.add(path);
    }
    return [...paths].map((path) =>
      index === 0 ? path : `${copies[index]?.guestPath ?? `../${folder.name}`}/${path}`,
    );
  });
  return findBestMatches((await Promise.all(lists)).flat(), params.text);
}
