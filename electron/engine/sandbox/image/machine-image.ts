import { copyFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessAborted } from '../../base/abort.ts';
import { readTextOr } from '../../base/files.ts';
import type { Sandbox, StartOptions } from '../sandbox.ts';
import type { ImageStore } from './images.ts';
import type { Image } from './recipe.ts';
import { IMAGE_REFERENCE_FILE } from './references.ts';

// A machine stays on the image that it was created with. A file in its directory holds that image's digest.

function readImageDigest(directory: string): Promise<string | null> {
  return readTextOr(join(directory, IMAGE_REFERENCE_FILE), null);
}

export async function copyImageReference(from: string, to: string): Promise<void> {
  if (await readImageDigest(from)) await copyFile(join(from, IMAGE_REFERENCE_FILE), join(to, IMAGE_REFERENCE_FILE));
}

/** Starts a machine on its own image, or on the current image if the machine is new or its image is gone. */
export async function startOnImage(
  images: ImageStore,
  { directory, signal, onProgress, onNotice }: StartOptions,
  start: (image: Image) => Promise<Sandbox>,
): Promise<Sandbox> {
  const previous = await readImageDigest(directory);
  const ownImage = previous === null ? null : await images.find(previous);
  const image = ownImage ?? (await unlessAborted(images.ensure(onProgress), signal));

  onProgress('Starting the sandbox');
  // The start waits for neither `keep` nor `verifyKept`. The latter may hash a whole image, so it runs after the boot.
  void images.keep(image.digest);
  const sandbox = await start(image);
  void images.verifyKept(image);
  if (ownImage) return sandbox;
  await writeFile(join(directory, IMAGE_REFERENCE_FILE), image.digest).catch(async (error: unknown) => {
    await sandbox.kill();
    throw error;
  });
  if (previous !== null) {
    onNotice(
      'The image of this sandbox was missing or damaged, so installed programs are gone. The copies of your folders are kept.',
    );
  }
  return sandbox;
}
