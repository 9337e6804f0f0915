import { mkdir, mkdtemp, readdir, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { NEVER_ABORTED, unlessAborted } from '../../base/abort.ts';
import { measureDiskUsage } from '../../base/disk-usage.ts';
import { readTextOr } from '../../base/files.ts';
import { removeWithRetry, renameWithRetry } from '../../base/held-files.ts';
import type { ImageUsage, OnStep } from '../sandbox.ts';
import { GUEST_ARCH } from './arch.ts';
import { buildImage } from './build.ts';
import type { BootBuilder } from './builder/builder.ts';
import { computeDigest, DIGEST_PATTERN, isImageIntact } from './digest.ts';
import type { ImageKeeper, KeepRequest } from './keeper.ts';
import { type Image, listImageFiles } from './recipe.ts';

const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;

/**
 * Finds and builds guest images. The cache has each image in `images/<digest>/`, and a pointer file `recipes/<hash of
 * the recipe>` that holds the digest of what the recipe built. An image that is not in the cache is looked for among
 * those that ImageKeeper has kept in the data folder.
 */
export class ImageStore {
  readonly #recipe: string;
  readonly #cache: string;
  readonly #checkRecords: string;
  readonly #keeper: ImageKeeper | undefined;
  readonly #watchers = new Set<OnStep>();
  readonly #bootBuilder: BootBuilder | undefined;
  #building: { image: Promise<Image>; cancel: AbortController } | null = null;

  /** Without `bootBuilder`, an image can be built only directly on the host. */
  constructor(recipe: string, cache: string, bootBuilder?: BootBuilder, keeper?: ImageKeeper) {
    this.#keeper = keeper;
    this.#bootBuilder = bootBuilder;
    this.#recipe = recipe;
    this.#cache = cache;
    this.#checkRecords = join(cache, 'verified');
  }

  /** Returns the image with this digest, if it exists and its contents match the digest. */
  find(digest: string): Promise<Image | null> {
    const kept = this.#keeper ? [join(this.#keeper.folder, digest)] : [];
    return this.findIn([...this.listLocations(digest), ...kept], digest);
  }

  /** Returns the image of the current recipe, without building it. */
  async current(): Promise<Image | 'missing' | 'damaged'> {
    const digest = await this.currentDigest();
    return digest === null ? 'missing' : ((await this.find(digest)) ?? 'damaged');
  }

  /** Returns the digest of the image that the current recipe built, whether or not its files still exist. */
  async currentDigest(): Promise<string | null> {
    const cached = await readTextOr(await this.#getPointerPath(), null);
    return cached ?? (await this.#keeper?.findByRecipe(await this.#hashRecipe())) ?? null;
  }

  /** Keeps the image in the data folder, if it can be found. That may need a copy, and never fails. */
  async keep(digest: string): Promise<void> {
    if (this.#keeper && DIGEST_PATTERN.test(digest)) await this.#keeper.keep(await this.#buildKeepRequest(digest));
  }

  /** Checks the kept copy of an image that `find` returned, and replaces the copy if it is damaged. It never fails. */
  async verifyKept({ digest, root }: Image): Promise<void> {
    const wanted = { ...(await this.#buildKeepRequest(digest)), sources: [dirname(root)] };
    await this.#keeper?.verifyAndKeep(wanted, (place) => isImageIntact(place, digest, this.#checkRecords));
  }

  /**
   * Returns the current image, and builds it if needed. Callers share one build, which is cancelled and cleaned up when
   * the last of them aborts.
   */
  async ensure(onProgress: OnStep, signal: AbortSignal = NEVER_ABORTED): Promise<Image> {
    const current = await this.current();
    if (typeof current !== 'string') return current;
    if (this.#building?.cancel.signal.aborted) await this.#building.image.catch(() => {});
    const why = current === 'damaged' ? 'Rebuilding the damaged sandbox image' : 'Building the sandbox image';
    const watcher = (step: string): void => onProgress(`${why}: ${step}`);
    this.#watchers.add(watcher);
    if (!this.#building) {
      const cancel = new AbortController();
      const image = this.#build(cancel.signal).finally(() => {
        this.#building = null;
      });
      this.#building = { image, cancel };
    }
    const { image, cancel } = this.#building;
    try {
      return await unlessAborted(image, signal);
    } finally {
      this.#watchers.delete(watcher);
      if (this.#watchers.size === 0) {
        cancel.abort();
        await image.catch(() => {});
      }
    }
  }

  /**
   * Returns the bytes of all images, and of the old ones, which are neither current nor in `used`. With `prune`, the
   * old images are deleted first.
   */
  async measure(used: readonly string[] | 'all', prune: boolean): Promise<ImageUsage> {
    // `built` and `current` differ for a packaged app that shares its cache with a checkout.
    const built = await readTextOr(await this.#getPointerPath(), '');
    const current = await this.currentDigest();
    const isNeeded = (digest: string): boolean => used === 'all' || [...used, built, current].includes(digest);
    const all: string[] = [];
    const old: string[] = [];
    for (const folder of [join(this.#cache, 'images'), ...(this.#keeper ? [this.#keeper.folder] : [])]) {
      for (const digest of (await readdir(folder).catch(() => [])).filter((name) => DIGEST_PATTERN.test(name))) {
        all.push(join(folder, digest));
        if (!isNeeded(digest) && !this.#building) old.push(join(folder, digest));
      }
    }
    if (prune) for (const directory of old) await removeWithRetry(directory, { recursive: true, force: true });
    return { images: await measureDiskUsage(...all), oldImages: await measureDiskUsage(...old) };
  }

  protected async findIn(directories: readonly string[], digest: string): Promise<Image | null> {
    if (!DIGEST_PATTERN.test(digest)) return null;
    for (const directory of directories) {
      if (!(await isImageIntact(directory, digest, this.#checkRecords))) continue;
      const files = listImageFiles(directory).map((name) => join(directory, name));
      const [kernel = '', initrd = '', root = '', list = '', bzImage] = files;
      // The cache may have been deleted while it was hashed.
      const sources = await readTextOr(list, null);
      if (sources !== null)
        return { digest, kernel, bzImage, initrd, root, sources: sources.split('\n').filter(Boolean) };
    }
    return null;
  }

  /** Lists where an image may be outside the data folder, the best place first. */
  protected listLocations(digest: string): string[] {
    return [join(this.#cache, 'images', digest)];
  }

  async #buildKeepRequest(digest: string): Promise<KeepRequest> {
    const isCurrent = (await this.currentDigest().catch(() => null)) === digest;
    const recipe = isCurrent ? await this.#hashRecipe().catch(() => null) : null;
    return { digest, sources: this.listLocations(digest), recipe };
  }

  async #hashRecipe(): Promise<string> {
    return computeDigest(this.#recipe, (await readdir(this.#recipe)).sort(), GUEST_ARCH);
  }

  async #getPointerPath(): Promise<string> {
    return join(this.#cache, 'recipes', await this.#hashRecipe());
  }

  /** Builds in a temporary folder and renames it, so that an interrupted build leaves nothing that could boot. */
  async #build(signal: AbortSignal): Promise<Image> {
    const images = join(this.#cache, 'images');
    await mkdir(images, { recursive: true });
    await mkdir(join(this.#cache, 'recipes'), { recursive: true });
    for (const name of await readdir(images)) {
      const path = join(images, name);
      if (name.startsWith('building-') && Date.now() - (await stat(path)).mtimeMs > ABANDONED_AFTER_MS) {
        await removeWithRetry(path, { recursive: true, force: true });
      }
    }
    const pointer = await this.#getPointerPath();
    const directory = await mkdtemp(join(images, 'building-'));
    try {
      const onProgress = (step: string): void => {
        for (const watcher of this.#watchers) watcher(step);
      };
      await buildImage({ recipe: this.#recipe, directory, signal, onProgress }, this.#bootBuilder);
      const digest = await computeDigest(directory, listImageFiles(directory));
      const previous = await readTextOr(pointer, '');
      if (DIGEST_PATTERN.test(previous) && !(await this.find(previous))) {
        await removeWithRetry(join(images, previous), { recursive: true, force: true });
      }
      if (!(await this.find(digest))) await renameWithRetry(directory, join(images, digest));
      await writeFile(`${pointer}.${process.pid}`, digest);
      await renameWithRetry(`${pointer}.${process.pid}`, pointer);
      const image = await this.find(digest);
      if (!image) throw new Error('The new image changed while it was stored.');
      return image;
    } finally {
      await removeWithRetry(directory, { recursive: true, force: true });
    }
  }
}
