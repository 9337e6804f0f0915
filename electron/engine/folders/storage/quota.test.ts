import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { toChange } from '../changes/review.ts';
import { Folders } from '../folders.ts';
import { FolderImageStore } from '../image/store.ts';
import { readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';

const stored = (world) => Object.values(readTexts(join(world.home, 'blobs'))).join('').length;

test('many turns and a crash stay within the quota, and what could not be undone asks first', async () => {
  const large = 'L'.repeat(20_000);
  using world = await World.with({ large, small: 'start', '.git/HEAD': 'head' });
  world.stores.db.saveSetting('quota', '5000');
  for (let turn = 0; turn < 100; turn++) {
    await world.agent({ small: `${turn}`.padEnd(200) });
    world.checkpoint();
    if (turn === 50) expect(await world.crash(3, () => world.apply())).toBe(true);
    await world.recover();
    await world.apply();
    world.clean();
    expect(stored(world)).toBeLessThanOrEqual(5000);
  }
  expect(readdirSync(join(world.home, 'blobs')).filter((name) => name.startsWith('incoming'))).toEqual([]);
  await world.undo();
  expect(readTexts(world.root)).toEqual({ large, small: '98'.padEnd(200), '.git/HEAD': 'head' });
  await world.agent({ large: 'gone' });
  expect(toChange(world.item('large')).caution).toMatch(/could not be undone/);
});

test('changes that wait for review outlive any quota', async () => {
  using world = await World.with({});
  world.stores.db.saveSetting('quota', '0');
  await world.agent({ report: 'hours of work' });
  expect(world.clean()).toEqual({ quota: 0, history: 0, pending: 13 });
  await world.apply();
  expect(world.tree()).toEqual({ report: 'hours of work' });
});

test('what was promised to be undoable is not pushed out by a larger file that was not', async () => {
  using world = await World.with({ a: 'a'.repeat(90), b: 'b'.repeat(40), c: 'c'.repeat(40) });
  await world.agent({ a: '1', b: '2', c: '3' });
  world.stores.db.saveSetting('quota', '100');
  expect(world.items().map(({ undoable }) => undoable)).toEqual([false, true, true]);
  await world.apply();
  world.clean();
  expect((await world.undo()).applied).toEqual(['b', 'c']);
});

test('no clean-up runs while bytes are on their way into the store', async () => {
  using world = await World.with({});
  const folders = new Folders(world.stores, new FolderImageStore(world.home, []));
  const { cleaned } = await folders.usingStore(async () => {
    await world.stores.blobs.add([Buffer.from('unnamed')]);
    const cleaned = folders.clean();
    expect(stored(world)).toBe(7);
    return { cleaned };
  });
  await cleaned;
  expect(stored(world)).toBe(0);
});
