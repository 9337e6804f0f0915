import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';

/** This file in a machine's directory holds the digest of the machine's image. */
export const IMAGE_NOTE = 'image';
const LARGEST_NOTE = 64;

/** These folders can be huge and hold no VM. They are the store of file contents and the roots of local sandboxes. */
const SKIPPED = new Set(['blobs', 'room', 'lost+found']);

export interface References {
  digests: string[];
  /** This is false if something could not be read, in which case any image may be in use. */
  isComplete: boolean;
}

function isAbsence(error: unknown): boolean {
  return ['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '');
}

/** Returns null for an unrelated file of the same name, such as a large attachment. */
async function readNote(path: string): Promise<string | null> {
  const stats = await stat(path);
  return stats.isFile() && stats.size <= LARGEST_NOTE ? readFile(path, 'utf8') : null;
}

/**
 * Finds the images that the machines in or below these folders use. It relies on the files alone, since a machine that
 * the database does not know may still hold someone's work. It follows only links directly in `folders`.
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
