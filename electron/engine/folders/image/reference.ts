import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { isAbsent } from '../../base/errors.ts';
import { replaceFileSync } from '../../base/files.ts';
import { fsyncPath } from '../../base/fsync.ts';
import { removeWithRetry } from '../../base/held-files.ts';

const REFERENCE_FILE = 'folder-image.json';

const FileName = z.string().regex(/^[\da-f-]+\.(tree|pack)$/);

const ImageReference = z.object({
  format: z.literal(1),
  tree: FileName,
  packs: z.array(
    z.object({
      /** The real folder's path. */
      root: z.string(),
      /** Null once the folder has been removed from the task, whose machine may then read none of it. */
      name: FileName.nullable(),
      /** The pack's revision that the machine's disk has caught up with. */
      revision: z.int().nullable(),
      /** The pack's length when the machine last had it. */
      blocks: z.int(),
    }),
  ),
  /** The machine's disk has been laid over the image, and makes no sense over another. */
  isInUse: z.boolean(),
});
/** Says which folder image a machine has. It lies in the machine's directory, and goes wherever the disk goes. */
export type ImageReference = z.infer<typeof ImageReference>;

/** Returns null if the machine has no folder image. Throws if that cannot be told. */
export function readReference(directory: string): ImageReference | null {
  try {
    return ImageReference.parse(JSON.parse(readFileSync(join(directory, REFERENCE_FILE), 'utf8')));
  } catch (error) {
    if (isAbsent(error)) return null;
    throw error;
  }
}

export function writeReference(directory: string, reference: ImageReference): void {
  replaceFileSync(join(directory, REFERENCE_FILE), JSON.stringify(reference), { mode: 0o600, flush: true });
  fsyncPath(directory);
}

export function copyReference(from: string, to: string): void {
  const reference = readReference(from);
  if (reference) writeReference(to, reference);
}

export function deleteReference(directory: string): Promise<void> {
  return removeWithRetry(join(directory, REFERENCE_FILE), { force: true });
}
