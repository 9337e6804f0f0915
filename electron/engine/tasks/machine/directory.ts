import { existsSync, readdirSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { removeTree } from '../../base/trees.ts';
import { markTemporary, unmarkTemporary } from '../../store/temporary.ts';

/** In a task's directory, this holds its attachments and offered files. All else there belongs to its disk. */
export const FILES_DIRECTORY = 'files';

/** False where no start has ever got as far as making a disk. */
export function hasMachineFiles(directory: string): boolean {
  return existsSync(directory) && readdirSync(directory).some((name) => name !== FILES_DIRECTORY);
}

/** Empties a task's directory, but for its attachments and offered files. */
export async function deleteMachineFiles(directory: string): Promise<void> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  for (const name of await readdir(directory)) if (name !== FILES_DIRECTORY) await removeTree(join(directory, name));
}

/** If a crash cuts this off, the next engine finishes the deletion. */
export async function deleteDirectory(directory: string): Promise<void> {
  markTemporary(directory);
  await removeTree(directory);
  unmarkTemporary(directory);
}
