import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { createWorld, until } from './support/world.ts';

// A draft is a task that gets ready while the user still types their request.

let world: ReturnType<typeof createWorld>;
let app = null;
let folders = null;

const vms = async () => (await world.cli('engine', 'status')).vms;
const directories = () =>
  readdirSync(join(world.home, 'tasks'), { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? entry.name : [],
  );

beforeEach(async () => {
  world = createWorld();
  folders = [{ path: world.folder('notes', { 'a.txt': 'a' }) }];
  await world.cli('tasks');
  app = (await world.connect()).peer;
});
afterEach(() => world.dispose());

test('a task gets ready unseen, and is taken only with the same folders', async () => {
  await app.call('task/warm', { folders });
  const [draft] = directories();
  const warm = await vms();
  expect(warm.map((vm) => vm.task)).toEqual([draft]);
  expect([await world.cli('tasks'), await app.call('task/search', { text: 'notes' })]).toEqual([[], []]);

  const other = await app.call('task/create', { folders: [{ ...folders[0], readOnly: true }] });
  expect(other.sandbox.state).toBe('off');
  writeFileSync(join(folders[0].path, 'a.txt'), 'edited since');
  const taken = await app.call('task/create', { folders, mode: 'ask' });
  const task = taken.id;
  expect(taken).toMatchObject({ id: draft, mode: 'ask', sandbox: { state: 'ready' } });
  expect((await app.call('task/list', {})).map(({ id }) => id)).toEqual([task, other.id]);
  expect(await world.sh(task, 'cat a.txt')).toBe('edited since');
  expect(await vms()).toEqual(warm);
});

test('a draft is not taken once a file has been kept out', async () => {
  const path = world.folder('private', { 'lists/customers.csv': 'names' });
  app.call('task/warm', { folders: [{ path }] }).catch(() => {});
  const draft = await until(() => directories()[0]);
  writeFileSync(join(path, '.guesthouseignore'), 'customers.csv');
  const { id } = await app.call('task/create', { folders: [{ path }] });
  expect([id === draft, existsSync(join(world.home, 'tasks', draft))]).toEqual([false, false]);
});

test('a draft is gone with its machine after other folders are chosen, and after a crash', async () => {
  const { id: task } = await app.call('task/create', { folders: [] });
  const drafts = () => directories().filter((name) => name !== task);
  app.call('task/warm', { folders }).catch(() => {});
  const first = await until(() => drafts()[0]);
  app.call('task/warm', { folders: [{ path: world.folder('other') }] }).catch(() => {});
  await until(() => drafts().length === 1 && drafts()[0] !== first);
  await world.crash();
  expect(await world.cli('tasks')).toMatchObject([{ id: task }]);
  // A new engine answers while it is still deleting.
  await until(() => readdirSync(join(world.home, 'tasks')).every((name) => name === task), 30);
});
