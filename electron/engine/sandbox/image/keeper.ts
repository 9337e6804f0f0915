import { constants, existsSync } from 'node:fs';
import { chmod, copyFile, link, open, readdir, realpath, stat, statfs, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import type { DoctorCheck } from '../../../protocol/doctor.ts';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { settlesWithin } from '../../base/abort.ts';
import { makePrivateDirectory, readTextOr } from '../../base/files.ts';
import { removeWithRetry, renameWithRetry } from '../../base/held-files.ts';
import { DIGEST_PATTERN } from './digest.ts';
import { IMAGE_FILES, listImageFiles } from './recipe.ts';

/** A copy is made only if it leaves this many bytes free. */
const MIN_FREE_BYTES = 1024 ** 3;
const DOCTOR_WAIT_MS = 5000;
/** An image is assembled under this name, and renamed to its digest once it is complete. */
const STAGING_FOLDER = 'keeping.part';
/** This file, beside a kept image's files, holds the hash of the recipe that built the image. */
const RECIPE_FILE = 'recipe';

export interface KeepRequest {
  digest: string;
  /** The directories that may hold the image, the best first. */
  sources: readonly string[];
  /** The hash of the image's recipe, if it is known. */
  recipe: string | null;
}

function hasImageFiles(directory: string): boolean {
  return IMAGE_FILES.every((name) => existsSync(join(directory, name)));
}

async function copyDurably(from: string, to: string): Promise<void> {
  await copyFile(from, to, constants.COPYFILE_FICLONE);
  // A package's files may be read-only, and Windows flushes only a file that is open for writing.
  await chmod(to, 0o600);
  await using file = await open(to, 'r+');
  await file.sync();
}

async function assertSpaceFor(files: readonly string[], folder: string): Promise<void> {
  const sizes = await Promise.all(files.map(async (file) => (await stat(file)).size));
  const { bavail, bsize } = await statfs(folder);
  const lacking = sizes.reduce((sum, size) => sum + size, MIN_FREE_BYTES) - bavail * bsize;
  if (lacking > 0)
    throw new Error(`a copy would leave less than 1 GB free. Free ${Math.ceil(lacking / 1024 ** 2)} MB on that disk`);
}

/** Fills `to` with hard links to the image's files, and with copies of those that cannot be linked. */
async function linkOrCopy(from: string, to: string): Promise<void> {
  const toCopy = new Map<string, string>();
  for (const name of listImageFiles(from)) {
    const [file, target] = [await realpath(join(from, name)), join(to, name)];
    await link(file, target).catch(() => toCopy.set(target, file));
  }
  if (toCopy.size > 0) await assertSpaceFor([...toCopy.values()], to);
  // All copies start at once, so their files are open even if the cache is deleted meanwhile.
  const copies = [...toCopy].map(([target, file]) => copyDurably(file, target));
  await Promise.allSettled(copies);
  await Promise.all(copies);
}

/**
 * Keeps a copy of each image that a machine uses in the data folder, as `<folder>/<digest>/`. A machine's installed
 * programs are an overlay on its image, so the image has to outlast a deleted cache and an upgrade of the app.
 */
export class ImageKeeper {
  readonly folder: string;
  readonly #queue = pLimit(1);
  /** The images that could not be kept, by their digests. */
  readonly #failed = new Map<string, { wanted: KeepRequest; reason: string }>();

  constructor(folder: string) {
    this.folder = folder;
  }

  /** This never fails: doctor reports what went wrong. It hashes nothing, since an image is checked before each use. */
  keep(wanted: KeepRequest): Promise<void> {
    return this.#keepUnless(wanted, async (place) => hasImageFiles(place));
  }

  /** Like `keep`, but it also replaces a kept image that is damaged. The sources must be known to be intact. */
  verifyAndKeep(wanted: KeepRequest, isIntact: (directory: string) => Promise<boolean>): Promise<void> {
    return this.#keepUnless(wanted, isIntact);
  }

  /** Resolves once every request so far has succeeded or failed. */
  settled(): Promise<void> {
    return this.#queue(() => {});
  }

  /** Returns the digest of a kept image that was built by the recipe with this hash. */
  async findByRecipe(recipe: string): Promise<string | null> {
    for (const name of await readdir(this.folder).catch(() => [])) {
      const noted = await readTextOr(join(this.folder, name, RECIPE_FILE), null);
      if (noted === recipe && DIGEST_PATTERN.test(name)) return name;
    }
    return null;
  }

  /** Retries the failed requests, and returns a warning for each reason why an image is still not kept. */
  async diagnose(): Promise<DoctorCheck[]> {
    for (const { wanted } of this.#failed.values()) void this.keep(wanted);
    const isDone = await settlesWithin(this.settled(), DOCTOR_WAIT_MS);
    const reasons = isDone ? [...this.#failed.values()].map(({ reason }) => reason) : ['it is still being copied'];
    return [...new Set(reasons)].map((reason) => ({
      name: 'kept-image',
      ok: true,
      warning: true,
      detail:
        `An image that tasks need is not yet kept in ${this.folder}: ${reason}. Until it is, deleting the cache or ` +
        'upgrading Guesthouse can cost those tasks their installed programs.',
    }));
  }

  #keepUnless(wanted: KeepRequest, isKept: (target: string) => Promise<boolean>): Promise<void> {
    const { digest, sources, recipe } = wanted;
    const target = join(this.folder, digest);
    return this.#queue(async () => {
      try {
        const source = (await isKept(target)) ? null : sources.find(hasImageFiles);
        if (source) await this.#install(source, target);
        this.#failed.delete(digest);
      } catch (error) {
        this.#failed.set(digest, { wanted, reason: getErrorMessage(error) });
      }
      // Errors are ignored, since this file only spares new tasks a build.
      if (recipe) await writeFile(join(target, RECIPE_FILE), recipe, { flag: 'wx' }).catch(() => {});
    });
  }

  async #install(source: string, target: string): Promise<void> {
    const staging = join(this.folder, STAGING_FOLDER);
    // Only one engine uses a data folder, so an existing staging folder was left by an engine that was killed.
    await removeWithRetry(staging, { recursive: true, force: true });
    await makePrivateDirectory(staging);
    try {
      await linkOrCopy(source, staging);
      await removeWithRetry(target, { recursive: true, force: true });
      await renameWithRetry(staging, target);
    } finally {
      await removeWithRetry(staging, { recursive: true, force: true });
    }
  }
}

/** Without a folder no image is kept. The set-up passes none, since it has no tasks. */
export function createImageKeeper(folder: string | undefined): ImageKeeper | undefined {
  return folder === undefined ? undefined : new ImageKeeper(folder);
}
