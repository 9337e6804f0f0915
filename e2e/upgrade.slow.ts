import { readFileSync, renameSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { computeDigest } from '../electron/engine/sandbox/image/digest.ts';
import { ImageStore } from '../electron/engine/sandbox/image/images.ts';
import { VmBackend } from '../electron/engine/sandbox/vm/backend.ts';
import { startSandbox } from './support/sandbox.ts';
import { createWorld, ROOT } from './support/world.ts';

const OLDER_FILES = ['kernel', 'initrd', 'root.squashfs', 'sources'];

test('a machine whose image has no bzImage stays on that image, and keeps what it installed', async () => {
  const world = createWorld();
  onTestFinished(() => world.dispose());
  const [sources, cache] = [join(ROOT, 'vm-images'), world.folder('cache')];
  const current = await new ImageStore(join(sources, 'recipe'), getCacheFolder()).current();
  const older = world.folder('cache/images/older');
  for (const name of OLDER_FILES) symlinkSync(join(dirname(current.root), name), join(older, name));
  const digest = await computeDigest(older, OLDER_FILES);
  renameSync(older, join(cache, 'images', digest));

  const directory = world.folder('machine', { image: digest });
  const backend = new VmBackend({ sources, cache, bootSeconds: 600 }, () => ['qemu']);
  const first = await startSandbox(backend, directory);
  await first.sh('echo installed | sudo tee /usr/local/kept');
  await first.sandbox.shutDown();
  const second = await startSandbox(backend, directory);
  expect(await second.sh('cat /usr/local/kept /run/guesthouse/image')).toBe(`installed\n${digest}`);
  expect(readFileSync(join(directory, 'image'), 'utf8')).toBe(digest);
});
