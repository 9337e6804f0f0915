import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createImageStore } from './bundled.ts';
import { ImageStore } from './images.ts';
import { ImageKeeper } from './keeper.ts';

const quiet = () => {};

// A fake apt-get spares each build from asking the real one, which is slow.
beforeAll(() => {
  const bin = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  writeFileSync(join(bin, 'apt-get'), '#!/bin/sh\n', { mode: 0o755 });
  vi.stubEnv('PATH', `${bin}:${process.env.PATH}`);
  return () => rmSync(bin, { recursive: true });
});
afterAll(() => void vi.unstubAllEnvs());

function setUp() {
  const base = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(base, { recursive: true }));
  const [app, cache] = [join(base, 'app'), join(base, 'cache')];
  /** Puts a new version of the app in place of the old, with an image of a few small files. */
  async function install() {
    rmSync(app, { recursive: true, force: true });
    mkdirSync(join(app, 'recipe'), { recursive: true });
    writeFileSync(
      join(app, 'recipe', 'build.sh'),
      'for name in kernel initrd root.squashfs sources; do echo $RANDOM$$ > $name; done\n',
    );
    return new ImageStore(join(app, 'recipe'), app).ensure(quiet);
  }
  return { base, app, cache, install };
}

test('the image is used where it lies, also after the app has moved', async () => {
  const { base, app, cache, install } = setUp();
  const image = await install();
  expect(await createImageStore(app, cache).ensure(quiet)).toEqual(image);
  const moved = join(base, 'moved');
  renameSync(app, moved);
  expect((await createImageStore(moved, cache).find(image.digest)).root).toBe(image.root.replace(app, moved));
});

test('checking the image writes nothing into the app, whose files may be signed', async () => {
  const { base, app, cache, install } = setUp();
  await install();
  // A copy has other files than those that this process has hashed.
  const copy = join(base, 'copy');
  cpSync(app, copy, { recursive: true, filter: (path) => path !== join(app, 'verified') });
  mkdirSync(cache);
  const before = readdirSync(copy, { recursive: true });
  await createImageStore(copy, cache).ensure(quiet);
  expect([readdirSync(copy, { recursive: true }), readdirSync(cache)]).toEqual([before, ['verified']]);
});

test('a task keeps its image across an upgrade, until no task uses it', async () => {
  const { base, app, cache, install } = setUp();
  const open = () => createImageStore(app, cache, undefined, new ImageKeeper(join(base, 'kept')));
  const old = await install();
  await open().keep(old.digest);
  const next = await install();
  const images = open();
  expect(await images.current()).toEqual(next);
  await images.measure([old.digest], true);
  expect(dirname((await images.find(old.digest)).root)).toBe(join(base, 'kept', old.digest));
  await images.measure([], true);
  expect(await images.find(old.digest)).toBeNull();
  expect([existsSync(next.root), existsSync(cache)]).toEqual([true, false]);
});

test('the image of an earlier app that lies in the cache is found, and outlasts the cache once it is kept', async () => {
  const { base, app, cache, install } = setUp();
  const { digest, root } = await install();
  cpSync(dirname(root), join(cache, 'images', digest), { recursive: true });
  await install();
  const images = createImageStore(app, cache, undefined, new ImageKeeper(join(base, 'kept')));
  expect(dirname((await images.find(digest)).root)).toBe(join(cache, 'images', digest));
  await images.keep(digest);
  rmSync(cache, { recursive: true });
  expect(dirname((await images.find(digest)).root)).toBe(join(base, 'kept', digest));
});

test('a damaged image is neither used, kept nor built anew', async () => {
  const { app, cache, install } = setUp();
  const { root, digest } = await install();
  appendFileSync(root, 'x');
  const images = createImageStore(app, cache);
  await expect(images.ensure(quiet)).rejects.toThrow(/does not match its digest.*Install Guesthouse again/);
  expect([await images.find(digest), existsSync(cache)]).toEqual([null, false]);
});

test('a cache that cannot be written does not stop a task', async () => {
  const { app, cache, install } = setUp();
  const image = await install();
  writeFileSync(cache, '');
  expect(await createImageStore(app, cache).ensure(quiet)).toEqual(image);
});
