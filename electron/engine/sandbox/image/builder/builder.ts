import { createWriteStream } from 'node:fs';
import { copyFile, cp, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Failure, getErrorMessage } from '../../../../protocol/failure.ts';
import { whileAbortable } from '../../../base/abort.ts';
import type { MachineBoot } from '../../sandbox.ts';
import { GUEST_SCRIPTS, PROXY_PORT, type Sandbox } from '../../sandbox.ts';
import { GUEST_ARCH } from '../arch.ts';
import type { Mirror } from '../mirror.ts';
import type { Image } from '../recipe.ts';
import { type BuildOptions, BZIMAGE_FILE, buildFailure, IMAGE_FILES, reportBuildProgress } from '../recipe.ts';
import { DebianArchive } from './archive.ts';
import { assembleBuilder } from './assemble.ts';
import { HttpClient } from './http-client.ts';
import { createRelay } from './relay.ts';

/** The builder uses these scripts of vm-images/guest too. */
const SHARED_SCRIPTS = ['clock', 'sshd_config', 'vsock.py'];
const OUTPUT_FOLDER = '/scratch/image';
const BOOT_DEADLINE_MS = 15 * 60 * 1000;

/** The builder is laid out like a task's machine, so each hypervisor boots it with its usual code. */
export interface BuilderMachine extends MachineBoot {
  image: Image;
}

export type BootBuilder = (machine: BuilderMachine) => Promise<Sandbox>;

async function gatherScripts(recipe: string, scripts: string): Promise<void> {
  await cp(join(recipe, '../builder/guest'), scripts, { recursive: true });
  await cp(recipe, join(scripts, 'recipe'), { recursive: true });
  for (const name of SHARED_SCRIPTS) await copyFile(join(recipe, '../guest', name), join(scripts, name));
}

async function runRecipe(builder: Sandbox, { directory, onProgress }: BuildOptions, mirror: Mirror): Promise<void> {
  const recipe = await builder.spawn(
    ['bash', `${GUEST_SCRIPTS}/recipe/build.sh`, GUEST_ARCH, ...mirror.sources],
    OUTPUT_FOLDER,
  );
  recipe.stdin.end();
  const readLastLines = reportBuildProgress([recipe.stdout, recipe.stderr], onProgress);
  const status = await recipe.exit.catch(() => null);
  if (status === null) throw new Error(`${readLastLines()}\nThe builder VM stopped unexpectedly.`);
  if (status !== 0) throw new Error(readLastLines());

  onProgress('Copying the image out of the builder');
  for (const name of GUEST_ARCH === 'amd64' ? [...IMAGE_FILES, BZIMAGE_FILE] : IMAGE_FILES) {
    const { stdout, stderr, exit } = await builder.spawn(['cat', name], OUTPUT_FOLDER);
    stderr.resume();
    const [copied] = await Promise.all([exit, pipeline(stdout, createWriteStream(join(directory, name)))]);
    if (copied !== 0) throw new Error(`The recipe left no ${name}.`);
  }
}

/** Runs the recipe in a VM that is assembled from Debian's packages. The host needs neither Linux nor root. */
export async function buildInVm(build: BuildOptions, mirror: Mirror, boot: BootBuilder): Promise<void> {
  const { recipe, signal, onProgress } = build;
  if (!/^https?:/.test(mirror.main))
    throw new Failure('usage', 'The builder VM needs an http or https mirror. Name one in GUESTHOUSE_DEBIAN_MIRROR.');
  const workFolder = join(build.directory, 'builder');
  const directory = join(workFolder, 'machine');
  const scripts = join(directory, 'scripts');
  let lastDownloadError = '';
  const onError = (text: string): void => {
    lastDownloadError = `\nThe last download that failed was ${text}`;
  };
  try {
    using client = new HttpClient(signal);
    await mkdir(directory, { recursive: true });
    const files = await assembleBuilder(
      new DebianArchive(client, mirror.main),
      join(recipe, '../builder'),
      directory,
      build,
    );
    await gatherScripts(recipe, scripts);

    onProgress('Starting the builder');
    const proxy = `http://127.0.0.1:${PROXY_PORT}`;
    const { PIP_INDEX_URL } = process.env;
    const network = {
      variables: { http_proxy: proxy, https_proxy: proxy, ...(PIP_INDEX_URL && { PIP_INDEX_URL }) },
      authorities: client.authorities.join('\n'),
    };
    const image = { ...files, digest: 'builder', sources: [] };
    const builder = await boot({ image, scripts, network, directory, deadlineMs: BOOT_DEADLINE_MS, signal });
    try {
      // The hypervisor holds these files open, so deleting them now frees them however it ends. Windows forbids this.
      if (process.platform !== 'win32') await rm(directory, { recursive: true });
      await builder.listen(PROXY_PORT, createRelay({ client, directory: workFolder, signal, onError }));
      await whileAbortable(signal, () => void builder.kill(), runRecipe(builder, build, mirror));
    } finally {
      await builder.kill();
    }
  } catch (error) {
    signal.throwIfAborted();
    throw error instanceof Failure && error.code !== 'sandbox_lost'
      ? error
      : buildFailure(getErrorMessage(error) + lastDownloadError);
  } finally {
    await rm(workFolder, { recursive: true, force: true, maxRetries: 5 });
  }
}
