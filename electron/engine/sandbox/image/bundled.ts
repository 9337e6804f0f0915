import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import type { BootBuilder } from './builder/builder.ts';
import { ImageStore } from './images.ts';
import type { ImageKeeper } from './keeper.ts';
import type { Image } from './recipe.ts';

/**
 * The image store of a packaged app, whose `vm-images` folder is laid out as a read-only cache. The bundled image is
 * used in place. An upgrade removes it, and existing tasks then run on the copy that ImageKeeper made.
 */
class BundledImageStore extends ImageStore {
  readonly #bundled: ImageStore;
  readonly #sources: string;

  constructor(sources: string, cache: string, keeper?: ImageKeeper) {
    super(join(sources, 'recipe'), cache, undefined, keeper);
    this.#bundled = new ImageStore(join(sources, 'recipe'), sources);
    this.#sources = sources;
  }

  override currentDigest(): Promise<string | null> {
    return this.#bundled.currentDigest();
  }

  override async current(): Promise<Image | 'damaged'> {
    // The files are gone when an upgrade has replaced the app under a running engine.
    const digest = await this.currentDigest().catch(() => null);
    return (digest && (await this.findIn([join(this.#sources, 'images', digest)], digest))) || 'damaged';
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
    return image;
  }

  protected override listLocations(digest: string): string[] {
    return [join(this.#sources, 'images', digest), ...super.listLocations(digest)];
  }
}

/** Whether this `vm-images` folder belongs to a packaged app, which never builds an image. */
export function hasBundledImage(sources: string): boolean {
  return existsSync(join(sources, 'recipes'));
}

export function createImageStore(
  sources: string,
  cache: string,
  bootBuilder?: BootBuilder,
  keeper?: ImageKeeper,
): ImageStore {
  if (hasBundledImage(sources)) return new BundledImageStore(sources, cache, keeper);
  return new ImageStore(join(sources, 'recipe'), cache, bootBuilder, keeper);
}
