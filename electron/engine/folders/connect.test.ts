import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { checkConnectable, nameFolder } from './connect.ts';
import { DIRECTORY, temporaryDirectory, writeTree } from './testing/tree.ts';

const top = temporaryDirectory();
const own = { 'the data folder': join(top, 'home/data'), 'the cache': join(top, 'later/not/yet') };
writeTree(top, {
  'home/data/blobs': DIRECTORY,
  'home/data-old': DIRECTORY,
  'app/.git/hooks': DIRECTORY,
  'app/file': 'text',
  later: DIRECTORY,
  shortcut: { link: 'app' },
  sneaky: { link: 'home/data' },
  loop: { link: 'loop' },
});
afterAll(() => rmSync(top, { recursive: true }));

test.each([
  ['missing', 'folder_missing'],
  ['app/file/below', 'folder_missing'],
  ['app/file', 'folder_refused'],
  ['app/.git/hooks', 'folder_refused'],
  ['home', 'folder_refused'],
  ['home/data', 'folder_refused'],
  ['home/data/blobs', 'folder_refused'],
  ['sneaky', 'folder_refused'],
  ['later', 'folder_refused'],
  ['loop', 'folder_refused'],
  ['nul\0', 'usage'],
])('%j is refused', async (path, code) => {
  await expect(checkConnectable(join(top, path), own)).rejects.toMatchObject({ code });
});

test('a folder is connected by its real, full path', async () => {
  expect(await checkConnectable(join(top, 'shortcut'), own)).toBe(join(top, 'app'));
  expect(await checkConnectable(join(top, 'home/data-old'), own)).toBe(join(top, 'home/data-old'));
  await expect(checkConnectable('app', own)).rejects.toMatchObject({ code: 'usage' });
});

test('nested and repeated folders are refused', () => {
  const others = [nameFolder('/a/b', false, [])];
  for (const path of ['/a', '/a/b', '/a/b/..c']) expect(() => nameFolder(path, false, others)).toThrow(/only one/);
  expect(nameFolder('/a/b2', true, others)).toEqual({ name: 'b2', path: '/a/b2', readOnly: true });
});

test('a folder beyond the limit is refused', () => {
  const folders = [];
  for (let count = 0; count < 32; count++) folders.push(nameFolder(`/f${count}`, false, folders));
  expect(() => nameFolder('/more', false, folders)).toThrow('A task can have 32 folders');
});

test('every folder gets a usable name of its own', () => {
  const folders = [];
  for (const path of ['/1/app', '/2/app', '/3/App', '/4/.app', '/5/a\nb', '/6/...', `/7/${'😀'.repeat(60)}`])
    folders.push(nameFolder(path, false, folders));
  expect(folders.map(({ name }) => name)).toEqual(['app', 'app-2', 'App-3', 'app-4', 'a_b', 'folder', '😀'.repeat(50)]);
});
