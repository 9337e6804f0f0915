import { closeSync, openSync, readdirSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { loadCopies } from '../../copy.ts';
import { readTreeMetadata, stampTree, withoutInodes } from '../../testing/metadata.ts';
import { TASK, World } from '../../testing/world.ts';
import { withDirectCalls } from './direct.ts';

test('direct calls apply and undo every kind of change, hold an open file, and leave no descriptor', async ({
  skip,
}) => {
  const large = (letter) => letter.repeat(300_000);
  const start = { a: 'old', b: '', big: large('o'), 'gone/x': 'x', link: { link: 'a' }, moves: 'moves', open: 'log' };
  using world = await World.plain(start, (made) => stampTree(made.root));
  const edits = { a: 'new', b: 'b', big: large('n'), link: { link: 'b' }, 'to/moves': 'moves', 'to/new': '' };
  await world.agent({ ...edits, gone: null, moves: null, open: 'new' });
  [world.copy] = loadCopies({ ...world.stores, io: undefined }, TASK);
  const { host } = world.copy;
  skip((await withDirectCalls(host)) === host, 'The temporary directory is not on a local Linux disk.');
  const countDescriptors = () => readdirSync('/proc/self/fd').length;
  const [tree, metadata, descriptors] = [world.tree(), withoutInodes(readTreeMetadata(world.root)), countDescriptors()];

  const writer = openSync(world.at('open'), 'a');
  expect((await world.apply()).held).toEqual([{ path: 'open', reason: expect.stringMatching(/open for writing/) }]);
  closeSync(writer);
  expect(world.tree()).toEqual({ ...edits, to: expect.anything(), open: 'log' });
  expect((await world.undo()).held).toEqual([]);
  expect([world.tree(), withoutInodes(readTreeMetadata(world.root))]).toEqual([tree, metadata]);
  expect(world.copy.host).toBe(host);
  await vi.waitFor(() => expect(countDescriptors()).toBeLessThanOrEqual(descriptors));
});
