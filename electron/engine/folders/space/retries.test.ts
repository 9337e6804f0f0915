import { expect, test } from 'vitest';
import { Failure } from '../../../protocol/failure.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { World } from '../testing/world.ts';
import { CopyCheck } from './copy-check.ts';
import { FailedSends } from './failed-sends.ts';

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

test('a file that could not be sent waits for room, a new version, or another change', async () => {
  using world = await World.plain({});
  world.user({ full: 'x'.repeat(100), denied: 'y' });
  await world.scan();
  let room = 10;
  const sends = new FailedSends(async () => room);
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
