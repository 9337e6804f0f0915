import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { addRemovedCopy, listRemovedCopies } from '../../store/tables/removed-copies.ts';
import { scanHost } from '../host/scan.ts';
import { WithholdingRules } from '../host/withholding/rules.ts';
import { SecretCache } from '../secrets/cache.ts';
import { asFile } from '../state/version.ts';
import { systemError } from '../testing/disk.ts';
import { scanSettled, trustNewStamps } from '../testing/settled.ts';
import { World } from '../testing/world.ts';
import { buildFolderImage } from './build.ts';
import { BLOCK_BYTES, listTreeFiles } from './erofs.ts';
import { listDrives, mountFolderImage } from './mounted.ts';
import { Pack } from './pack.ts';
import { pruneFolder } from './prune.ts';
import { readReference } from './reference.ts';
import { FolderImageStore } from './store.ts';

const large = (mark) => mark + randomBytes(600_000).toString('hex');

async function open(tree) {
  const world = await World.plain(tree);
  onTestFinished(() => world[Symbol.dispose]());
  const machines = join(world.home, 'machines');
  const store = new FolderImageStore(world.home, [machines]);
  const drives = (machine) => listDrives(store, readReference(join(machines, machine)));
  return {
    world,
    store,
    machines,
    drives,
    stored: () => fs.readdirSync(store.pathOf('')).map((name) => fs.readFileSync(store.pathOf(name), 'latin1')),
    async build(machine, { signal = NEVER_ABORTED, onProgress = (_step) => {}, copy = world.copy } = {}) {
      fs.mkdirSync(join(machines, machine), { recursive: true });
      await buildFolderImage(store, [copy], join(machines, machine), { signal, onProgress });
    },
    /** Reads a machine's files from its drives. */
    read(machine) {
      const [tree, pack] = drives(machine).map((path) => fs.readFileSync(path));
      const text = ({ block, size }) => pack.toString('latin1', block * BLOCK_BYTES, block * BLOCK_BYTES + size);
      return Object.fromEntries(listTreeFiles(tree).map((file) => [file.path.slice('folder/'.length), text(file)]));
    },
    unsent: () => world.copy.ledger.unsent('', -1).map(({ path }) => path),
    /** Adds a running machine that answers each request to let go with `releases`. */
    addReader(machine, releases) {
      const reader = { release: vi.fn(async () => releases), evict: vi.fn(async () => {}) };
      store.readersOf(readReference(join(machines, machine)).packs[0].name).add(reader);
      return reader;
    },
  };
}

async function keepOut(world, pattern) {
  world.user({ '.guesthouseignore': `${pattern}\n` });
  await scanHost(world.copy, await WithholdingRules.load(world.copy.host, []));
}

