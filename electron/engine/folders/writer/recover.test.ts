import { mkdirSync, renameSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { sha256 } from '../../base/hash.ts';
import { toChange } from '../changes/review.ts';
import { DISKS, failing, NAMING_CALLS, systemError } from '../testing/disk.ts';
import { DIRECTORY, readTree, type Tree } from '../testing/tree.ts';
import { World } from '../testing/world.ts';

const many = (count, entry) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`f${n}`, entry(n)]));
const heldOf = ({ held }) => Object.fromEntries(held.map(({ path, reason }) => [path, reason]));

const MIXED = {
  start: {
    text: 'old',
    binary: '\0\xff',
    tool: { text: '#!', mode: 0o755 },
    moved: 'moves',
    empty: { folder: 0o2775 },
    swap: 'a file',
    tree: { folder: 0o770 },
    'tree/leaf': 'leaf',
    link: { link: 'text' },
  },
  edit: {
    text: 'new',
    binary: null,
    tool: '#!',
    moved: null,
    'into/moved': 'moves',
    'into/new': 'added',
    empty: null,
    'swap/in': 'in',
    tree: 'a file now',
    link: { link: 'tool' },
    fresh: DIRECTORY,
  },
};

async function mixed() {
  const world = await World.plain(MIXED.start);
  await world.agent(MIXED.edit);
  // Of the old versions that the collection saved, only that of `text` stays. The apply has to save the others.
  for (const text of ['\0\xff', 'a file', 'leaf'])
    rmSync(world.stores.blobs.pathOf(sha256(Buffer.from(text, 'latin1'))));
  return world;
}

function expectWhole(world, ...trees) {
  const now = world.tree();
  for (const path of Object.keys(Object.assign({}, now, ...trees)))
    expect(
      trees.map((tree) => tree[path]),
      path,
    ).toContainEqual(now[path]);
}

describe('undo', () => {
  test('every kind of change is listed, and undone after a restart to the same bytes, names and modes', async () => {
    using world = await mixed();
    const [before, names] = [world.tree(), world.names()];
    expect(names.join(' ')).toBe('binary empty fresh into/moved into/new link swap swap/in text tool tree tree/leaf');
    expect((await world.apply()).held).toEqual([]);
    expect(world.names()).toEqual([]);
    world.clean();
    world.restart();
    expect((await world.undo()).held).toEqual([]);
    expect(world.tree()).toEqual(before);
    expect(world.names()).toEqual(names);
    expect(world.items().map(({ verdict }) => verdict.effect)).not.toContain('allow');
  });

  test('a mass deletion asks with a count, and can be undone', async () => {
    using world = await World.with(many(130, (n) => `text ${n}`));
    await world.agent(many(117, () => null));
    expect([...new Set(world.items().map((item) => toChange(item).caution))]).toEqual([expect.stringMatching(/117/)]);
    await world.apply();
    expect(Object.keys(world.tree())).toHaveLength(13);
    await world.undo();
    expect(world.tree()).toEqual(many(130, (n) => `text ${n}`));
  });

  test('a missing backup and an unwritable file are named and left, across a crash', async () => {
    using world = await World.with(many(50, (n) => `old ${n}`));
    await world.agent(many(50, (n) => `new ${n}`));
    await world.apply();
    rmSync(join(world.home, 'blobs', sha256('old 7')));
    const unwritable = failing('EACCES', ({ name, path }) => NAMING_CALLS.includes(name) && path.endsWith('/f8'));
    expect(await world.crash(401, () => world.undo(), unwritable)).toBe(true);
    expect(await world.recover()).toBe('undo');
    world.disk.fault = unwritable;
    expect(heldOf(await world.undo())).toEqual({ f7: expect.stringMatching(/missing/), f8: 'Permission was denied.' });
    expect(world.tree()).toEqual({ ...many(50, (n) => `old ${n}`), f7: 'new 7', f8: 'new 8' });
  });

  test('a moved file whose backup is damaged is renamed back, and stays where it is when that cannot be', async () => {
    using world = await World.with({ a: 'only copy' });
    await world.agent({ a: null, b: 'only copy' });
    await world.apply();
    writeFileSync(join(world.home, 'blobs', sha256('only copy')), 'damaged!!');
    world.disk.fault = failing('EXDEV', ({ name }) => name === 'renameExclusive');
    expect((await world.undo()).applied).toEqual([]);
    expect(world.tree()).toEqual({ b: 'only copy' });
    world.disk.fault = null;
    expect((await world.undo()).held).toEqual([]);
    expect(world.tree()).toEqual({ a: 'only copy' });
  });

  test('a path that is held for good bars the way to no earlier apply', async () => {
    using world = await World.with({ a: 'a', b: 'b' });
    for (const name of ['a', 'b']) {
      await world.agent({ [name]: 'agent' });
      await world.apply();
    }
    world.user({ a: 'mine', b: 'mine' });
    await world.undo();
    await world.undo(1);
    world.user({ a: 'agent' });
    await world.undo(1);
    expect(world.tree()).toEqual({ a: 'a', b: 'mine' });
  });
});

