import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, open, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { chunksOf } from '../chunks.ts';
import { NEVER, unlessAborted } from '../deadline.ts';
import { spaceTaken } from '../space.ts';
import { GUEST_ARCH } from './arch.ts';
import { buildImage } from './build.ts';
import type { BootBuilder } from './builder/builder.ts';
import { FILES } from './recipe.ts';

export interface Image {
  digest: string;
  kernel: string;
  initrd: string;
  root: string;
  /** The addresses that its package managers fetch from. */
  sources: string[];
}

const DIGEST = /^[0-9a-f]{32}$/;
const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;

async function digestOf(directory: string, names: readonly string[], salt = ''): Promise<string> {
  const hash = createHash('sha256').update(salt);
  for (const name of names) {
    const path = join(directory, name);
    hash.update(`${name}\0${(await stat(path)).size}\0`);
    await using file = await open(path);
    for await (const chunk of chunksOf(file)) hash.update(chunk);
  }
  return hash.digest('hex').slice(0, 32);
}

/** The cache of guest images: `images/<digest>/`, and `recipes/<hash of the recipe>`, which holds a digest. */
export class Images {
  readonly #recipe: string;
  readonly #cache: string;
  /** The files' inodes and change times when each image was last hashed. */
  readonly #verified = new Map<string, string>();
  readonly #watchers = new Set<(step: string) => void>();
  readonly #bootBuilder: BootBuilder | undefined;
  #building: { image: Promise<Image>; cancel: AbortController } | null = null;

  /** Without `bootBuilder`, an image can be built only by this computer itself. */
  constructor(recipe: string, cache: string, bootBuilder?: BootBuilder) {
    this.#bootBuilder = bootBuilder;
    this.#recipe = recipe;
    this.#cache = cache;
  }

  /** The image of that digest, if it is there and every byte is right. */
  async find(digest: string): Promise<Image | null> {
    if (!DIGEST.test(digest)) return null;
    const directory = join(this.#cache, 'images', digest);
    try {
      const stats = await Promise.all(FILES.map((name) => stat(join(directory, name), { bigint: true })));
      const stamp = stats.map((file) => `${file.ino}:${file.ctimeNs}`).join();
      if (this.#verified.get(digest) !== stamp && (await digestOf(directory, FILES)) !== digest) return null;
      this.#verified.set(digest, stamp);
    } catch {
      return null;
    }
    const [kernel = '', initrd = '', root = '', sources = ''] = FILES.map((name) => join(directory, name));
    return { digest, kernel, initrd, root, sources: (await readFile(sources, 'utf8')).split('\n').filter(Boolean) };
  }

  /** The image of today's recipe, if it has been built. */
  async current(): Promise<Image | 'missing' | 'damaged'> {
    const digest = await readFile(await this.#pointer(), 'utf8').catch(() => null);
    return digest === null ? 'missing' : ((await this.find(digest)) ?? 'damaged');
  }

  /** Callers share one build. It is cancelled, and cleared away, when the last of them has aborted. */
  async ensure(onProgress: (step: string) => void, signal: AbortSignal = NEVER): Promise<Image> {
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

  /** The bytes of all images, and of those that are neither today's nor `used`. With `prune`, those go first. */
  async use(used: readonly string[], prune: boolean): Promise<{ images: number; oldImages: number }> {
    const folder = join(this.#cache, 'images');
    const digests = (await readdir(folder).catch(() => [])).filter((name) => DIGEST.test(name));
    const kept = [...used, await readFile(await this.#pointer(), 'utf8').catch(() => '')];
    const totals = { images: 0, oldImages: 0 };
    for (const digest of digests) {
      const old = !kept.includes(digest) && !this.#building;
      if (old && prune) await rm(join(folder, digest), { recursive: true, force: true });
      const bytes = await spaceTaken(join(folder, digest));
      totals.images += bytes;
      totals.oldImages += old ? bytes : 0;
    }
    return totals;
  }

  async #pointer(): Promise<string> {
    const hash = await digestOf(this.#recipe, (await readdir(this.#recipe)).sort(), GUEST_ARCH);
    return join(this.#cache, 'recipes', hash);
  }

  /** Builds beside the final place and renames, so that a build that is cut off leaves nothing that could boot. */
  async #build(signal: AbortSignal): Promise<Image> {
    const images = join(this.#cache, 'images');
    await mkdir(images, { recursive: true });
    await mkdir(join(this.#cache, 'recipes'), { recursive: true });
    for (const name of await readdir(images)) {
      const path = join(images, name);
      if (name.startsWith('building-') && Date.now() - (await stat(path)).mtimeMs > ABANDONED_AFTER_MS) {
        await rm(path, { recursive: true, force: true });
      }
    }
    const pointer = await this.#pointer();
    const directory = await mkdtemp(join(images, 'building-'));
    try {
      const onProgress = (step: string): void => {
        for (const watcher of this.#watchers) watcher(step);
      };
      await buildImage({ recipe: this.#recipe, directory, signal, onProgress }, this.#bootBuilder);
      const digest = await digestOf(directory, FILES);
      const previous = await readFile(pointer, 'utf8').catch(() => '');
      if (DIGEST.test(previous) && !(await this.find(previous))) {
        await rm(join(images, previous), { recursive: true, force: true });
      }
      if (!(await this.find(digest))) await rename(directory, join(images, digest));
      await writeFile(`${pointer}.${process.pid}`, digest);
      await rename(`${pointer}.${process.pid}`, pointer);
      const image = await this.find(digest);
      if (!image) throw new Error('The new image changed while it was stored.');
      return image;
    } finally {
      await rm(directory, { recursive: true, force: true });
    }
  }
}
