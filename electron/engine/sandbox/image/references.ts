import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';

/** The file in a machine's directory that holds the digest of the image that it grew on. */
export const IMAGE_NOTE = 'image';
const LARGEST_NOTE = 64;

/** These folders can be huge and hold no machine: the store of file contents, and the files of a sandbox with no VM. */
const SKIPPED = new Set(['blobs', 'room', 'lost+found']);

export interface References {
  digests: string[];
  /** False when something could not be read, so that any image may be in use. */
  isComplete: boolean;
}

function isAbsence(error: unknown): boolean {
  return ['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '');
}

/** Null for another file of that name, such as a large attachment. */
async function readNote(path: string): Promise<string | null> {
  const stats = await stat(path);
  return stats.isFile() && stats.size <= LARGEST_NOTE ? readFile(path, 'utf8') : null;
}

/**
 * The images that the machines in or below these folders grew on. It goes by the files alone, since a machine that the
 * database does not know may still be someone's work. Only links directly in one of the folders are followed.
 */
export async function referencesIn(folders: readonly string[]): Promise<References> {
  const digests = new Set<string>();
  let isComplete = true;
  const onError = (error: unknown): null => {
    isComplete &&= isAbsence(error);
    return null;
  };
  async function visit(folder: string, followLinks: boolean): Promise<void> {
    const note = await readNote(join(folder, IMAGE_NOTE)).catch(onError);
    if (note !== null) digests.add(note);
    for (const entry of (await readdir(folder, { withFileTypes: true }).catch(onError)) ?? []) {
      const mayBeFolder = entry.isDirectory() || (followLinks && entry.isSymbolicLink());
      if (mayBeFolder && !SKIPPED.has(entry.name)) await visit(join(folder, entry.name), false);
    }
  }
  for (const folder of folders) await visit(folder, true);
  return { digests: [...digests], isComplete };
}
