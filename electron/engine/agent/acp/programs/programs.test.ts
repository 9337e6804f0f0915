import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, truncateSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { VENDOR_AGENTS } from '../../../../protocol/agents.ts';
import { BLOCK_BYTES, listTreeFiles } from '../../../folders/image/erofs.ts';
import { makePackage, openRegistry, serve } from './testing/registry.ts';

const PACKAGES = [
  await makePackage('@vendor/agent', { 'bin/main.js': 'main', 'long.txt': 'long'.repeat(1000) }),
  await makePackage('helper', { 'index.js': 'helper' }, '@vendor/agent/node_modules/alias'),
];

async function open(packages = PACKAGES) {
  const world = await openRegistry(packages);
  const install = ({ name = 'claude', packageSources = [], ...listeners } = {}) =>
    world.programs.install(name, { packageSources }, { ...world.listeners, ...listeners });
  /** Makes the registry wait with its answers until the returned function is called. */
  const holdAnswers = () => {
    const { promise, resolve } = Promise.withResolvers();
    world.answer = (response, tarball) => promise.then(() => response.end(tarball));
    return resolve;
  };
  const stored = () => readdirSync(world.directory).filter((name) => !name.endsWith('.claim'));
  return Object.assign(world, { install, holdAnswers, stored });
}

function readFiles(path) {
  const image = readFileSync(path);
  const read = ({ block, size }) => image.toString('utf8', block * BLOCK_BYTES, block * BLOCK_BYTES + size);
  return Object.fromEntries([...listTreeFiles(image)].map((file) => [file.path, read(file)]));
}

test('an agent is installed once, with its licence and progress', async () => {
  const { programs, install, stored, requests, notices, steps, events } = await open();
  expect(programs.isInstalled('claude')).toBe(false);
  const image = await install();
  expect(readFiles(image)).toEqual({
    'node_modules/@vendor/agent/bin/main.js': 'main',
    'node_modules/@vendor/agent/long.txt': 'long'.repeat(1000),
    'node_modules/@vendor/agent/node_modules/alias/index.js': 'helper',
  });
  expect(await install()).toBe(image);
  expect(requests.map(({ url }) => url).sort()).toEqual([
    '/mirror/@vendor/agent/-/agent-1.0.0.tgz',
    '/mirror/helper/-/helper-1.0.0.tgz',
  ]);
  expect(notices).toEqual([expect.stringContaining(VENDOR_AGENTS.claude.licence)]);
  const total = PACKAGES[0].pin.bytes + PACKAGES[1].pin.bytes;
  expect([steps[0], steps.at(-1)]).toEqual([
    `Downloading Claude Code: 0 bytes of ${total} bytes`,
    'Unpacking Claude Code',
  ]);
  expect([events, stored()]).toEqual([['agents/updated'], [basename(image)]]);
  expect(programs.listImages(['claude', 'codex', 'custom'])).toEqual([image]);
});

test("a package's links, and paths that leave its folder, are left out", async () => {
  const files = { kept: 'kept', '../other/index.js': 'planted', link: { type: 'symlink', linkname: '/etc' } };
  const image = await (await open([await makePackage('odd', files)])).install();
  expect(readFiles(image)).toEqual({ 'node_modules/odd/kept': 'kept' });
  expect(readFileSync(image).includes('/etc')).toBe(false);
});

test('two tasks share one download, which goes on when the first is stopped', async () => {
  const { install, holdAnswers, requests, notices } = await open();
  const [release, stop, steps] = [holdAnswers(), new AbortController(), []];
  const first = install({ signal: stop.signal });
  const second = install({ onProgress: (step) => steps.push(step) });
  await vi.waitUntil(() => requests.length === 2, 10_000);
  stop.abort(new Error('Stopped.'));
  await expect(first).rejects.toThrow('Stopped.');
  release();
  await second;
  expect([requests.length, notices.length, steps.at(-1)]).toEqual([2, 1, 'Unpacking Claude Code']);
});

test('a download that nobody waits for ends and leaves nothing, and the next begins anew', async () => {
  const world = await open();
  const stop = new AbortController();
  world.answer = (response, tarball) => response.write(tarball.subarray(0, 10));
  const stopped = world.install({ signal: stop.signal });
  await vi.waitUntil(() => world.steps.at(-1)?.includes(': 20 bytes of'), 10_000);
  stop.abort(new Error('Stopped.'));
  await expect(stopped).rejects.toThrow('Stopped.');
  world.holdAnswers()();
  const image = await world.install();
  await expect.poll(world.stored, { timeout: 10_000 }).toEqual([basename(image)]);
  expect(world.requests).toHaveLength(4);
});

