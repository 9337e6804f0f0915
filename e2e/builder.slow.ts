import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { measureDiskUsage } from '../electron/engine/base/disk-usage.ts';
import { installVfkitStandIn } from './support/vfkit/stand-in.ts';
import { isAlive, ROOT, until, writeFiles } from './support/world.ts';

// These tests run the set-up of `npm start` from a copy of the app, as a user who is not root. They need the network.

const IS_FULL = process.env.GUESTHOUSE_TEST_RECIPE === 'full';
const FEWEST_PACKAGES =
  'busybox-static ca-certificates e2fsprogs git iproute2 kmod libatomic1 mount openssh-server python3-venv rsync sudo xz-utils zstd';
const NOBODY = 65534;
const DAY_SECONDS = 24 * 60 * 60;
const isRoot = process.getuid() === 0;
const user = isRoot ? { uid: NOBODY, gid: NOBODY } : {};

const base = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
const [app, images] = [join(base, 'app'), join(base, 'cache/images')];
const NODE_FILES = ['node_modules/node/bin/node', 'node_modules/node/package.json'];
const node = join(app, NODE_FILES[0]);
const passedOn =
  /^(PATH|LANG|GUESTHOUSE_(ACCELERATOR|DEBIAN_MIRROR|QEMU)|NODE_EXTRA_CA_CERTS|\w+_proxy|npm_config_registry|PIP_INDEX_URL)$/i;
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => passedOn.test(name))),
  HOME: isRoot ? base : process.env.HOME,
  GUESTHOUSE_HOME: join(base, 'data'),
  GUESTHOUSE_CACHE: join(base, 'cache'),
  GUESTHOUSE_KEYCHAIN: 'off',
  GUESTHOUSE_BOOT_SECONDS: '900',
  // "nobody" has no range of subordinate ids, so set-up chooses the builder VM for that user by itself.
  ...(isRoot ? {} : { GUESTHOUSE_BUILD_ON: 'vm' }),
};
const cli = (...args) => `${execFileSync(node, [join(app, 'dist/cli.js'), ...args], { env, cwd: base, ...user })}`;

beforeAll(() => {
  for (const name of [
    'dist',
    'vm-images',
    'package.json',
    'node_modules/koffi',
    'node_modules/@koromix',
    ...NODE_FILES,
  ])
    cpSync(join(ROOT, name), join(app, name), { recursive: true });
  writeFiles(join(base, 'shop'), { 'a.txt': 'one\n' });
  if (!IS_FULL) {
    const [packages, customize] = ['packages.txt', 'customize.sh'].map((name) => join(app, 'vm-images/recipe', name));
    writeFileSync(packages, `${FEWEST_PACKAGES.replaceAll(' ', '\n')}\n`);
    writeFileSync(customize, readFileSync(customize, 'utf8').replace(/^rm -r .*pandas.*$/m, ''));
  }
  if (isRoot) execFileSync('chown', ['-R', `${NOBODY}:${NOBODY}`, base]);
});

afterAll(() => rmSync(base, { recursive: true }));

function setUp(more = {}, who = user) {
  const child = spawn(node, [join(app, 'dist/setup-main.js')], { env: { ...env, ...more }, cwd: base, ...who });
  const run = { child, said: '', done: once(child, 'close').then(([status]) => status) };
  child.stderr.setEncoding('utf8').on('data', (text) => {
    run.said += text;
    process.stderr.write(text);
  });
  /** Waits for a step, and gives the pid of the hypervisor. */
  run.reach = async (step) => {
    await until(() => run.said.includes(step) || child.exitCode !== null, DAY_SECONDS);
    expect(run.said).toContain(step);
    const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
    // QEMU may be a grandchild, below bubblewrap, whose own arguments include QEMU's.
    const below = childrenOf(child.pid).flatMap((pid) => [pid, ...childrenOf(pid)]);
    return below.find((pid) =>
      /^(?![^\0]*bwrap|\/bin\/sh).*(qemu-system|vfkit)/s.test(readFileSync(`/proc/${pid}/cmdline`, 'utf8')),
    );
  };
  return run;
}

test('the image is built without root, and a task runs on it', { timeout: DAY_SECONDS * 1000 }, async () => {
  const run = setUp();
  expect(await run.done, run.said).toBe(0);
  expect(run.said).toMatch(/Using a builder VM.*Debian: installing essential.*Sandbox: QEMU/s);
  const [digest, ...others] = readdirSync(images);
  expect([readdirSync(join(images, digest)), others]).toEqual([
    ['bzImage', 'initrd', 'kernel', 'root.squashfs', 'sources'],
    [],
  ]);
  console.error(`The image has ${Math.round((await measureDiskUsage(images)) / 1e6)} MB.`);
  expect.soft(await measureDiskUsage(images)).toBeLessThan(IS_FULL ? 800e6 : 450e6);
  try {
    const { task } = JSON.parse(cli('--json', 'new', '--folder', join(base, 'shop')));
    const script = `cat a.txt; node -p 1+1; sudo id -u; ${IS_FULL ? "python3 -c 'import pandas'; soffice --version;" : ''}`;
    expect(cli('exec', task, '--', 'sh', '-ec', script)).toMatch(/^one\n2\n0\n/);
    // Nothing in the image may point at the builder's proxy.
    const settings = cli('exec', task, '--', 'sh', '-c', 'cat /etc/apt/sources.list /etc/apt/apt.conf.d/*');
    expect(settings).toMatch(/^deb .*trixie main/);
    expect(settings + readFileSync(join(images, digest, 'sources'))).not.toMatch(/127\.0\.0\.1|\.invalid/);
  } finally {
    cli('engine', 'stop');
  }
});

test('Ctrl-C ends the builder, and leaves nothing', async () => {
  rmSync(images, { recursive: true, force: true });
  const run = setUp();
  const hypervisor = await run.reach('Downloading Node.js');
  expect(isAlive(hypervisor)).toBe(true);
  run.child.kill('SIGINT');
  expect([await run.done, isAlive(hypervisor), readdirSync(images)]).toEqual([1, false, []]);
  expect(run.said).toContain('The set-up was stopped.');
});

test('the builder runs on vfkit too, and dies with its parent', async () => {
  rmSync(images, { recursive: true, force: true });
  // This runs as the tests' own user, since the stand-in for vfkit is in the checkout.
  const run = setUp({ ...installVfkitStandIn(base).variables, GUESTHOUSE_BUILD_ON: 'vm' }, {});
  const hypervisor = await run.reach('Installing Debian');
  expect(isAlive(hypervisor)).toBe(true);
  run.child.kill('SIGKILL');
  await until(() => !isAlive(hypervisor));
  expect(await measureDiskUsage(images)).toBeLessThan(1e6);
});
