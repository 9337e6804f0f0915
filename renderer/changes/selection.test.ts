import { expect, test } from 'vitest';
import { widened } from './selection.ts';

test('a selection names all that the engine would take with it', () => {
  const all = [{ name: 'notes' }, { name: 'notes/a' }, { name: 'b', from: 'notes/b' }, { name: 'notes-old/c' }];
  const reach = (change) => widened({ changes: [change], names: [change.name] }, all).changes.map(({ name }) => name);
  expect([reach(all[0]), reach(all[1])]).toEqual([['notes', 'notes/a', 'b'], ['notes/a']]);
});
