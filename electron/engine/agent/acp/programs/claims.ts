import { existsSync } from 'node:fs';
import { readdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { readTextOr } from '../../../base/files.ts';
import { sha256 } from '../../../base/hash.ts';
import { removeWithRetry } from '../../../base/held-files.ts';

// Several data folders can share the cache, and none knows another's tasks. So each leaves a claim beside the images
// that it uses: a small file with its own path.

/** A claim that cannot be written costs another download at worst, so that is no failure. */
export async function claimImage(image: string, home: string): Promise<void> {
  await writeFile(`${image}.${sha256(home).slice(0, 16)}.claim`, home).catch(() => {});
}

/** Deletes the claim of this data folder and those of folders that are gone. Returns whether the image is then free. */
export async function releaseImage(image: string, home: string): Promise<boolean> {
  const directory = dirname(image);
  let isFree = true;
  for (const name of await readdir(directory)) {
    if (!name.startsWith(`${basename(image)}.`)) continue;
    const owner = await readTextOr(join(directory, name), '');
    if (owner !== home && existsSync(owner)) isFree = false;
    else await removeWithRetry(join(directory, name), { force: true });
  }
  return isFree;
}
