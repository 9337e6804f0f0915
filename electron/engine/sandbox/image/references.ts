import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { isAbsent } from '../../base/errors.ts';

/** This file in a machine's directory holds the digest of the machine's image. */
export const IMAGE_REFERENCE_FILE = 'image';
const MAX_REFERENCE_BYTES = 64;

/** These folders can be huge and hold no VM. They are the store of file contents and the roots of local sandboxes. */
const SKIPPED_FOLDERS = new Set(['blobs', 'room', 'lost+found']);

export interface ImageReferences {
  digests: string[];
  /** This is false if something could not be read, in which case any image may be in use. */
  isComplete: boolean;
}

/** Returns null for an unrelated file of the same name, such as a large attachment. */
async function readReference(path: string): Promise<string | null> {
  const stats = await stat(path);
  return stats.isFile() && stats.size <= MAX_REFERENCE_BYTES ? readFile(path, 'utf8') : null;
}

/**
 * Finds the images that the machines in or below these folders use. It relies on the files alone, since a machine that
 * the database does not know may still hold someone's work. It follows only links directly in `folders`.
 */
export async function findImageReferences(folders: readonly string[]): Promise<ImageReferences> {
  const digests = new Set<string>();
  let isComplete = true;
  const onError = (error: unknown): null => {
    isComplete &&= isAbsent(error);
    return null;
  };
  async function visit(folder: string, followLinks: boolean): Promise<void> {
    const digest = await readReference(join(folder, IMAGE_REFERENCE_FILE)).catch(onError);
    if (digest !== null) digests.add(digest);
    for (const entry of (await readdir(folder, { withFileTypes: true }).catch(onError)) ?? []) {
      const mayBeFolder = entry.isDirectory() || (followLinks && entry.isSymbolicLink());
      if (mayBeFolder && !SKIPPED_FOLDERS.has(entry.name)) await visit(join(folder, entry.name), false);
    }
  }
  for (const folder of folders) await visit(folder, true);
  return { digests: [...digests], isComplete };
}
