import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { HostFolder, REAL_FILE_SYSTEM } from '../host/folder.ts';
import { saveOverride } from '../host/withholding/overrides.ts';
import { World } from '../testing/world.ts';
import { checkFoldersFit } from './fit.ts';
import { estimateFolderSize } from './measure.ts';

const [MB, GB] = [1024 ** 2, 1024 ** 3];

/** Makes a folder of sparse files, in which no file can be opened. */
function createFolder(world, sizes, name = '') {
  for (const [path, size] of Object.entries(sizes)) {
    world.user({ [name + path]: '' });
    truncateSync(world.at(name + path), size as number);
  }
  return new HostFolder(world.at(name), { ...REAL_FILE_SYSTEM, open: () => expect.unreachable() });
}

function refuse(world, hosts, guestRoom, more = {}) {
  return checkFoldersFit(world.stores.db, hosts, { isolation: 'vm', guestRoom, ...more }).then(
    () => null,
    ({ oversize }) => ({ ...oversize, parts: oversize.parts.map(({ path }) => path) }),
  );
}

const photos = (count, size) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`photos/${at}`, size]));

test.each([
  [200, null],
  [110, ['film/raw/a.mov']],
  [72, ['film/raw']],
  [50, ['film']],
  [20, ['film', 'photos']],
])('with room for %i MB, the fewest and narrowest parts are named: %j', async (room, parts) => {
  using world = new World();
  const sizes = { 'film/raw/a.mov': 40 * MB, 'film/raw/b.mov': 30 * MB, 'film/cut.mov': 20 * MB, 'notes.txt': 9 };
  const refusal = await refuse(world, [createFolder(world, { ...sizes, ...photos(64, MB / 2) })], room * MB);
  expect(refusal).toEqual(parts && expect.objectContaining({ parts, fitsWithout: true }));
});

test('what is withheld does not count, whatever its size and wherever it has moved', async () => {
  using world = new World();
  const host = createFolder(world, { 'node_modules/a': 20 * GB, 'b.iso': 20 * GB, ...photos(40, MB / 2) });
  world.user({ '.guesthouseignore': 'photos/*\n' });
  expect(await refuse(world, [host], MB)).toMatchObject({
    parts: ['b.iso'],
    reason: expect.stringContaining('limit of 8 GB'),
  });
  expect(await refuse(world, [host], MB, { isConnected: true })).toBeNull();
  await saveOverride(world.stores.db, host, { connected: host.root, entry: 'b.iso', choice: 'exclude' });
  renameSync(world.at('b.iso'), world.at('c.iso'));
  expect(await refuse(world, [host], MB)).toBeNull();
});

test("a repository's history counts, also that of files which are gone", async () => {
  using world = new World();
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=U', '-c', 'user.email=u@example.invalid', ...args], { cwd: world.root });
  writeFileSync(world.at('old.bin'), randomBytes(2 * MB));
  for (const command of ['init -q', 'add .', 'commit -qm Old']) git(...command.split(' '));
  rmSync(world.at('old.bin'));
  const host = new HostFolder(world.root);
  expect((await refuse(world, [host], MB)).reason).toMatch(/needs 2 MB, but the sandbox's disk has room for 1 MB/);
  expect(await refuse(world, [host], 3 * MB)).toBeNull();
});

test('a large file that is let in by name still has to fit', async () => {
  using world = new World();
  const host = createFolder(world, { 'b.iso': 9 * GB });
  await saveOverride(world.stores.db, host, { connected: host.root, entry: 'b.iso', choice: 'include' });
  expect((await refuse(world, [host], MB)).reason).toMatch(
    /\S+ needs 9 GB, but the sandbox's disk has room for 1 MB.$/,
  );
});

test("the first four folders of a new VM need no room on the VM's own disk", async () => {
  using world = new World();
  const hosts = [1, 2, 3, 4, 5].map((number) => createFolder(world, { a: 2 * MB }, `${number}/`));
  expect(await refuse(world, hosts.slice(0, 4), MB, { isNewSandbox: true })).toBeNull();
  expect(await refuse(world, hosts, MB, { isNewSandbox: true })).toMatchObject({ folder: hosts[4].root });
});

test('folders must fit together, and nothing is offered that would not be enough', async () => {
  using world = new World();
  const flat = Object.fromEntries(Array.from({ length: 30 }, (_, at) => [`${at}.jpg`, MB]));
  const hosts = [createFolder(world, flat, 'large/'), createFolder(world, { 'a.jpg': 20 * MB }, 'small/')];
  for (const host of hosts) expect(await refuse(world, [host], 35 * MB)).toBeNull();
  expect(await refuse(world, hosts, 35 * MB)).toMatchObject({ folder: hosts[0].root, fitsWithout: false });
});

test('a folder is refused for its number of paths, unless they are withheld', async () => {
  using world = new World();
  const measure = (directory) => {
    world.user({ [`${directory}/a`]: '' });
    const host = new HostFolder(world.root, { ...REAL_FILE_SYSTEM });
    host.list = async (path) => (path ? Array(500_000).fill('a') : [directory]);
    return estimateFolderSize(world.stores.db, host, { reuse: false });
  };
  await expect(measure('node_modules')).resolves.toMatchObject({ paths: 1 });
  await expect(measure('src')).rejects.toMatchObject({
    code: 'folder_too_large',
    message: expect.stringMatching(/500,000.*\.guesthouseignore/),
  });
});
