import { mkdirSync, renameSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sha256 } from '../../base/hash.ts';
import { failing, NAMING_CALLS } from '../testing/disk.ts';
import { HAS_ATTRIBUTES, readAttributes, setAttribute, TAGS } from '../testing/metadata.ts';
import { readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';
import { BATCH_SIZE } from './plan.ts';

const many = (count, path, text) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [path(n), text && `${text} ${n}`]));

describe('a write of three batches', () => {
  const edited = (text) => many(1.5 * BATCH_SIZE, (n) => `a${n % 3}/${n}`, text);
  const added = many(0.5 * BATCH_SIZE, (n) => `b${n % 3}/new/${n}`, 'added');
  const deleted = (text) => many(10, (n) => `a0/gone${n}`, text);
  const [OLD, NEW] = [
    { ...edited('old'), ...deleted('goes') },
    { ...edited('new'), ...added },
  ];

  async function changed() {
    const world = await World.plain(OLD);
    await world.agent({ ...NEW, ...deleted(null) });
    return world;
  }

  test.for(['apply', 'undo'])('an %s that crashes again and again leaves every file whole', async (work) => {
    using world = await changed();
    const before = world.tree();
    if (work === 'undo') await world.apply();
    // Each run goes on from where the last one stopped. These points fall while the first batch is staged, while its
    // files are put in place, and in the second batch.
    for (const call of [100, 450, 760]) {
      expect(await world.crash(2 * call + 1, () => world[work]())).toBe(true);
      world.clean();
      await world.recover();
      const now = readTexts(world.root);
      for (const path of Object.keys({ ...now, ...OLD })) expect([OLD[path], NEW[path]], path).toContain(now[path]);
    }
    expect((await world[work]()).held).toEqual([]);
    expect(readTexts(world.root)).toEqual(work === 'apply' ? NEW : OLD);
    while (world.latest()) expect((await world.undo()).held).toEqual([]);
    expect(world.tree()).toEqual(before);
  });

  test('flushes each directory before the journal calls its files done, and no backup again', async () => {
    using world = await changed();
    const countDone = () => world.stores.db.value('SELECT count(*) FROM steps WHERE done');
    const unflushed = new Set();
    let [done, batches] = [0, 1];
    const checkFlushed = () => {
      if (countDone() === done) return;
      expect([...unflushed]).toEqual([]);
      [done, batches] = [countDone(), batches + 1];
    };
    world.disk.fault = async ({ name, path, writes }, proceed) => {
      if (writes || name === 'sync') checkFlushed();
      if (writes) expect(path).toContain(world.root);
      const result = await proceed();
      if ([...NAMING_CALLS, 'mkdir'].includes(name)) unflushed.add(dirname(path));
      if (name === 'sync') checkFlushed();
      if (name === 'sync') unflushed.delete(path);
      return result;
    };
    expect((await world.apply()).held).toEqual([]);
    expect([batches, [...unflushed]]).toEqual([3, []]);
  });
});

describe('files that were staged before their turn', () => {
  const OLD = { a: 'old a', b: 'old b', c: 'old c' };
  const NEW = { a: 'new a', b: 'new b', c: 'new c', d: 'new d' };

  /** Applies `NEW`, and runs `strike` when all files are staged and the first is about to be replaced. */
  async function applyWith(world, strike) {
    await world.agent(NEW);
    let hasStruck = false;
    world.disk.fault = (call, proceed) => {
      if (call.name === 'exchange' && !hasStruck) {
        hasStruck = true;
        expect(Object.keys(world.tree()).filter((name) => name.endsWith('.tmp'))).toHaveLength(4);
        strike();
      }
      return proceed();
    };
    const { applied } = await world.apply();
    world.disk.fault = null;
    return applied;
  }

  test('replace nothing that the user has done since, and are removed', async () => {
    using world = await World.plain(OLD);
    expect(await applyWith(world, () => world.user({ b: 'mine', c: null, d: 'mine too' }))).toEqual(['a']);
    expect(world.tree()).toEqual({ a: 'new a', b: 'mine', d: 'mine too' });
  });

  test.runIf(HAS_ATTRIBUTES)('do not drop a tag that the user has set since', async () => {
    using world = await World.plain(OLD);
    await applyWith(world, () => setAttribute(world.at('b'), TAGS, 'paid'));
    expect([world.tree(), readAttributes(world.at('b'))]).toEqual([NEW, { [TAGS]: 'paid' }]);
  });

  test('are written again if another program has deleted them', async () => {
    using world = await World.plain(OLD);
    const isLater = (name) => /-[1-3]\.tmp$/.test(name);
    await applyWith(world, () => {
      for (const name of Object.keys(world.tree()).filter(isLater)) rmSync(world.at(name));
    });
    expect(world.tree()).toEqual(NEW);
  });

  test('are removed when their drive comes back', async () => {
    using world = await World.plain(OLD);
    const away = join(world.home, 'away');
    await applyWith(world, () => {
      renameSync(world.root, away);
      mkdirSync(world.root);
    });
    rmdirSync(world.root);
    renameSync(away, world.root);
    await world.recover();
    expect([world.tree(), world.history()]).toEqual([OLD, []]);
  });

  test('are not used if they could not be flushed', async () => {
    using world = await World.plain(OLD);
    await world.agent(NEW);
    world.disk.fault = failing('EIO', ({ name, path }) => name === 'sync' && path.endsWith('-1.tmp'));
    expect((await world.apply()).applied).toEqual(['a', 'c', 'd']);
    expect(world.tree()).toEqual({ ...NEW, b: 'old b' });
  });

  test('are never made through a link, or where nothing may be written', async () => {
    using world = await World.plain({ 'd/a': 'old', '.git/config': 'mine' });
    await world.agent({ 'd/a': 'new', 'd/b': 'new', '.git/a': 'new', '.git/b': 'new' });
    renameSync(world.at('d'), join(world.home, 'outside'));
    world.user({ d: { link: '../outside' } });
    const created = [];
    world.disk.fault = (call, proceed) => (call.name === 'create' ? created.push(call.path) && proceed() : proceed());
    expect([(await world.apply()).applied, created]).toEqual([[], []]);
  });
});

test.each([
  ['missing', (path) => rmSync(path)],
  ['damaged', (path) => writeFileSync(path, 'bad')],
  ['stored by an earlier engine', () => {}],
])('undo data that is %s is intact and flushed before its file is replaced', async (_, spoil) => {
  using world = await World.plain({ a: 'old' });
  await world.agent({ a: 'new' });
  world.restart();
  const store = join(world.home, 'blobs');
  spoil(join(store, sha256('old')));
  const seen = [];
  let isFlushed = false;
  world.disk.fault = async ({ name, path }, proceed) => {
    if (name === 'exchange') seen.push([isFlushed, readTexts(store)[sha256('old')]]);
    const result = await proceed();
    if (path.startsWith(store)) isFlushed = name === 'sync' && path === store;
    return result;
  };
  await world.apply();
  expect(seen).toEqual([[true, 'old']]);
});
