import {
  appendFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { VmBackend } from '../vm/backend.ts';
import { ImageStore } from './images.ts';
import { ImageKeeper } from './keeper.ts';

// Asking apt for the host's mirror takes a second for each build.
vi.stubEnv('GUESTHOUSE_DEBIAN_MIRROR', 'http://unused.invalid');

const OTHER_FILE_SYSTEM = '/dev/shm';
const MB = 1024 ** 2;

function temporaryIn(parent) {
  const folder = mkdtempSync(join(parent, 'guesthouse-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Creates a data folder, and a recipe whose image takes `megabytes`. */
function setUp(cacheParent = tmpdir(), megabytes = 1) {
  const base = temporaryIn(tmpdir());
  const [cache, kept, recipe] = [join(temporaryIn(cacheParent), 'cache'), join(base, 'images'), join(base, 'recipe')];
  mkdirSync(recipe);
  const script = `for name in kernel initrd sources; do echo $RANDOM$$ >$name; done; head -c ${megabytes}M /dev/zero >root.squashfs\n`;
  const images = new ImageStore(recipe, cache, undefined, new ImageKeeper(kept));
  const backend = new VmBackend({ sources: base, cache, keptImages: kept, bootSeconds: 0, accelerator: () => 'tcg' });
  /** Builds the image of a new recipe, and returns it with the directory of a machine that uses it. */
  async function grow() {
    appendFileSync(join(recipe, 'build.sh'), script);
    const image = await images.ensure(() => {});
    const directory = mkdtempSync(join(base, 'task-'));
    writeFileSync(join(directory, 'image'), image.digest);
    return { ...image, directory, keptRoot: join(kept, image.digest, 'root.squashfs') };
  }
  const forget = ({ directory }) => rmSync(directory, { recursive: true });
  const warnings = async () => (await backend.diagnose(false)).checks.filter(({ name }) => name === 'kept-image');
  return { base, cache, kept, images, backend, grow, forget, warnings };
}

test('the images of existing machines outlast the cache, and neither they nor new machines need a build', async () => {
  const { base, cache, kept, images, backend, grow, forget } = setUp();
  const [old, unused, current] = [await grow(), await grow(), await grow()];
  forget(unused);
  writeFileSync(join(base, 'image'), '../recipe');
  await backend.keepImages([base, join(base, 'never started')]);
  expect(readdirSync(kept).sort()).toEqual([old.digest, current.digest].sort());
  expect(statSync(old.keptRoot).ino).toBe(statSync(old.root).ino);
  rmSync(cache, { recursive: true });
  expect((await images.find(old.digest)).root).toBe(old.keptRoot);
  expect((await images.ensure(expect.fail)).root).toBe(current.keptRoot);
});

test('an image from before the bzImage still verifies and is kept, and a later one is whole only with that file', async () => {
  const { base, cache, kept, images, backend, grow } = setUp();
  // The digest is a constant, because machines have stored what earlier versions computed for these four files.
  const older = '60f9d062879436a1b6e49bd560857577';
  mkdirSync(join(cache, 'images', older), { recursive: true });
  for (const name of ['kernel', 'initrd', 'root.squashfs', 'sources'])
    writeFileSync(join(cache, 'images', older, name), name);
  writeFileSync(join(base, 'image'), older);
  writeFileSync(join(base, 'recipe/build.sh'), 'echo packed >bzImage\n');
  const { digest } = await grow();
  await backend.keepImages([base]);
  rmSync(cache, { recursive: true });
  expect(await images.find(older)).toMatchObject({ kernel: join(kept, older, 'kernel'), bzImage: undefined });
  const { bzImage } = await images.find(digest);
  expect(readFileSync(bzImage, 'utf8')).toBe('packed\n');

  writeFileSync(bzImage, 'tampered\n');
  expect(await images.find(digest)).toBeNull();
  renameSync(bzImage, join(kept, older, 'bzImage'));
  expect([await images.find(digest), await images.find(older)]).toEqual([null, null]);
});

test('a kept image counts once, and is pruned only when no machine uses it', async () => {
  const { kept, images, backend, grow, forget } = setUp();
  const [used, unused, current] = [await grow(), await grow(), await grow()];
  await backend.keepImages([used, unused, current].map(({ directory }) => directory));
  forget(unused);
  forget(current);
  const megabytes = async (prune) =>
    Object.values(await backend.measureImages([used.directory], prune)).map((bytes) => Math.round(bytes / MB));
  expect([await megabytes(false), await megabytes(true)]).toEqual([
    [3, 1],
    [2, 0],
  ]);
  expect([readdirSync(kept).sort(), await images.find(unused.digest)]).toEqual([
    [used.digest, current.digest].sort(),
    null,
  ]);
});

test('a machine that the engine does not know keeps its image, wherever it lies in the data folder', async () => {
  const { base, kept, backend, grow } = setUp();
  const [unknown, setAside, linked, current] = [await grow(), await grow(), await grow(), await grow()];
  mkdirSync(join(base, 'old', 'tasks'), { recursive: true });
  renameSync(setAside.directory, join(base, 'old', 'tasks', 'one'));
  const elsewhere = temporaryIn(tmpdir());
  renameSync(linked.directory, join(elsewhere, 'two'));
  symlinkSync(elsewhere, join(base, 'tasks'), 'junction');
  await backend.keepImages([base]);
  expect(await backend.measureImages([], true)).toMatchObject({ oldImages: 0 });
  expect(readdirSync(kept).sort()).toEqual([unknown, setAside, linked, current].map(({ digest }) => digest).sort());
});

test.skipIf(process.platform === 'win32')('no image is pruned while a machine cannot be read', async () => {
  const { backend, grow, forget } = setUp();
  const [old] = [await grow(), await grow()];
  // A link to itself is unreadable even for root.
  rmSync(join(old.directory, 'image'));
  symlinkSync('image', join(old.directory, 'image'));
  await backend.measureImages([], true);
  expect(existsSync(old.root)).toBe(true);
  forget(old);
  await backend.measureImages([], true);
  expect(existsSync(old.root)).toBe(false);
});

test.runIf(process.platform === 'linux')(
  'an image is not hashed again for a new link, but is after a write',
  async () => {
    const { cache, images, backend, grow } = setUp(tmpdir(), 20);
    const { digest, directory, keptRoot } = await grow();
    const bytesRead = () => Number(/rchar: (\d+)/.exec(readFileSync('/proc/self/io', 'utf8'))[1]);
    const before = bytesRead();
    await backend.keepImages([directory]);
    await images.verifyKept(await images.find(digest));
    rmSync(cache, { recursive: true });
    expect((await images.find(digest)).root).toBe(keptRoot);
    expect(bytesRead() - before).toBeLessThan(10 * MB);
    writeFileSync(keptRoot, 'x', { flag: 'r+' });
    expect(await images.find(digest)).toBeNull();
  },
);

test.runIf(existsSync(OTHER_FILE_SYSTEM))(
  'a cache on another file system is copied, and a bad copy replaced',
  async () => {
    const { cache, kept, images, backend, grow, warnings } = setUp(OTHER_FILE_SYSTEM);
    const image = await grow();
    mkdirSync(join(kept, 'keeping.part'), { recursive: true });
    writeFileSync(join(kept, 'keeping.part', 'kernel'), 'left by a killed engine');
    await backend.keepImages([image.directory]);
    expect([readdirSync(kept), await warnings()]).toEqual([[image.digest], []]);
    expect(statSync(image.keptRoot).dev).not.toBe(statSync(image.root).dev);
    writeFileSync(image.keptRoot, 'x', { flag: 'r+' });
    await images.verifyKept(image);
    rmSync(cache, { recursive: true });
    expect((await images.find(image.digest)).root).toBe(image.keptRoot);
  },
);

test.runIf(existsSync(OTHER_FILE_SYSTEM))(
  'doctor warns of a copy that would fill the disk, until there is room',
  async () => {
    const { base, kept, backend, grow, warnings } = setUp(OTHER_FILE_SYSTEM);
    const { root, digest, directory } = await grow();
    // Doctor hashes only the current image, which is now a different one.
    await grow();
    const { bavail, bsize } = statfsSync(base);
    truncateSync(root, bavail * bsize - 100 * MB);
    await backend.keepImages([directory]);
    expect(await warnings()).toMatchObject([
      { warning: true, detail: expect.stringMatching(/less than 1 GB free\. Free \d+ MB.*installed programs/) },
    ]);
    expect(readdirSync(kept)).toEqual([]);
    truncateSync(root, MB);
    expect([await warnings(), readdirSync(kept)]).toEqual([[], [digest]]);
  },
);
