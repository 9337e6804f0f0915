import { expect, test } from 'vitest';
import { nameRestored } from '../../tasks/changes/listing.ts';
import { DIRECTORY } from '../testing/tree.ts';
import { World } from '../testing/world.ts';
import { toApplyArguments } from './review.ts';
import { toUndoArguments } from './undo.ts';

const START = { a: 'first', b: 'second', empty: '', 'old/c': 'third', 'old/deep/d': 'fourth', hollow: DIRECTORY };

test.each([
  ['a rename', 1, { a: 'z' }, {}],
  ['a rename of an empty file', 1, { empty: 'void' }, {}],
  ['renames into new folders', 2, { a: 'new/er/a', b: 'new/b' }, {}],
  ['a renamed folder', 2, { 'old/c': 'new/c', 'old/deep/d': 'new/deep/d' }, { 'old/deep': null, old: null }],
  ['a move onto another file', 2, { a: 'b' }, {}],
  ['a move and an edit', 2, { a: 'z' }, { z: 'edited' }],
  ['a file that becomes a folder', 2, {}, { a: DIRECTORY, 'a/inner': 'inner' }],
  ['empty folders', 2, {}, { hollow: null, 'new/hollow': DIRECTORY }],
])(
  '%s counts as %i in the review, on cards, in the history, and when it is taken back',
  async (_, count, moves, edits) => {
    using world = await World.plain(START);
    const copies = [world.copy];
    world.checkpoint();
    await world.move(moves);
    await world.agent(edits);
    world.checkpoint();
    const lists = { review: world.names(), card: toApplyArguments(copies, world.items()).changes };
    lists.rewound = world.rewind(1).restored;
    lists.forward = world.rewind(2).restored;
    world.discard();
    lists.restored = nameRestored(copies, () => [[world.copy, world.restore(world.trash()[0])]]).restored;
    lists.applied = (await world.apply()).applied;
    lists.history = world.history()[0].files;
    lists.undoCard = toUndoArguments(copies, world.latest()).changes;
    lists.undone = (await world.undo()).applied;
    expect(Object.entries(lists).filter(([, { length }]) => length !== count)).toEqual([]);
  },
);

test('the arguments of a rename name both of its ends, and those of its undo swap them', async () => {
  using world = await World.plain({ a: 'first' });
  const { base } = world.copy.ledger.get('a');
  await world.move({ a: 'z' });
  const rename = { kind: 'renamed', base, next: base };
  expect(toApplyArguments([world.copy], world.items()).changes).toEqual([{ ...rename, from: 'a', name: 'z' }]);
  await world.apply();
  expect(toUndoArguments([world.copy], world.latest()).changes).toEqual([{ ...rename, from: 'z', name: 'a' }]);
});
