import { access, constants, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { Failure } from '../../protocol/failure.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Folder } from '../../protocol/task.ts';
import { findFreeName } from '../base/names.ts';
import { isInGitDirectory, toFoldedSegments } from '../gate/verdict/path-folding.ts';
import { errorCode } from './host/folder.ts';
import { foldName } from './state/paths.ts';

/** Paths that a connected folder must neither contain nor lie in. Each key describes its path for an error message. */
export type ReservedPaths = Readonly<Record<string, string>>;

export function contains(outer: string, inner: string): boolean {
  const way = relative(outer, inner);
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

function overlaps(a: string, b: string): boolean {
  return contains(a, b) || contains(b, a);
}

/** Resolves symbolic links in a path whose last parts may not exist yet. */
async function resolveRealPath(path: string): Promise<string> {
  return realpath(path).catch(async () =>
    dirname(path) === path ? path : join(await resolveRealPath(dirname(path)), basename(path)),
  );
}

/** Throws unless the folder may be connected, and returns its real path. */
export async function checkConnectable(path: string, reserved: ReservedPaths): Promise<string> {
  if (!isAbsolute(path) || path.includes('\0')) throw new Failure('usage', `"${path}" is not a full path to a folder.`);
  let real: string;
  try {
    real = await realpath(path);
    if (!(await stat(real)).isDirectory())
      throw new Failure('folder_refused', `${path} is a file. Choose the folder that holds it.`);
    await access(real, constants.R_OK | constants.X_OK);
  } catch (error) {
    if (error instanceof Failure) throw error;
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') {
      throw new Failure('folder_missing', `The folder ${path} does not exist. Check the path, or reconnect its drive.`);
    }
    throw new Failure(
      'folder_refused',
      `The folder ${path} cannot be read (${errorCode(error)}). Check its permissions.`,
    );
  }
  if (isInGitDirectory(toFoldedSegments(real)))
    throw new Failure('folder_refused', `${path} is part of git's own data. Choose the repository's folder.`);
  for (const [what, place] of Object.entries(reserved)) {
    if (overlaps(real, await resolveRealPath(place))) {
      throw new Failure(
        'folder_refused',
        `${path} cannot be connected, because it overlaps ${what} (${place}). Choose a folder that does not.`,
      );
    }
  }
  return real;
}

/** Checks that a folder can join a task's other folders, and gives it a name in the sandbox that none of them has. */
export function nameFolder(path: string, readOnly: boolean, others: readonly Folder[]): Folder {
  if (others.length >= LIMITS.foldersPerTask) {
    const advice = 'Remove one, or connect a folder that holds several.';
    throw new Failure('folder_refused', `A task can have ${LIMITS.foldersPerTask} folders. ${advice}`);
  }
  const nested = others.find((other) => overlaps(other.path, path));
  if (nested) {
    const how =
      nested.path === path ? `${path} is connected already` : `${path} and ${nested.path} lie one inside the other`;
    throw new Failure('folder_refused', `${how}. Connect only one of them.`);
  }
  // Names that begin with a dot are reserved for the sandbox's own files.
  const stem =
    [
      ...basename(path)
        .replace(/[\p{C}\\]/gu, '_')
        .replace(/^\.+/, ''),
    ]
      .slice(0, 50)
      .join('') || 'folder';
  const name = findFreeName(stem, (wanted) => others.some((other) => foldName(other.name) === foldName(wanted)));
  return { name, path, readOnly };
}
