import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { systemError } from '../testing/disk.ts';
import { readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';

const onWindows = (tree) => World.plain(tree, undefined, { platform: 'win32', lacks: ['exchange'] });
const HELD_CALLS = ['rename', 'renameExclusive', 'unlink', 'rmdir'];

/** Refuses the first call that `matches` picks, and runs `meanwhile`. */
function holdOnce(world, matches, meanwhile) {
  let hasHeld = false;
  world.disk.fault = (call, proceed) => {
    if (hasHeld || !call.path.startsWith(world.root) || !matches(call)) return proceed();
    hasHeld = true;
    meanwhile();
    throw systemError('EBUSY');
  };
}

/** Writes to the temporary file that holds this text, as a program could that has followed it there. */
function editDisplaced(world, text) {
  const [name] = Object.entries(readTexts(world.root)).find(([, each]) => each === text);
  world.user({ [name]: 'edited' });
}

test('an apply and its undo get past a scanner that holds every file at first', async () => {
  const before = { edited: 'old', 'gone/deleted': 'deleted', from: 'moved' };
  using world = await onWindows(before);
  await world.move({ from: 'to' });
  await world.agent({ edited: 'new', gone: null, added: 'added' });
  const seen = new Set();
  world.disk.fault = ({ name, path }, proceed) => {
    const isFirst = !seen.has(name + path);
    seen.add(name + path);
    if (isFirst && name === 'findWriter') return 'another program';
    if (isFirst && HELD_CALLS.includes(name) && path.startsWith(world.root)) throw systemError('EPERM');
    return proceed();
  };
  expect((await world.apply()).held).toEqual([]);
  expect(world.tree()).toEqual({ edited: 'new', to: 'moved', added: 'added' });
  seen.clear();
  expect((await world.undo()).held).toEqual([]);
  expect(readTexts(world.root)).toEqual(before);
});

test.each([
  ['replaced', { a: 'new' }, 'rename', 1],
  ['deleted', { a: null }, 'rename', 0],
  ['moved', { a: null, b: 'old' }, 'renameExclusive', 0],
])('a file that is edited while it waits to be %s stays as the user left it', async (_, work, call, skipped) => {
  using world = await onWindows({ a: 'old' });
  await world.agent(work);
  let count = 0;
  holdOnce(
    world,
    ({ name }) => name === call && count++ === skipped,
    () => world.user({ a: 'edited' }),
  );
  expect((await world.apply()).applied).toEqual([]);
  expect(world.tree()).toEqual({ a: 'edited' });
});

test.each([{}, { a: 'old' }])('a file that appears while the new version waits is kept, beside %j', async (before) => {
  using world = await onWindows(before);
  await world.agent({ a: 'new' });
  holdOnce(
    world,
    ({ name }) => name === 'renameExclusive',
    () => world.user({ a: 'mine' }),
  );
  expect((await world.apply()).applied).toEqual([]);
  const { a, ...others } = world.tree();
  expect([a, Object.values(others)]).toEqual(['mine', Object.values(before)]);
});

test.each([
  ['renameExclusive', ['edited']],
  ['unlink', ['edited', 'new']],
])('the old file is not deleted if it is written to while %s waits', async (call, kept) => {
  using world = await onWindows({ a: 'old' });
  await world.agent({ a: 'new' });
  holdOnce(
    world,
    ({ name }) => name === call,
    () => editDisplaced(world, 'old'),
  );
  await world.apply();
  expect(Object.values(world.tree()).sort()).toEqual(kept);
  expect(readdirSync(world.root).filter((name) => name.endsWith('.tmp'))).toEqual([]);
});

test('files that stay locked are held, and only the first few are waited for', async () => {
  const names = ['a', 'b', 'c', 'd', 'e'];
  using world = await onWindows(Object.fromEntries(names.map((name) => [name, name])));
  await world.agent(Object.fromEntries(names.map((name) => [name, null])));
  const attempts = new Map();
  world.disk.fault = ({ name, path }, proceed) => {
    if (name !== 'rename' || !path.startsWith(world.root)) return proceed();
    attempts.set(path, (attempts.get(path) ?? 0) + 1);
    throw systemError('EBUSY');
  };
  expect((await world.apply()).held.map(({ reason }) => reason)).toEqual(
    names.map(() => expect.stringContaining('open and locked')),
  );
  expect([...attempts.values()]).toEqual([8, 8, 8, 1, 1]);
  expect(Object.keys(world.tree())).toEqual(names);
});