test.each([
  [
    'other bytes',
    (response, tarball) => response.end(Buffer.from(tarball).reverse()),
    'does not match the pinned hash',
  ],
  ['bytes without end', (response) => response.write(Buffer.alloc(100_000)), 'does not match the pinned hash'],
  ['a missing package', (response) => response.writeHead(404).end(), 'it answered 404.'],
  ['a refusal', (response) => response.writeHead(401).end(), 'check its token'],
  ['a circle of redirects', (response) => response.writeHead(302, { location: '?' }).end(), 'it answered 302.'],
])('%s from the registry: the install fails, leaves nothing, and can be tried again', async (_, answer, reason) => {
  const world = await open(PACKAGES.slice(1));
  world.answer = (response, tarball) => answer(response, tarball);
  const failure = await world.install().catch((error) => error);
  expect(failure).toMatchObject({ code: 'download_failed', message: expect.stringContaining(reason) });
  expect(failure.message).toContain(`helper 1.0.0 could not be downloaded from ${world.host}`);
  expect([world.programs.isInstalled('claude'), world.stored(), world.events]).toEqual([false, [], []]);
  world.holdAnswers()();
  await world.install();
  expect(world.programs.isInstalled('claude')).toBe(true);
});

test('a download that breaks off is tried again', async () => {
  const world = await open(PACKAGES.slice(1));
  world.answer = (response, tarball) =>
    world.requests.length > 1
      ? response.end(tarball)
      : response.write(tarball.subarray(0, 9), () => response.destroy());
  expect(Object.values(readFiles(await world.install()))).toEqual(['helper']);
  expect(world.requests).toHaveLength(2);
});

test.skipIf(process.platform !== 'linux')(
  'a disk that fills up is named as the cause, and leaves nothing',
  async () => {
    const world = await open();
    world.answer = (response, tarball) => {
      const image = join(world.directory, world.stored()[0], 'image');
      if (world.requests.length === 1) symlinkSync('/dev/full', image);
      response.end(tarball);
    };
    await expect(world.install()).rejects.toMatchObject({ code: 'disk_full' });
    expect(world.stored()).toEqual([]);
  },
);

test('an image that is cut short or deleted is installed again', async () => {
  const { programs, install, directory } = await open();
  const image = await install();
  const files = readFiles(image);
  for (const damage of [() => truncateSync(image, 8192), () => rmSync(directory, { recursive: true })]) {
    damage();
    expect(programs.isInstalled('claude')).toBe(false);
    expect(readFiles(await install())).toEqual(files);
  }
});

test("a scope's registry is used, and a token goes only to its own registry", async () => {
  const world = await open();
  const seenElsewhere = [];
  const elsewhere = await serve((request, response) => {
    seenElsewhere.push(request.headers.authorization);
    response.end(PACKAGES[0].tarball);
  });
  world.account.env.TOKEN = 'secret';
  world.writeNpmrc(`; A comment.\r\nregistry = "http://${world.host}/public"\r
@vendor:registry=http://${world.host}/private/ # A comment.
//${world.host}/private/:_authToken=\${TOKEN}`);
  world.answer = (response, tarball) =>
    tarball === PACKAGES[0].tarball
      ? response.writeHead(302, { location: `http://${elsewhere}/blob` }).end()
      : response.end(tarball);
  await world.install();
  expect(world.requests.toSorted((a, b) => a.url.localeCompare(b.url))).toEqual([
    { url: '/private/@vendor/agent/-/agent-1.0.0.tgz', authorization: 'Bearer secret' },
    { url: '/public/helper/-/helper-1.0.0.tgz', authorization: undefined },
  ]);
  expect(seenElsewhere).toEqual([undefined]);
});

test("with no npm and no setting, the registry is the image's, which is reached through the host's proxy", async () => {
  const world = await open(PACKAGES.slice(1));
  world.writeNpmrc('');
  await expect(world.install()).rejects.toThrow('No npm registry');
  using held = new DisposableStack();
  held.defer(() => vi.unstubAllEnvs());
  vi.stubEnv('http_proxy', `http://${world.host}`);
  await world.install({ packageSources: ['http://debian.invalid/', 'http://npm.invalid/'] });
  expect(world.requests.map(({ url }) => url)).toEqual(['http://npm.invalid/helper/-/helper-1.0.0.tgz']);
});

test("clean-up deletes earlier versions, unused agents and a crash's leftovers, but not another engine's work", async () => {
  const { programs, install, pins, directory, stored, events } = await open();
  await install();
  pins.packages.pop();
  expect(programs.isInstalled('claude')).toBe(false);
  const [current] = [await install(), await install({ name: 'codex' })];
  const [crashed, running] = [`work-${spawnSync('true').pid}-a`, `work-${process.ppid}-b`];
  for (const name of [crashed, running]) mkdirSync(join(directory, name));
  const before = await programs.measure();
  events.length = 0;
  expect(await programs.prune(['claude'])).toEqual([]);
  expect([stored().sort(), events]).toEqual([
    [basename(current), running],
    ['agents/updated', 'agents/updated'],
  ]);
  expect(await programs.measure()).toBeLessThan(before);
});

test('clean-up keeps an agent that another data folder uses, until that folder gives it up or is gone', async () => {
  const { programs, openPrograms, install, listeners, home, directory } = await open();
  const folder = join(home, 'second');
  mkdirSync(folder);
  const second = openPrograms(folder);
  for (const end of [() => second.prune([]), () => rmSync(folder, { recursive: true })]) {
    await install();
    await second.install('claude', { packageSources: [] }, listeners);
    await programs.prune([]);
    expect(second.isInstalled('claude')).toBe(true);
    await end();
    await programs.prune([]);
    expect(readdirSync(directory)).toEqual([]);
  }
});
