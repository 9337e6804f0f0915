import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline, type Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import { Failure } from '../../../protocol/failure.ts';
import { getOrCreate } from '../../base/collections.ts';
import { succeeds } from '../../base/errors.ts';
import { readTextOr, replaceFileSync } from '../../base/files.ts';
import { parseJson } from '../../base/json.ts';
import { ContainerImage } from '../../store/tables/container-settings.ts';
import { GUEST_ARCH } from '../image/arch.ts';
import type { ImageStore } from '../image/images.ts';
import { VM_LAYOUT } from '../layout.ts';
import type { OnStep } from '../sandbox.ts';
import type { ContainerMachine } from './machines.ts';
import { toDigest } from './names.ts';
import { createRootArchive } from './root-archive.ts';
import type { Runtime } from './runtime.ts';

const RECIPE_PATH = '/opt/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin';

/** The tag only keeps the image from being pruned as unused. It is run by its digest. */
function getTag(source: string): string {
  return `localhost/guesthouse:${source}`;
}

async function listDigests(runtime: Runtime): Promise<string[]> {
  return (await runtime.list(['images', '--all', '--quiet', '--no-trunc'])).map(toDigest);
}

/** Returns false if the machine lacks the image, and throws if the machine cannot say. */
export async function hasImage(runtime: Runtime, digest: string): Promise<boolean> {
  return (await listDigests(runtime)).includes(digest);
}

function getMachineKey({ target }: Runtime): string {
  return `${target.runtime} ${target.address}`;
}

/** Returns why the image of the recipe cannot run on this machine, or null if it can. */
export function findArchMismatch({ arch, runtime }: ContainerMachine): string | null {
  if (arch === GUEST_ARCH) return null;
  return (
    `${runtime.label} runs on ${arch}, and this copy of Guesthouse has its image for ${GUEST_ARCH}. Name an image for ` +
    'the project. To use Guesthouse\'s, run "guesthouse containers prepare" on that machine, and name the digest that it prints.'
  );
}

/**
 * Imports the image of Guesthouse's own recipe into runtimes. It is the VM's image without the kernel, so nothing is
 * pulled from a registry. An image counts as ours only by its digest: each import leaves a file
 * `containers/<the VM image's digest>/<its own digest>` in the cache.
 */
export class RecipeImages {
  readonly #store: ImageStore;
  readonly #folder: string;
  readonly #imports = new Map<string, { image: Promise<ContainerImage>; watchers: Set<OnStep> }>();
  readonly #lastFound = new Map<string, ContainerImage>();

  constructor(store: ImageStore, cache: string) {
    this.#store = store;
    this.#folder = join(cache, 'containers');
  }

  /** Returns the current image, if the machine has it. */
  async find({ runtime }: ContainerMachine): Promise<ContainerImage | null> {
    const source = await this.#store.currentDigest();
    return source === null ? null : this.#findImport(runtime, source);
  }

  /** Like `ensure`, but does not ask a machine that has had the image. The user may have removed it since. */
  async recall(machine: ContainerMachine, onProgress: OnStep): Promise<ContainerImage> {
    return this.#lastFound.get(getMachineKey(machine.runtime)) ?? this.ensure(machine, onProgress);
  }

  /** Returns the current image once the machine has it. Callers share one import, which goes on if they leave. */
  async ensure(machine: ContainerMachine, onProgress: OnStep): Promise<ContainerImage> {
    const key = getMachineKey(machine.runtime);
    const shared = getOrCreate(this.#imports, key, () => {
      const watchers = new Set<OnStep>();
      const report = (step: string): void => {
        for (const watcher of watchers) watcher(step);
      };
      const image = this.find(machine).then((found) => found ?? this.#import(machine, report));
      return { watchers, image: image.finally(() => this.#imports.delete(key)) };
    });
    shared.watchers.add(onProgress);
    const image = await shared.image;
    this.#lastFound.set(key, image);
    return image;
  }

  /** Removes what was imported from earlier recipes. The runtime refuses to remove an image that a container has. */
  async removeOld(runtime: Runtime, used: ReadonlySet<string>): Promise<void> {
    const current = await this.#store.currentDigest();
    for (const source of current === null ? [] : await readdir(this.#folder).catch(() => [])) {
      const image = source !== current && (await this.#findImport(runtime, source));
      if (image && !used.has(image.digest)) await succeeds(runtime.run(['rmi', image.digest], { deadlineMs: null }));
    }
  }

  async #findImport(runtime: Runtime, source: string): Promise<ContainerImage | null> {
    const imported = await readdir(join(this.#folder, source)).catch((): string[] => []);
    const present = imported.length > 0 ? await listDigests(runtime) : [];
    const name = imported.find((each) => present.includes(toDigest(each)));
    return name ? parseJson(await readTextOr(join(this.#folder, source, name), ''), ContainerImage) : null;
  }

  async #import(machine: ContainerMachine, onProgress: OnStep): Promise<ContainerImage> {
    const { runtime } = machine;
    const mismatch = findArchMismatch(machine);
    if (mismatch) throw new Failure('container_unavailable', mismatch);
    const { digest: source, root, sources } = await this.#store.ensure(onProgress);
    onProgress(`Putting the sandbox image into ${runtime.label}, which takes a minute or more the first time`);
    const archive = createRootArchive(root);
    // Only a network makes compressing worth its time.
    const input: Readable = runtime.target.isNamed ? pipeline(archive, createGzip({ level: 1 }), () => {}) : archive;
    const args = ['import', '--change', `ENV PATH=${RECIPE_PATH}`, '-', getTag(source)];
    const output = await runtime.run(args, { input, deadlineMs: null });
    const image = ContainerImage.parse({
      ...{ digest: toDigest(output.split('\n').at(-1) ?? ''), name: null, sources, limits: [] },
      ...{ programs: VM_LAYOUT.programs, variables: { PATH: RECIPE_PATH } },
    });
    await mkdir(join(this.#folder, source), { recursive: true });
    replaceFileSync(join(this.#folder, source, image.digest.replace('sha256:', '')), JSON.stringify(image));
    return image;
  }
}
