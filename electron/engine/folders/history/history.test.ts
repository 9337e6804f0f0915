import { statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { TRASH_RETENTION_MS } from '../../store/tables/trash.ts';
import { discardHunks } from '../changes/resolve.ts';
import { needsExplicitYes, toChange } from '../changes/review.ts';
import { asFile, FOLDER } from '../state/version.ts';
import { fitsInTrash, keepUnknownBlobs } from '../storage/quota.ts';
import { setDate } from '../testing/metadata.ts';
import { DIRECTORY, readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';

/** Plays one turn in Full autonomy. */
async function turn(world, edit = {}) {
  await world.sync();
  await world.agent(edit);
  world.checkpoint();
  await world.applyAutomatically();
}

const copyOf = (world) => Object.fromEntries(world.items().map(({ name, state }) => [name, world.textOf(state.copy)]));

function expectMarked(world) {
  expect(world.items().length).toBeGreaterThan(0);
  for (const item of world.items())
    expect([toChange(item).rewound, needsExplicitYes(item)], item.name).toEqual([true, true]);
}

describe('a change that a rewind caused', () => {
  test.each([
    ['a new file', { 'out/report': 'new' }],
    ['an edit', { a: 'edited' }],
    ['a deletion', { a: null }],
    ['a move', { a: null, 'to/a': 'a' }],
    ['new permissions', { a: { text: 'a', mode: 0o755 } }],
    ['an empty folder', { empty: DIRECTORY }],
    ['a link', { link: { link: 'a' } }],
    ['a folder in the place of a file', { 'a/in': 'in' }],
  ])('takes back %s only after an explicit yes', async (_, edit) => {
    using world = await World.plain({ a: 'a', b: 'b' });
    const start = world.tree();
    await turn(world, edit);
    const applied = world.tree();
    expect(applied).not.toEqual(start);
    world.rewind(0);
    world.restart();
    expectMarked(world);
    await turn(world, { b: 'next turn' });
    expect(world.tree()).toEqual({ ...applied, b: 'next turn' });
    await world.apply();
    expect(world.tree()).toEqual({ ...start, b: 'next turn' });
  });

  test('still asks when the agent, which no longer sees the applied file, writes it anew', async () => {
    using world = await World.plain({});
    await turn(world, { report: 'first' });
    world.rewind(0);
    await turn(world, { report: 'second' });
    expectMarked(world);
    expect(world.tree()).toEqual({ report: 'first' });
  });

  test('is marked when it brings back what was discarded', async () => {
    using world = await World.plain({});
    await world.agent({ a: 'one' });
    world.checkpoint();
    await world.agent({ a: 'two' });
    world.discard();
    world.rewind(1);
    expectMarked(world);
  });

  test('is marked when going forward would replace what was applied since', async () => {
    using world = await World.plain({ a: 'start' });
    await turn(world, { a: 'one' });
    world.rewind(0);
    await world.apply();
    world.rewind(1);
    expectMarked(world);
  });

  test("is not the task's own earlier work, which was never applied", async () => {
    using world = await World.plain({ a: 'start' });
    await world.agent({ a: 'one' });
    world.checkpoint();
    await world.agent({ a: 'two' });
    world.rewind(1);
    expect(world.items().map(toChange)).toMatchObject([{ rewound: false, caution: null }]);
  });

  test('gives a deleted file the date that it had', async () => {
    using world = await World.plain({ a: 'a', b: 'b' }, (made) => setDate(made.at('a'), '2019-05-01'));
    await turn(world, { a: null });
    world.clean();
    world.rewind(0);
    await world.apply();
    expect(statSync(world.at('a')).mtime).toEqual(new Date('2019-05-01'));
  });
});

describe('what is given up', () => {
  test('a rewind goes forward again, to any checkpoint of either line', async () => {
    using world = await World.plain({});
    const work = async (edit) => {
      await world.agent(edit);
      world.checkpoint();
    };
    await work({ a: 'one' });
    await work({ a: 'two', b: 'two' });
    await world.agent({ c: 'after the last turn' });
    const { from } = world.rewind(0);
    await world.sync();
    await work({ a: 'another line' });
    const copies = [from, 1, 4, 2, 0].map((number) => {
      world.clean();
      expect(world.rewind(number).held).toEqual([]);
      return copyOf(world);
    });
    expect(copies).toEqual([
      { a: 'two', b: 'two', c: 'after the last turn' },
      { a: 'one' },
      { a: 'another line' },
      { a: 'two', b: 'two' },
      {},
    ]);
    expect(world.tree()).toEqual({});
  });

  test('going forward after an apply leaves no change', async () => {
    using world = await World.plain({});
    await turn(world, { report: 'applied' });
    world.rewind(0);
    world.rewind(1);
    expect([world.names(), world.trash()]).toEqual([[], []]);
  });

  test("going forward over the user's own edit is a conflict", async () => {
    using world = await World.plain({ a: 'start' });
    await world.agent({ a: 'task' });
    world.rewind(0);
    world.user({ a: 'mine' });
    await world.sync();
    world.rewind(1);
    expect(world.item('a').conflict).toBe(true);
  });

  test('discarded changes of every kind come back, and as a conflict where the user has worked since', async () => {
    using world = await World.plain({ a: 'a', b: 'b', c: 'c', d: 'd' });
    await world.agent({ a: 'edited', b: null, c: null, 'to/c': 'c', d: 'task', 'new/file': 'new' });
    const names = world.names();
    world.discard();
    world.user({ d: 'mine' });
    await world.sync();
    world.clean();
    world.restart();
    expect(world.restore(world.trash()[0]).held).toEqual([]);
    expect([world.names(), world.trash(), world.item('d').conflict]).toEqual([names, [], true]);
    await world.apply();
    expect(readTexts(world.root)).toEqual({ a: 'edited', 'to/c': 'c', d: 'mine', 'new/file': 'new' });
  });

  test('a discarded hunk comes back', async () => {
    const text = (top, end) => `${top}\n${'line\n'.repeat(10)}${end}\n`;
    using world = await World.plain({ a: text('a', 'z') });
    await world.agent({ a: text('A', 'Z') });
    await discardHunks(world.item('a'), [0]);
    world.clean();
    world.restore(world.trash()[0]);
    expect(copyOf(world)).toEqual({ a: text('A', 'Z') });
  });

  test('newer work that a restore replaces goes to the trash in its turn', async () => {
    using world = await World.plain({});
    await world.agent({ a: 'first' });
    world.discard();
    await world.sync();
    await world.agent({ a: 'second' });
    for (const text of ['first', 'second']) {
      world.restore(world.trash()[0]);
      world.clean();
      await world.apply();
      expect(world.tree()).toEqual({ a: text });
      await world.undo();
    }
  });

  test.each(['host', 'task', 'merge'])('a conflict that ended with %j comes back with both sides', async (keep) => {
    const text = (top, end) => `${top}\n${'line\n'.repeat(10)}${end}\n`;
    using world = await World.plain({ a: text('a', 'z') });
    await world.agent({ a: text('task', 'z') });
    world.user({ a: text('a', 'mine') });
    await world.sync();
    await world.resolve('a', keep);
    world.clean();
    expect(world.trash()).toMatchObject([{ kind: 'conflict' }]);
    world.restore(world.trash()[0]);
    expect([world.item('a').conflict, copyOf(world)]).toEqual([true, { a: text('task', 'z') }]);
    expect(world.tree()).toEqual({ a: text('a', 'mine') });
  });

  test('old undo data makes room for the trash, and recent undo data is known not to', async () => {
    using world = await World.plain({ old: 'o'.repeat(80) });
    world.stores.db.saveSetting('quota', '100');
    await world.agent({ old: null, draft: 'd'.repeat(80) });
    await world.apply(['old']);
    const draft = [world.item('draft').state.copy];
    expect(fitsInTrash(world.stores, draft)).toBe(false);
    world.stores.db.run('UPDATE writes SET created_at = created_at - ?', TRASH_RETENTION_MS + 5000);
    expect(fitsInTrash(world.stores, draft)).toBe(true);
    world.discard();
    world.clean();
    expect(world.restore(world.trash()[0])).toEqual({ restored: ['draft'], held: [] });
  });

  test('what a replaced database drops stays stored, for the one that was set aside', async () => {
    using world = await World.plain({});
    await world.agent({ draft: 'work' });
    const { hash } = asFile(world.item('draft').state.copy);
    expect(keepUnknownBlobs(world.stores)).toBe(0);
    await world.agent({ draft: null });
    world.stores.db.saveSetting('quota', '0');
    world.clean();
    expect(world.stores.blobs.has(hash)).toBe(true);
    world.stores.db.run('UPDATE unknown_blobs SET until = until - ?', TRASH_RETENTION_MS + 5000);
    world.clean();
    expect(world.stores.blobs.has(hash)).toBe(false);
  });

  test('a deletion that comes back leaves the folder that newer work has made in its place', async () => {
    using world = await World.plain({ a: 'old' });
    await world.agent({ a: null });
    world.discard();
    world.send();
    await world.agent({ 'a/x': 'newer' });
    world.restore(world.trash()[0]);
    expect(world.copy.ledger.get('a').copy).toBe(FOLDER);
    await world.apply();
    expect(world.tree()['a/x']).toBe('newer');
  });

  test('past the quota, checkpoints go first, then the oldest of the trash, and undo data last', async () => {
    const [undo, older, newer, checkpoint] = ['undo', 'older', 'newer', 'checkpoint'].map((name) => name.padEnd(100));
    const survivors = async (quota) => {
      using world = await World.plain({ undo });
      await world.agent({ undo: null, older, newer, checkpoint });
      await world.apply(['undo']);
      for (const name of ['older', 'newer']) world.discard([name]);
      world.checkpoint();
      await world.agent({ checkpoint: null });
      world.stores.db.saveSetting('quota', `${quota}`);
      world.clean();
      await world.undo();
      const held = world.trash().flatMap((entry) => world.restore(entry).held);
      const left = world.trash().length;
      const back = Object.keys(copyOf(world)).filter((name) => name !== 'undo');
      expect([held.length, left]).toEqual([2 - back.length, 2 - back.length]);
      const isKept = !world.rewind(1).held.some(({ path }) => path === 'checkpoint');
      return [...Object.keys(world.tree()), ...back, ...(isKept ? ['checkpoint'] : [])].join(' ');
    };
    const kept = [];
    for (const quota of [400, 300, 200, 100]) kept.push(await survivors(quota));
    expect(kept).toEqual(['undo newer older checkpoint', 'undo newer older', 'undo newer', 'undo']);
  });
});
