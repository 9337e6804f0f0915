import { cpSync, mkdirSync, renameSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sha256 } from '../../base/hash.ts';
import { failing, never } from '../testing/disk.ts';
import { readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';
import { surveyFolder } from './survey.ts';

const NEVER = new AbortController().signal;
const hostPaths = (world) => world.states().flatMap(({ path, host }) => (host ? [path] : []));

/** Makes every file look a minute older, so that its stamp is trusted. Returns the files that get opened. */
function age(world) {
  const opened = [];
  world.disk.fault = (call, proceed) => {
    if (call.name === 'open') opened.push(call.path);
    const result = proceed();
    if (call.name === 'lstat') result.ctimeMs -= 60_000;
    return result;
  };
  return opened;
}

test.each(['renamed', 'swapped for an empty one'])('a folder that was %s pauses, and keeps the work', async (how) => {
  using world = await World.with({ a: 'a', 'd/b': 'b' });
  await world.agent({ a: 'edit' });
  const states = world.states();
  renameSync(world.root, join(world.home, 'away'));
  if (how !== 'renamed') mkdirSync(world.root);
  await expect(world.scan()).rejects.toMatchObject({ code: 'folder_missing' });
  await expect(world.apply()).rejects.toMatchObject({ code: 'folder_missing' });
  expect(world.states()).toEqual(states);
  cpSync(join(world.home, 'away'), world.root, { recursive: true });
  await world.scan();
  expect((await world.apply()).applied).toEqual(['a']);
});

test('a drive that goes away at any point of a scan deletes nothing', async () => {
  for (let at = 0, calls = 0; at <= calls; at++) {
    using world = await World.with({ a: 'a', 'd/b': 'b', 'd/e/c': 'c' });
    calls = 0;
    world.disk.fault = (_, proceed) => {
      if (calls++ === at) {
        renameSync(world.root, join(world.home, 'away'));
        mkdirSync(world.root);
      }
      return proceed();
    };
    await world.scan().catch((error) => expect(error.code).toMatch(/folder_missing/));
    expect(hostPaths(world)).toHaveLength(5);
  }
});

test('unreadable files and folders are reported, not counted as deleted, and never written over', async () => {
  using world = await World.with({ a: 'a', 'd/b': 'b', c: 'c' });
  await world.agent({ a: null, c: 'C' });
  world.disk.fault = failing('EACCES', ({ name, path }) => name !== 'lstat' && /folder\/[ad]$/.test(path));
  await world.scan();
  expect(world.copy.facts.unavailable).toEqual(['a', 'd'].map((path) => ({ path, reason: 'Permission was denied.' })));
  expect(hostPaths(world)).toHaveLength(4);
  expect((await world.apply()).applied).toEqual(['c']);
  world.disk.fault = null;
  await world.scan();
  expect(world.copy.facts.unavailable).toEqual([]);
});

test('a rewrite of the same size and time is seen, a touch is no change, and the rest is not read again', async () => {
  using world = await World.with({ a: 'aaaa', b: 'bbbb', c: 'cccc' });
  const opened = age(world);
  const [a, b] = ['a', 'b'].map((name) => join(world.root, name));
  utimesSync(a, 1000, 1000);
  await world.scan();
  const { ctimeMs } = await world.copy.host.stat('a');
  while ((await world.copy.host.stat('a')).ctimeMs === ctimeMs) {
    world.user({ a: 'AAAA' });
    utimesSync(a, 1000, 1000);
  }
  utimesSync(b, 2000, 2000);
  opened.length = 0;
  await world.scan();
  expect(opened.sort()).toEqual([a, b]);
  expect(world.copy.ledger.unsent('', 10)).toMatchObject([{ path: 'a', copy: `file:644:4:${sha256('AAAA')}` }]);
  expect(world.names()).toEqual([]);
});

test('files that cannot be read whole are named, never downloaded in bulk, and never deleted', async () => {
  const files = { 'd/cloud': 'c'.repeat(5000), 'd/short': 'short', 'd/hangs': 'hangs', 'd/empty': '' };
  using world = await World.with(files, { platform: 'darwin' });
  const opened = [];
  world.disk.fault = (call, proceed) => {
    const name = call.path.split('/').at(-1);
    if (call.name === 'open') opened.push(name);
    if (call.name === 'lstat' && name === 'cloud') return Object.assign(proceed(), { blocks: 0 });
    if (call.name === 'read' && name === 'short') return { ...proceed(), bytesRead: 0 };
    return call.name === 'read' && name === 'hangs' ? never() : proceed();
  };
  world.disk.io.readTimeoutMs = 20;
  expect((await surveyFolder(world.stores.db, world.copy.host, NEVER)).withheld).toMatchObject(
    ['d/cloud', 'd/hangs', 'd/short'].map((path) => ({ path, overridable: false })),
  );
  await world.scan();
  expect(world.copy.facts.unavailable.map(({ path }) => path)).toEqual(['d/cloud', 'd/hangs', 'd/short']);
  await world.agent({ d: null, 'e/empty': '' });
  expect((await world.apply()).applied).toEqual(['e/empty']);
  const { 'd/empty': _, ...rest } = files;
  expect(readTexts(world.root)).toEqual({ ...rest, 'e/empty': '' });
  expect(opened).not.toContain('cloud');
  expect(opened.filter((name) => name === 'hangs')).toHaveLength(1);
});

test('an ignored tree is never walked', async () => {
  using world = await World.with({ '.gitignore': 'dist/', 'dist/a/b': '1', 'node_modules/x/y': '2', '.git/a': '3' });
  const touched = [];
  world.disk.fault = (call, proceed) => {
    if (/(dist|node_modules|\.git)\//.test(call.name === 'readdir' ? `${call.path}/` : call.path)) touched.push(call);
    return proceed();
  };
  await world.scan();
  expect(touched).toEqual([]);
  expect(hostPaths(world)).toEqual(['.gitignore']);
});

test('a scan by hints follows new, removed and swapped directories', async () => {
  using world = await World.with({ 'site/in/old': 'old', 'next/in/new': 'new', 'site-2/x': 'x' });
  rmSync(join(world.root, 'site'), { recursive: true });
  renameSync(join(world.root, 'next'), join(world.root, 'site'));
  world.user({ 'a/b/c': 'deep' });
  await world.scan({ only: [''] });
  expect(hostPaths(world).sort()).toEqual(Object.keys(world.tree()).sort());
});

test('a folder that an apply made on its way is missed when the user deletes it', async () => {
  using world = await World.with({ 'd/old': 'old' });
  await world.agent({ 'd/new': 'new' });
  world.user({ d: null });
  await world.scan();
  await world.apply();
  world.user({ d: null });
  await world.scan();
  expect(hostPaths(world)).toEqual([]);
});

test('a scan tells its progress and can be cancelled', async () => {
  using world = await World.with({});
  world.user({ 'a/b/c': 'x' });
  const cancel = new AbortController();
  await expect(world.scan({ signal: cancel.signal, onProgress: () => cancel.abort() })).rejects.toThrow(/abort/);
});