describe('a new image', () => {
  test('has every unchanged file, equal contents once, and leaves the rest to be sent', async () => {
    const many = Object.fromEntries(Array.from({ length: 90 }, (_, n) => [`many/${'n'.repeat(n * 2 + 1)}`, `${n}`]));
    const files = { ...many, large: large(''), 'a/same': 'twice over', same: 'twice over', ['x'.repeat(255)]: 'x' };
    const { world, build, read, unsent, stored } = await open({ ...files, own: 'old', secret: 'let in' });
    await world.agent({ own: "the task's" });
    const { hash } = asFile(world.copy.ledger.get('secret').host);
    SecretCache.forDatabase(world.stores.db).set(hash, { kind: 'a token', line: 1 });
    await build('one');
    expect(read('one')).toEqual(files);
    expect(unsent()).toEqual(['own', 'secret']);
    expect(
      stored()
        .join()
        .match(/twice over|let in|task's/g),
    ).toEqual(['twice over']);
  });

  test('has no byte of a file that changed after the scan', async () => {
    const { world, build, read, unsent, stored } = await open({
      a: 'a',
      gone: 'g',
      large: large('1'),
      small: '123456',
    });
    world.user({ large: large('s'), small: 'secret' });
    const start = fs.readFileSync(world.at('large'), 'latin1').slice(0, 40);
    fs.rmSync(world.at('gone'));
    await build('one');
    expect(read('one')).toEqual({ a: 'a' });
    expect(unsent()).toEqual(['gone', 'large', 'small']);
    expect(stored().join()).not.toMatch(new RegExp(`secret|${start}`));
  });

  test('reports its bytes, and leaves nothing behind when it is stopped', async () => {
    const { build, store, stored, unsent } = await open({ large: large('') });
    const [stop, steps] = [new AbortController(), []];
    const onProgress = (step) => steps.push(step) && stop.abort(new Error('stopped'));
    await expect(build('one', { signal: stop.signal, onProgress })).rejects.toThrow('stopped');
    expect(steps).toEqual([expect.stringMatching(/^Copying folder: .* of 1.1 MB$/)]);
    await store.sweep();
    expect([stored(), unsent()]).toEqual([[], []]);
  });
});

describe('a second image of a folder', () => {
  test('is the first one while nothing has changed', async () => {
    const { world, store, build, drives } = await open({ 'a/b': 'b' });
    await build('one');
    // Two directories and a file take a block each in a plain copy.
    expect(await store.measureStored(world.root)).toBe(3 * 4096);
    await build('two');
    expect(drives('two')).toEqual(drives('one'));
  });

  test('is not built again for an equal copy, and is for any other', async () => {
    trustNewStamps();
    const { world, store, build, read, machines } = await open({ 'a/b': 'b', c: 'c' });
    const saveTree = vi.spyOn(store, 'saveTree');
    const buildForNewTask = async (name) => {
      const copy = world.addTask(name);
      await scanSettled(world, copy);
      saveTree.mockClear();
      await build(name, { copy });
      expect(copy.ledger.unsent('', -1)).toEqual([]);
      return [saveTree.mock.calls.length, read(name)];
    };
    expect(await buildForNewTask('one')).toEqual([1, { 'a/b': 'b', c: 'c' }]);
    expect(await buildForNewTask('two')).toEqual([0, { 'a/b': 'b', c: 'c' }]);
    fs.appendFileSync(store.pathOf(readReference(join(machines, 'one')).packs[0].name), 'left by a crash');
    expect((await buildForNewTask('three'))[0]).toBe(1);
    for (const name of ['one', 'two', 'three']) fs.rmSync(join(machines, name), { recursive: true });
    await store.sweep();
    expect(await buildForNewTask('four')).toEqual([1, { 'a/b': 'b', c: 'c' }]);

    await scanSettled(world, world.copy);
    await world.agent({ c: "the task's" });
    await build('own');
    expect(read('own')).toEqual({ 'a/b': 'b' });
    expect(await buildForNewTask('five')).toEqual([1, { 'a/b': 'b', c: 'c' }]);
    world.user({ 'a/b': 'B' });
    expect(await buildForNewTask('six')).toEqual([1, { 'a/b': 'B', c: 'c' }]);
  });

  test('shares the pack, without what the folder no longer has or what a crash left in it', async () => {
    const { world, build, drives, read, stored, addReader } = await open({ kept: 'kept', edited: 'before' });
    await build('one');
    const reader = addReader('one', true);
    fs.appendFileSync(drives('one')[1], 'unlisted');
    world.user({ edited: 'after' });
    await world.scan();
    await build('two');
    expect(drives('two')[1]).toBe(drives('one')[1]);
    expect(read('two')).toEqual({ kept: 'kept', edited: 'after' });
    expect(stored().join()).not.toMatch(/before|unlisted/);
    expect(reader.release.mock.calls).toEqual([[expect.any(Set), false]]);
  });

  test('gets a pack of its own if a running machine still uses the old contents', async () => {
    const { world, build, read, addReader } = await open({ edited: 'before' });
    await build('one');
    const reader = addReader('one', false);
    world.user({ edited: 'after' });
    await world.scan();
    await build('two');
    expect([read('one'), read('two')]).toEqual([{ edited: 'before' }, { edited: 'after' }]);
    expect(reader.evict).not.toHaveBeenCalled();
  });
});

describe('what is withheld later', () => {
  test('is erased from every pack of the folder, and a machine that does not let go is powered off', async () => {
    const { world, store, build, stored, addReader } = await open({ hidden: 'private', edited: 'before' });
    await build('one');
    const reader = addReader('one', false);
    world.user({ edited: 'after' });
    await world.scan();
    await build('two');
    expect(
      stored()
        .join()
        .match(/private/g),
    ).toHaveLength(2);
    await keepOut(world, 'hidden');
    await pruneFolder(store, world.copy, {}, NEVER_ABORTED);
    expect(stored().join()).not.toContain('private');
    expect(reader.evict).toHaveBeenCalledOnce();
  });

  test('forces nothing if new rules withhold no path, and erases what was moved away when that disturbs nobody', async () => {
    const { world, store, build, stored, addReader } = await open({ moved: 'private', kept: 'kept' });
    await build('one');
    const reader = addReader('one', false);
    fs.rmSync(world.at('moved'));
    await keepOut(world, 'nothing');
    await pruneFolder(store, world.copy, {}, NEVER_ABORTED);
    expect([reader.release.mock.calls, reader.evict.mock.calls]).toEqual([[[expect.any(Set), false]], []]);
    reader.release.mockResolvedValue(true);
    await pruneFolder(store, world.copy, {}, NEVER_ABORTED);
    expect(stored().join()).not.toContain('private');
    fs.rmSync(world.at('kept'));
    await keepOut(world, 'nothing');
    await pruneFolder(store, world.copy, { hasVanished: true }, NEVER_ABORTED);
    expect(stored().join()).not.toMatch(/\0kept\0/);
  });

  test('is erased at the next try if the first is cut off', async () => {
    const { world, store, build, stored, read } = await open({ hidden: 'private', kept: 'kept' });
    await build('one');
    await keepOut(world, 'hidden');
    const erase = vi.spyOn(Pack.prototype, 'erase').mockRejectedValueOnce(new Error('cut off'));
    onTestFinished(() => erase.mockRestore());
    await expect(pruneFolder(store, world.copy, {}, NEVER_ABORTED)).rejects.toThrow('cut off');
    expect(stored().join()).toContain('private');
    await pruneFolder(store, world.copy, {}, NEVER_ABORTED);
    expect(read('one')).toEqual({ hidden: '\0'.repeat(7), kept: 'kept' });
  });
});

test('a sweep keeps what any machine refers to, and everything while a reference is unreadable', async () => {
  const { world, store, machines, build, read, stored, drives } = await open({ a: 'a' });
  await build('one');
  world.user({ b: 'b' });
  await world.scan();
  await build('two');
  fs.writeFileSync(join(machines, 'one', 'folder-image.json'), '{');
  await store.sweep();
  expect(stored()).toHaveLength(4);
  fs.rmSync(join(machines, 'one'), { recursive: true });
  await store.sweep();
  expect([stored().length, read('two')]).toEqual([3, { a: 'a', b: 'b' }]);
  fs.truncateSync(drives('two')[1], 4096);
  expect(drives('two')).toEqual([]);
});

test('a pack that running machines lock, as on Windows, is passed over by a new task and freed by force', async () => {
  const { world, store, build, drives, stored, addReader } = await open({ hidden: 'private', kept: 'kept' });
  await build('one');
  const reader = addReader('one', true);
  const { openForWriting } = Pack.prototype;
  const lock = vi.spyOn(Pack.prototype, 'openForWriting').mockImplementation(function () {
    const isLocked = this.path === drives('one')[1] && reader.evict.mock.calls.length === 0;
    return isLocked ? Promise.reject(systemError('EBUSY')) : openForWriting.call(this);
  });
  onTestFinished(() => lock.mockRestore());
  await build('same');
  world.user({ added: 'added' });
  await world.scan();
  await build('other');
  expect([drives('same')[1], drives('other')[1]].map((pack) => pack === drives('one')[1])).toEqual([true, false]);
  expect(reader.evict).not.toHaveBeenCalled();
  await keepOut(world, 'hidden');
  await pruneFolder(store, world.copy, {}, NEVER_ABORTED);
  expect(stored().join()).not.toContain('private');
});

test('a machine adopts its copy before it lets go of what was erased while it started', async () => {
  const { world, store, machines, build } = await open({ edited: 'before', kept: 'kept' });
  const { copy, stores } = world;
  await build('starting');
  addRemovedCopy(stores.db, copy.task, copy.folder.name);
  world.user({ edited: 'after' });
  await world.scan();
  await build('other');
  const sent = [];
  const channel = {
    send: async (message) => void sent.push(...(message.paths ?? [])),
    readMessage: async () => ({ done: {} }),
  };
  const files = {
    request: async ({ operation }) => void sent.push(operation),
    exchange: ({ operation }, talk) => sent.push(operation) && talk(channel),
  };
  const [directory, sandbox, onRevoked] = [join(machines, 'starting'), { ended: new Promise(() => {}) }, vi.fn()];
  const mount = (fresh) =>
    mountFolderImage({ store, directory, sandbox, files, fresh, signal: NEVER_ABORTED, onRevoked });
  await mount([copy]);
  await mount([]);
  expect(sent).toEqual(['mount', 'adopt', 'revoke', 'folder/edited', 'mount']);
  expect([onRevoked.mock.calls.length, listRemovedCopies(stores.db, copy.task)]).toEqual([1, []]);
});
