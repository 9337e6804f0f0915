import { expect, test } from 'vitest';
import { expandSelection } from './selection.ts';

const change = (name, more = {}) => {
  const [folder, ...rest] = name.split('/');
  return { name, folder, path: rest.join('/'), group: name, ...more };
};
const all = [
  change('home/notes'),
  change('home/notes/a'),
  change('home/b', { from: 'notes/b' }),
  change('home/notes-old/c'),
  change('home/shop.db'),
  change('home/shop.db-wal', { group: 'home/shop.db' }),
  change('work/shop.db'),
];

test.each([
  ['home/notes', {}, ['home/notes', 'home/notes/a', 'home/b']],
  ['home/notes/a', {}, ['home/notes/a']],
  ['home/shop.db-wal', {}, ['home/shop.db-wal', 'home/shop.db']],
  ['home/shop.db', { hunk: 0 }, ['home/shop.db']],
  ['work/shop.db', {}, ['work/shop.db']],
])('a selection of %s %o names all that the engine would take with it', (name, more, expected) => {
  const selection = { changes: all.filter((each) => each.name === name), names: [name], ...more };
  expect(expandSelection(selection, all).changes.map((each) => each.name)).toEqual(expected);
});
