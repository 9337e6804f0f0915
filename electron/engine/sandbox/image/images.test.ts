import { appendFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HOST_ARCH, parseGuestArch } from './arch.ts';
import { ImageStore } from './images.ts';
import { chooseMirror, getSnapshotMirror } from './mirror.ts';

// Asking apt for the host's mirror takes a second for each build.
vi.stubEnv('GUESTHOUSE_DEBIAN_MIRROR', 'http://unused.invalid');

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
  const images = new ImageStore(recipe, join(base, 'cache'));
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

test('a build goes on while anyone waits for it, and is cleared away when the last has gone', async () => {
  const { base, script, images } = setUp();
  // The step is repeated, since a caller hears only those that come after it has joined.
  appendFileSync(script, 'until [ -e ../../../go ]; do echo "STEP $$"; sleep 0.05; done\n');
  const wait = () => {
    const [cancel, running] = [new AbortController(), Promise.withResolvers()];
    const show = (step) => /\d$/.test(step) && running.resolve(Number(/\d+$/.exec(step)[0]));
    return { cancel, pid: running.promise, image: images.ensure(show, cancel.signal) };
  };
  const alone = wait();
  const pid = await alone.pid;
  alone.cancel.abort(new Error('enough'));
  await expect(alone.image).rejects.toThrow('enough');
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  expect(readdirSync(join(base, 'cache/images'))).toEqual([]);

  const [first, second] = [wait(), wait()];
  expect(await first.pid).toBe(await second.pid);
  first.cancel.abort(new Error('enough'));
  await expect(first.image).rejects.toThrow('enough');
  writeFileSync(join(base, 'go'), '');
  expect(await second.image).toEqual(await images.current());
});

test("the mirror is the setting, else the host's Debian source", () => {
  const debian =
    'Other|http://other.example/\nDebian-Security|http://s.example/security/\nDebian|http://m.example/debian/\n';
  expect(chooseMirror(debian, undefined)).toEqual({
    main: 'http://m.example/debian',
    sources: ['deb http://m.example/debian trixie main', 'deb http://s.example/security trixie-security main'],
  });
  const keys = '[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]';
  expect(chooseMirror(debian, 'http://own.example/debian/').sources).toEqual([
    `deb ${keys} http://own.example/debian trixie main`,
    `deb ${keys} http://own.example/debian-security trixie-security main`,
  ]);
  for (const unfit of ['http://me:secret@own.example/debian/', 'mirror+file:/etc/apt/mirrors/debian.list/'])
    expect(chooseMirror(`Debian|${unfit}\n`, undefined)).toBeNull();
  expect(() => chooseMirror(debian, 'http://me:secret@own.example/debian')).toThrow('may not hold a login');
  expect(chooseMirror('Ubuntu|http://u.example/ubuntu/\n', undefined)).toBeNull();
  for (const bad of ['own.example', 'http://own.example/ sid main\ndeb http://other.example'])
    expect(() => chooseMirror(debian, bad)).toThrow('GUESTHOUSE_DEBIAN_MIRROR must be an address');
});

test('a snapshot is of the start of the day, and does not expire in the sandbox', () => {
  const { main, sources } = getSnapshotMirror(new Date('2027-01-02T23:59:00Z'));
  expect(new URL(main).pathname).toBe('/archive/debian/20270102T000000Z');
  expect(sources[1]).toMatch(
    /^deb \[check-valid-until=no] \S+\/debian-security\/20270102T000000Z trixie-security main$/,
  );
});

test("the guest's architecture is the host's, unless a known one is named", () => {
  expect(['', 'amd64', 'arm64'].map(parseGuestArch)).toEqual([HOST_ARCH, 'amd64', 'arm64']);
  expect(() => parseGuestArch('x64')).toThrow('amd64 or arm64');
});

test("pruning deletes only the images that are neither today's nor in use", async () => {
  const { script, images, ensure } = setUp();
  const digests = [];
  for (const _version of ['unused', 'used', 'current']) {
    appendFileSync(script, '# changed\n');
    digests.push((await ensure()).digest);
  }
  const there = async () => (await Promise.all(digests.map((digest) => images.find(digest)))).map(Boolean);
  const before = await images.measure([digests[1]], false);
  expect([before.oldImages > 0, await there()]).toEqual([true, [true, true, true]]);
  expect(await images.measure([digests[1]], true)).toEqual({ images: before.images - before.oldImages, oldImages: 0 });
  expect(await there()).toEqual([false, true, true]);
});
