import type { Stats } from 'node:fs';
import { describePathError, errorCode, type HostFolder } from '../host/folder.ts';
import { createFromTemporary, renameToFreeName, throwCreationError } from './displace.ts';

// A move must never replace a file that has just appeared under the new name. Where a rename cannot guarantee that, as
// on NFS, a hard link can: the file gets its new name as a second name, and then loses the old one.

export async function isSameFile(host: HostFolder, one: string, other: string): Promise<boolean> {
  const [first, second] = [await host.stat(one), await host.stat(other)];
  return first !== null && first.nlink > 1 && first.ino === second?.ino;
}

/**
 * Removes the old name of a file that has been linked to its new name. `spare` is a free temporary name next to the new
 * one.
 */
export async function dropOldName(host: HostFolder, from: string, to: string, spare: string): Promise<void> {
  const linked = await host.stat(to);
  try {
    await host.io.rename(host.toAbsolute(from), host.toAbsolute(spare));
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return;
    if (await isSameFile(host, from, to)) await host.io.unlink(host.toAbsolute(to)).catch(describePathError);
    throw error;
  }
  // An editor may have saved a new file under the old name in the meantime. That file is put back.
  if ((await host.stat(spare))?.ino === linked?.ino) await host.io.unlink(host.toAbsolute(spare));
  else await createFromTemporary(host, spare, from);
}

/**
 * Moves a file and keeps its inode. Returns false for a symbolic link that has to be recreated, since on macOS a hard
 * link would point to its target.
 */
export async function moveToFreeName(
  host: HostFolder,
  [from, to]: readonly [string, string],
  stats: Stats,
  spare: string,
): Promise<boolean> {
  if (await host.io.renameExclusive(host.toAbsolute(from), host.toAbsolute(to)).catch(throwCreationError)) return true;
  if (!stats.isFile()) return false;
  const isLinked = await host.io.link(host.toAbsolute(from), host.toAbsolute(to)).then(
    () => true,
    // A network disk can report a failure for a link that it has made.
    () => isSameFile(host, from, to),
  );
  await (isLinked ? dropOldName(host, from, to, spare) : renameToFreeName(host, from, to));
  return true;
}