describe('a failing machine', { timeout: 240_000 }, () => {
  let before: Tree;
  let after: Tree;
  beforeAll(async () => {
    using reference = await mixed();
    before = reference.tree();
    await reference.apply();
    after = reference.tree();
  });

  test.each(['apply', 'undo'])('a crash at each step of an %s leaves every file whole', async (work) => {
    let point = 0;
    for (let crashed = true; crashed; point++) {
      using world = await mixed();
      if (work === 'undo') await world.apply();
      crashed = await world.crash(point, () => world[work]());
      world.clean();
      await world.recover();
      world.clean();
      expectWhole(world, before, after);
      await world.undo();
      expect(world.tree()).toEqual(before);
    }
    expect(point).toBeGreaterThan(80);
  });

  test('no space at each write in turn leaves every file whole, and none replaced without a backup', async () => {
    for (let at = 0, writes = 0; at <= writes; at++) {
      using world = await mixed();
      writes = 0;
      const needsSpace = ['create', 'write', 'sync', 'mkdir', ...NAMING_CALLS];
      world.disk.fault = failing('ENOSPC', ({ name }) => needsSpace.includes(name) && writes++ === at);
      for (const { reason } of (await world.apply()).held) expect(reason).toMatch(/disk is full/);
      world.restart();
      world.clean();
      expectWhole(world, before, after);
      await world.undo();
      expect(world.tree()).toEqual(before);
    }
  });

  test('a drive that goes away at any step gets no files in its mount point, and none are lost', async () => {
    for (let at = 0; ; at++) {
      using world = await mixed();
      const away = join(world.home, 'away');
      let calls = 0;
      world.disk.fault = (call, proceed) => {
        if (call.name === 'lstat' && call.path === world.root && calls++ === at) {
          renameSync(world.root, away);
          mkdirSync(world.root);
        }
        return proceed();
      };
      const result = await world.apply().catch((error) => void expect(error.code).toBe('folder_missing'));
      world.disk.fault = null;
      if (at >= calls) break;
      const there = readTree(away);
      for (const name of result?.applied ?? []) expect(there[name], name).not.toEqual(before[name]);
      await expect(world.recover().then(() => world.scan())).rejects.toMatchObject({ code: 'folder_missing' });
      world.clean();
      rmdirSync(world.root);
      renameSync(away, world.root);
      await world.recover();
      expectWhole(world, before, after);
      await world.undo();
      expect(world.tree()).toEqual(before);
    }
  });

  test.for(DISKS)('a rename that reports an error after it has happened can be undone, on %s', async ([, lacks]) => {
    using world = await World.plain({ a: 'a', b: 'b', c: 'c' }, undefined, { lacks });
    await world.agent({ a: 'new', b: null, c: null, d: 'c', e: 'new too' });
    world.disk.fault = async (call, proceed) => {
      const result = await proceed();
      if (call.writes && /folder\/[a-e]$|-4\.old\.tmp$/.test(call.path)) throw systemError('EIO');
      return result;
    };
    expect((await world.apply()).held).toEqual([]);
    world.disk.fault = null;
    world.clean();
    await world.undo();
    expect(world.tree()).toEqual({ a: 'a', b: 'b', c: 'c' });
  });

  test('a file that cannot be read during recovery keeps its backup', async () => {
    using world = await World.with({ a: 'mine' });
    await world.agent({ a: 'new' });
    for (let point = 0; world.tree().a === 'mine'; point++) {
      await world.recover();
      await world.crash(point, () => world.apply());
    }
    world.disk.fault = failing('EACCES', ({ name, path }) => name === 'open' && path.endsWith('/a'));
    await world.recover();
    world.disk.fault = null;
    await world.scan();
    await world.undo();
    expect(world.tree()).toEqual({ a: 'mine' });
  });
});
