import { constants, existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Failure, messageOf } from '../../../protocol/failure.ts';
import type { BootBuilder } from './builder/builder.ts';
import { type Image, Images } from './images.ts';

const ABANDONED_AFTER_MS = 60 * 60 * 1000;

/**
 * The images of a packaged app, whose `vm-images` folder is laid out as a cache that nobody writes to. Its image is used
 * where it lies. An upgrade takes that image away, so the real cache gets a spare for the tasks that grew on it.
 */
class CarriedImages extends Images {
  readonly #carried: Images;
  readonly #spares: string;
  #keeping: Promise<void> | null = null;

  constructor(sources: string, cache: string) {
    super(join(sources, 'recipe'), cache);
    this.#carried = new Images(join(sources, 'recipe'), sources);
    this.#spares = join(cache, 'images');
  }

  override async find(digest: string): Promise<Image | null> {
    return (await this.#carried.find(digest)) ?? super.find(digest);
  }

  override async current(): Promise<Image | 'damaged'> {
    // The files are gone when an upgrade has replaced the app under a running engine.
    const image = await this.#carried.current().catch(() => 'damaged');
    return typeof image === 'string' ? 'damaged' : image;
  }

  override async ensure(): Promise<Image> {
    const image = await this.current();
    if (image === 'damaged') {
      throw new Failure(
        'image_unavailable',
        'The sandbox image that came with Guesthouse does not match its digest, so it was not started. Install ' +
          'Guesthouse again. Your tasks are kept.',
      );
    }
    // Without a spare, a task loses its installed programs at the next upgrade, and is told so. It can still work.
    this.#keeping ??= this.#keep(image)
      .catch((error) => console.error(`No spare of the sandbox image could be kept: ${messageOf(error)}`))
      .finally(() => {
        this.#keeping = null;
      });
    await this.#keeping;
    return image;
  }

  async #keep(image: Image): Promise<void> {
    const spare = join(this.#spares, image.digest);
    if (existsSync(spare)) return;
    await mkdir(this.#spares, { recursive: true });
    for (const name of await readdir(this.#spares)) {
      const path = join(this.#spares, name);
      if (name.startsWith('copying-') && Date.now() - (await stat(path)).mtimeMs > ABANDONED_AFTER_MS)
        await rm(path, { recursive: true, force: true });
    }
    const copy = await mkdtemp(join(this.#spares, 'copying-'));
    try {
      await cp(dirname(image.root), copy, { recursive: true, mode: constants.COPYFILE_FICLONE });
      await rename(copy, spare);
    } finally {
      await rm(copy, { recursive: true, force: true });
    }
  }
}

/** Whether this `vm-images` folder is a package's, so that nothing is ever built from it. */
export function carriesImage(sources: string): boolean {
  return existsSync(join(sources, 'recipes'));
}

export function imagesFor(sources: string, cache: string, bootBuilder?: BootBuilder): Images {
  if (carriesImage(sources)) return new CarriedImages(sources, cache);
  return new Images(join(sources, 'recipe'), cache, bootBuilder);
}
