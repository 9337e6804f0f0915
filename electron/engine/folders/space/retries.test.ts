import { truncateSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Failure } from '../../../protocol/failure.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { emptyPathState } from '../state/reconcile.ts';
import { World } from '../testing/world.ts';
import { CopyCheck } from './copy-check.ts';
import { FailedSends } from './failed-sends.ts';
import { SendRoom } from './send-room.ts';

const UNLIMITED = new SendRoom(() => null);

test('a first copy that failed is tried again only once the folder has changed, even by the next engine', async () => {
  using world = await World.plain({ 'a.txt': 'one' });
  const fail = (code) => new CopyCheck().remember([world.copy], Promise.reject(new Failure(code, 'No.')));
  const start = () => new CopyCheck().beforeStart([world.copy], false, NEVER_ABORTED);
  await expect(fail('stopped')).rejects.toThrow('No.');
  await start();
  await expect(fail('sync_failed')).rejects.toThrow('No.');
  // Other programs change the free space of this disk.
  world.copy.updateFacts({ failedCopy: { ...world.copy.facts.failedCopy, hostRoom: 2 ** 50 } });
  world.restart();
  await expect(start()).rejects.toThrow(/^No. .*guesthouse folders retry task/);
  world.user({ 'b.txt': 'two' });
  await start();
});

test('a first copy that failed is tried again once an ignore file keeps small files out', async () => {
  using world = await World.plain({ 'a.jpg': 'photo', '.guesthouseignore': '*.raw\n' });
  const start = () => new CopyCheck().beforeStart([world.copy], false, NEVER_ABORTED);
  await expect(
    new CopyCheck().remember([world.copy], Promise.reject(new Failure('disk_full', 'No.'))),
  ).rejects.toThrow();
  world.copy.updateFacts({ failedCopy: { ...world.copy.facts.failedCopy, hostRoom: 2 ** 50 } });
  await expect(start()).rejects.toThrow('Nothing has changed since');
  world.user({ '.guesthouseignore': '*.jpg\n' });
  await start();
});

test('a file that could not be sent waits for room, a new version, or another change', async () => {
  using world = await World.plain({});
  world.user({ full: 'x'.repeat(100), denied: 'y' });
  await world.scan();
  let room = 10;
  const sends = new FailedSends(async () => room, UNLIMITED);
  const select = async () =>
    (await sends.select(world.copy, world.copy.ledger.unsent('', 9))).send.map(({ path }) => path);
  const failed = [
    { path: 'full', reason: 'No space left on device' },
    { path: 'denied', reason: 'Permission denied' },
  ];
  await sends.record(world.copy, failed);
  expect(await select()).toEqual([]);
  room = 99;
  expect(await select()).toEqual([]);
  room = 200;
  expect(await select()).toEqual(['full']);
  await sends.record(world.copy, failed);
  expect(await select()).toEqual([]);
  world.user({ full: 'shorter' });
  await world.scan();
  expect(await select()).toEqual(['denied', 'full']);
});

test('files that fit one at a time are not refused because they do not fit together', async () => {
  using world = await World.plain({});
  const size = 40 * 1024 * 1024;
  const batch = ['x', 'y', 'z'].map((path) => ({ ...emptyPathState(path), copy: `file:644:${size}:${path}` }));
  const sends = new FailedSends(async () => size * 1.5, UNLIMITED);
  const first = await sends.select(world.copy, batch);
  expect(first).toEqual({ send: batch.slice(0, 1), later: batch.slice(1), failed: [] });
  const full = new FailedSends(async () => size / 2, UNLIMITED);
  expect((await full.select(world.copy, first.later)).failed.map(({ path }) => path)).toEqual(['y', 'z']);
});

test("two tasks do not count on the same room of the host's, and small files do not use up its reserve", async () => {
  using world = await World.plain({});
  const MB = 1024 * 1024;
  const space = { free: 300 * MB, total: 100_000 * MB };
  const room = new SendRoom(() => space);
  const [first, second] = [1, 2].map(() => new FailedSends(async () => Number.POSITIVE_INFINITY, room));
  const select = (sends, size) => sends.select(world.copy, [{ ...emptyPathState('x'), copy: `file:644:${size}:x` }]);
  expect((await select(first, 30 * MB)).send).toHaveLength(1);
  expect((await select(second, 30 * MB)).failed).toEqual([
    { path: 'x', reason: expect.stringContaining('too little room') },
  ]);
  first.releaseRoom();
  expect((await select(second, 30 * MB)).send).toHaveLength(1);
  space.free = 200 * MB;
  expect((await select(second, MB)).send).toHaveLength(1);
  space.free = 128 * MB;
  expect((await select(second, MB)).send).toHaveLength(0);
});

test("a watcher's scan names a file that is too large, and takes that back once it has shrunk", async () => {
  using world = await World.plain({ video: 'short' });
  const scan = async (size) => {
    truncateSync(world.at('video'), size);
    await world.scan({ only: [''] });
    return world.copy.facts.unavailable.map(({ path }) => path);
  };
  expect([await scan(9 * 1024 ** 3), await scan(1)]).toEqual([['video'], []]);
});
