import { cpSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DIRECTORY, readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';

async function applied(start, ...edits) {
  const world = await World.plain(start);
  for (const edit of edits) {
    await world.agent(edit);
    await world.apply();
    await world.sync();
  }
  return world;
}

const statesOf = (world) => world.history().map(({ number, state }) => `${number} ${state}`);

test('a held undo is tried again, and no older apply is taken back in its stead', async () => {
  using world = await applied({}, { b: 'b' }, { d: 'd', e: 'e' });
  world.user({ d: 'mine' });
  expect(await world.undo()).toMatchObject({ applied: ['e'], held: [{ path: 'd' }] });
  expect(await world.undo()).toMatchObject({ applied: [], held: [{ path: 'd' }] });
  expect(statesOf(world)).toEqual(['2 partly undone', '1 applied']);
  world.user({ d: 'd' });
  expect(await world.undo()).toEqual({ applied: ['d'], held: [] });
  expect([world.tree(), statesOf(world)]).toEqual([{ b: 'b' }, ['2 undone', '1 applied']]);
});

test('the history names the files of each apply, with a move as one', async () => {
  const edit = { a: 'new', b: null, c: null, 'to/c': 'moves', 'new/file': 'x' };
  using world = await applied({ a: 'old', b: 'goes', c: 'moves' }, edit, { z: 'z' });
  world.user({ a: 'mine' });
  await world.undo(1);
  world.restart();
  expect(world.history().map(({ files }) => files)).toEqual([
    [{ name: 'z', kind: 'added', undone: false }],
    [
      { name: 'a', kind: 'modified', undone: false },
      { name: 'b', kind: 'deleted', undone: true },
      { name: 'new/file', kind: 'added', undone: true },
      { name: 'to/c', kind: 'renamed', from: 'c', undone: true },
    ],
  ]);
});

test('any apply can be undone, and the later ones stay', async () => {
  using world = await applied({ a: 'a' }, { a: 'one' }, { 'd/b': 'two' }, { 'd/c': 'three' });
  expect(await world.undo(2)).toEqual({ applied: ['d/b'], held: [] });
  expect(readTexts(world.root)).toEqual({ a: 'one', 'd/c': 'three' });
  expect([statesOf(world), world.names()]).toEqual([['3 applied', '2 undone', '1 applied'], ['d/b']]);
});

test.each([
  ['edited', { a: 'one' }, { a: 'two' }],
  ['deleted', { a: 'one' }, { a: null }],
  ['changed back', { a: 'one' }, { a: 'start' }],
  ['made again', { a: null }, { a: 'start' }],
  ['moved on', { a: null, b: 'start' }, { b: null, c: 'start' }],
])('a file that a later apply %s waits for that one, and names it', async (_, first, second) => {
  using world = await applied({ a: 'start' }, first, second);
  const tree = world.tree();
  expect((await world.undo(1)).held).toMatchObject([{ reason: 'Apply 2 changed it again. Undo that one first.' }]);
  expect(world.tree()).toEqual(tree);
  await world.undo(2);
  await world.undo(1);
  expect(world.tree()).toEqual({ a: 'start' });
});

test.each([
  ['a file where it needs a folder', { a: 'start' }, { 'a/x': 'x' }, { 'a/x': null, a: DIRECTORY, b: 'x' }],
  ['a folder where it needs room for a file', { 'a/x': 'start' }, { a: 'file' }, { a: null, b: 'file' }],
])('an older undo does not bar the way of a later one with %s', async (_, start, first, second) => {
  using world = await applied(start, first, second);
  expect((await world.undo(1)).applied).toEqual([]);
  expect([(await world.undo(2)).held, (await world.undo(1)).held]).toEqual([[], []]);
  expect(readTexts(world.root)).toEqual(start);
});

test('what the user had deleted by hand does not come back by the undo of an apply that crashed', async () => {
  for (let point = 0, crashed = true; crashed; point++) {
    using world = await World.plain({ gone: 'gone', folder: DIRECTORY });
    await world.agent({ gone: null, folder: null, added: 'new' });
    world.user({ gone: null, folder: null });
    crashed = await world.crash(point, () => world.apply());
    await world.recover();
    await world.undo();
    expect(world.tree()).toEqual({});
  }
});

test('a new folder that the user has put to use stays, and keeps no undo from ending', async () => {
  using world = await applied({}, { 'd/x': 'x', other: 'other' });
  world.user({ 'd/mine': 'mine', other: 'edited' });
  expect((await world.undo()).held).toMatchObject([{ path: 'other' }]);
  world.user({ other: 'other' });
  expect((await world.undo()).held).toEqual([]);
  expect([readTexts(world.root), world.latest()]).toEqual([{ 'd/mine': 'mine' }, null]);
});

test.each([
  ['before', false],
  ['after', true],
])(
  'a folder that is swapped for its copy at any step, and back %s recovery, is told of truly and undone',
  async (_, late) => {
    const [old, fresh] = [
      { a: 'a', b: 'b', c: 'c' },
      { a: 'A', b: 'B', d: 'c' },
    ];
    for (let at = 0, calls = 1; at < calls; at++) {
      using world = await World.plain(old);
      await world.agent({ ...fresh, c: null });
      const original = join(world.home, 'original');
      calls = 0;
      world.disk.fault = (call, proceed) => {
        if (call.writes && call.path.startsWith(world.root) && calls++ === at) {
          renameSync(world.root, original);
          cpSync(original, world.root, { recursive: true });
        }
        return proceed();
      };
      const { applied, held } = await world.apply();
      world.disk.fault = null;
      if (at >= calls) break;
      if (late) await world.recover();
      const inCopy = readTexts(world.root);
      rmSync(world.root, { recursive: true });
      renameSync(original, world.root);
      await world.recover();
      await world.scan();
      world.clean();

      const tree = world.tree();
      for (const name of applied) expect([tree[name], inCopy[name]], name).toContain(fresh[name]);
      for (const { path, reason } of held) if (!/may have been/.test(reason)) expect(tree[path], path).toBe(old[path]);
      await world.undo();
      expect(world.tree()).toEqual(old);
    }
  },
);
