import { appendFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { sourcesFrom } from './build.ts';
import { Images } from './images.ts';

/** A cache, and a recipe that makes a few small files. */
function setUp() {
  const base = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(base, { recursive: true }));
  const recipe = join(base, 'recipe');
  mkdirSync(recipe);
  const script = join(recipe, 'build.sh');
  writeFileSync(
    script,
    'echo "STEP Working"; for name in kernel initrd root.squashfs sources; do echo $RANDOM$$ > $name; done\n',
  );
  const steps = [];
  const images = new Images(recipe, join(base, 'cache'));
  return { base, script, steps, images, ensure: () => images.ensure((step) => steps.push(step)) };
}

test('an image is built once for each recipe, and the old one stays for the tasks that use it', async () => {
  const { script, steps, images, ensure } = setUp();
  const first = await ensure();
  expect(await ensure()).toEqual(first);
  expect(steps).toEqual(['Building the sandbox image: Working']);
  appendFileSync(script, '# changed\n');
  expect((await ensure()).digest).not.toBe(first.digest);
  expect(await images.find(first.digest)).toEqual(first);
});

test('an image with one wrong byte is never used, and is built again', async () => {
  const { steps, images, ensure } = setUp();
  const { root, digest } = await ensure();
  const bytes = readFileSync(root);
  rmSync(root);
  writeFileSync(root, Buffer.concat([Buffer.from('x'), bytes.subarray(1)]));
  expect([await images.find(digest), await images.current()]).toEqual([null, 'damaged']);
  expect((await ensure()).digest).not.toBe(digest);
  expect(steps.at(-1)).toContain('damaged');
});

test('a build that breaks off leaves nothing, and its last words are told', async () => {
  const { base, script, images, ensure } = setUp();
  appendFileSync(script, 'echo "E: no space" >&2; exit 1\n');
  await expect(ensure()).rejects.toMatchObject({
    code: 'image_unavailable',
    message: expect.stringContaining('E: no space'),
  });
  expect([await images.current(), readdirSync(join(base, 'cache/images'))]).toEqual(['missing', []]);
});

test("the mirror is the setting, else the host's Debian source, else mmdebstrap's own", () => {
  const debian =
    'Other|http://other.example/\nDebian-Security|http://s.example/security/\nDebian|http://m.example/debian/\n';
  expect(sourcesFrom(debian, undefined)).toEqual([
    'deb http://m.example/debian trixie main',
    'deb http://s.example/security trixie-security main',
  ]);
  expect(sourcesFrom(debian, 'http://own.example/debian/')).toEqual([
    'deb http://own.example/debian trixie main',
    'deb http://own.example/debian-security trixie-security main',
  ]);
  expect(sourcesFrom('Ubuntu|http://u.example/ubuntu/\n', undefined)).toEqual([]);
});

test("pruning deletes only the images that are neither today's nor in use", async () => {
  const { script, images, ensure } = setUp();
  const digests = [];
  for (const _version of ['unused', 'used', 'current']) {
    appendFileSync(script, '# changed\n');
    digests.push((await ensure()).digest);
  }
  const there = async () => (await Promise.all(digests.map((digest) => images.find(digest)))).map(Boolean);
  const before = await images.use([digests[1]], false);
  expect([before.oldImages > 0, await there()]).toEqual([true, [true, true, true]]);
  expect(await images.use([digests[1]], true)).toEqual({ images: before.images - before.oldImages, oldImages: 0 });
  expect(await there()).toEqual([false, true, true]);
});
