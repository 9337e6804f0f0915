import { execFileSync } from 'node:child_process';
import { chmodSync, linkSync, statSync, symlinkSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { loadCopies } from '../copy.ts';
import { findExposure } from '../templates/seen-files.ts';
import { failing } from '../testing/disk.ts';
import { githubToken } from '../testing/secrets.ts';
import { scanSettled, trustNewStamps } from '../testing/settled.ts';
import { DIRECTORY } from '../testing/tree.ts';
import { TASK, World } from '../testing/world.ts';
import { toDirectoryDigest } from './directory-digest.ts';
import { EntryReader } from './entry-reader.ts';
import { ReadAhead } from './read-ahead.ts';
import { scanHost } from './scan.ts';
import { saveOverride } from './withholding/overrides.ts';
import { WithholdingRules } from './withholding/rules.ts';

// A scan passes over each directory whose digest it, or another copy's scan, has recorded.

const TREE = {
  '.gitignore': '*.log\n',
  '.guesthouseignore': 'pay\nshortcut\n',
  'src/deep/a': 'aaaa',
  'src/deep/b': 'b',
  'src/deep/run.log': 'log',
  'src/deep/pay': 'pay',
  'src/deep/token': githubToken(),
  'src/deep/node_modules/x': 'x',
  'src/data/rows.db': 'rows',
  'src/data/rows.db-wal': 'log',
  'src/bare/HEAD': 'ref',
  'src/bare/objects/1': '1',
  'src/empty': DIRECTORY,
  'src/odd/\uf7ff': 'a name that is not UTF-8',
};

const git = (world, ...args) => execFileSync('git', args, { cwd: world.root });

async function settledWorld(tree = TREE, prepare = (_) => {}) {
  trustNewStamps();
  const world = new World();
  world.user(tree);
  prepare(world);
  await scanSettled(world, world.copy);
  world.send();
  return world;
}

/** Returns all that a scan has told a copy. */
function seenBy(world, copy) {
  const { secrets, keptOut, rules, unavailable, warnings } = copy.facts;
  const paths = world
    .states(copy)
    .flatMap(({ path, host, copy, stamp, time, links }) => (host ? { path, host, copy, stamp, time, links } : []));
  return { paths, secrets, keptOut, rules, unavailable, warnings };
}

function rewriteKeepingTime(world) {
  world.user({ 'src/deep/a': 'AAAA' });
  utimesSync(world.at('src/deep/a'), 1000, 1000);
}

test.each([
  [
    'a rewrite of the same size and time',
    rewriteKeepingTime,
    (world) => utimesSync(world.at('src/deep/a'), 1000, 1000),
  ],
  ['new permissions', (world) => chmodSync(world.at('src/deep/a'), 0o755)],
  ['a new file in an empty directory', (world) => world.user({ 'src/empty/new': 'new' })],
  ['a deleted directory', (world) => world.user({ 'src/deep': null })],
  ['an edit of a file whose name is not UTF-8', (world) => world.user({ 'src/odd/\uf7ff': 'edited' })],
  ['a hard link from outside', (world) => linkSync(world.at('src/deep/a'), join(world.home, 'other'))],
  ['a secret that is added', (world) => world.user({ 'src/deep/b': githubToken('b') })],
  ['a secret that is removed', (world) => world.user({ 'src/deep/token': 'clean' })],
  ["a secret in a database's log", (world) => world.user({ 'src/data/rows.db-wal': githubToken('wal') })],
  ['a new line in an ignore file above', (world) => world.user({ '.gitignore': '*.log\nb\n' })],
  ['a line that an ignore file has lost', (world) => world.user({ '.gitignore': '' })],
  ['a new ignore file above the folder', (world) => writeFileSync(join(world.home, '.guesthouseignore'), 'b')],
  ['an ignore file that cannot be read', (world) => world.user({ 'src/.guesthouseignore': '\0' })],
  ['a listed link that gets a target', (world) => symlinkSync('src/deep/b', world.at('shortcut'))],
  ['a directory that becomes a repository', (world) => world.user({ 'src/bare/refs': DIRECTORY })],
  ['a choice to keep a file out', () => [{ path: 'src/deep/b', choice: 'exclude' }]],
  ['a choice to let a secret in', () => [{ path: 'src/deep/token', choice: 'include' }]],
  [
    'an ignored file that git no longer tracks',
    (world) => void git(world, 'rm', '-q', '--cached', 'src/deep/run.log'),
    (world) => [git(world, 'init', '-q'), git(world, 'add', '-f', 'src/deep/run.log', 'src/deep/a')],
  ],
  [
    'a filter that begins to encrypt',
    (world) => void git(world, 'config', 'filter.crypt.clean', 'cat'),
    (world) => [git(world, 'init', '-q'), world.user({ '.gitattributes': 'b filter=crypt' })],
  ],
])('after %s, a rescan and a new task find what a first scan finds', async (_, edit, prepare = undefined) => {
  using world = await settledWorld(TREE, prepare);
  const before = seenBy(world, world.copy);
  const choices = edit(world) ?? [];
  using reference = new World({ root: world.root });
  await scanSettled(reference, reference.copy, choices);
  const expected = seenBy(reference, reference.copy);
  expect(expected.paths).not.toEqual(before.paths);

  // These copies use the real file system, and so the synchronous calls of a local disk.
  const load = (task) => loadCopies({ ...world.stores, io: undefined }, task)[0];
  for (const task of ['second', TASK, 'third', TASK]) {
    if (task !== TASK) world.addTask(task);
    const copy = load(task);
    await scanSettled(world, copy, choices);
    expect(seenBy(world, copy), task).toEqual(expected);
  }
});

test('in unchanged directories, a rescan and a second task judge only what is withheld, and open nothing', async () => {
  using world = await settledWorld({ 'a/b/c': 'c', 'a/b/token': githubToken(), 'a/venv/x': 'x', d: 'd' });
  const touched = [];
  world.disk.fault = (call, proceed) => {
    if (call.name === 'open') touched.push(call.path);
    return proceed();
  };
  for (const copy of [world.copy, world.addTask('second')]) {
    const rules = await WithholdingRules.load(copy.host, []);
    const judged = vi.spyOn(rules, 'getReasonForEntry');
    await scanHost(copy, rules);
    expect(judged.mock.calls.map(([path]) => path).sort()).toEqual(['a/b/token', 'a/venv']);
    expect(world.states(copy).map(({ path }) => path)).toEqual(['a', 'd', 'a/b', 'a/b/c']);
  }
  expect(touched).toEqual([]);
});

test('a directory with a file that has just changed gets no digest, since a second write could keep its stamp', async () => {
  using world = await World.with({ 'd/a': 'aaaa' });
  const stamp = statSync(world.at('d/a'));
  world.user({ 'd/a': 'AAAA' });
  world.disk.fault = ({ name, path }, proceed) => (name === 'lstat' && path.endsWith('d/a') ? stamp : proceed());
  await world.scan();
  expect(world.textOf(world.copy.ledger.get('d/a').host)).toBe('AAAA');
});

test('a file that could not be read is tried again', async () => {
  using world = await settledWorld({});
  world.user({ 'd/a': 'a' });
  world.disk.fault = failing('EIO', ({ name }) => name === 'open');
  await world.scan();
  world.disk.fault = null;
  await world.scan();
  expect(world.textOf(world.copy.ledger.get('d/a').host)).toBe('a');
});

test('a database is withheld for a secret in its log, although the first search of the log failed', async () => {
  using world = await settledWorld({});
  world.user({ 'd/rows.db': 'rows', 'd/rows.db-wal': githubToken() });
  let opens = 0;
  world.disk.fault = failing('EIO', ({ name, path }) => name === 'open' && path.endsWith('-wal') && opens++ === 0);
  await world.scan();
  await world.scan();
  expect(world.copy.ledger.get('d/rows.db').host).toBeNull();
});

test("a secret that was let in counts as seen by each task's machine", async () => {
  using world = await settledWorld({});
  world.user({ 'd/token': githubToken() });
  for (const copy of [world.copy, world.addTask('second')]) {
    await scanSettled(world, copy, [{ path: 'd/token', choice: 'include' }]);
    expect(await findExposure(world.stores.db, { task: copy.task }, [world.root])).toContain('d/token');
  }
});

test('a ledger that has come to differ from an unchanged directory is corrected', async () => {
  using world = await settledWorld({ 'd/a': 'a' });
  const { ledger } = world.copy;
  const right = ledger.get('d/a').host;
  ledger.update('d/a', (state) => ({ ...state, host: null, stamp: null }));
  await world.scan();
  expect(ledger.get('d/a').host).toBe(right);
});

test('an unchanged file is withheld once a hard link to it is kept out in another folder', async () => {
  using other = new World();
  using world = await settledWorld({ 'd/a': 'a', 'd/b': 'b' }, (each) => linkSync(each.at('d/b'), other.at('pay')));
  await saveOverride(world.stores.db, other.copy.host, { connected: other.root, entry: 'pay', choice: 'exclude' });
  await world.scan();
  expect(world.states().flatMap(({ path, host }) => (host ? path : []))).toEqual(['d', 'd/a']);
});

test('the worker that reads ahead gives the digests that a scan records', async () => {
  using world = await settledWorld();
  const { copy } = world;
  const records = copy.ledger.directories.listScanRecords();
  using ahead = new ReadAhead(world.root, [...records.keys(), 'src/gone']);
  await ahead.finished;
  const reader = new EntryReader(copy, copy.host, await WithholdingRules.load(copy.host, []), true, () => {});
  for (const directory of ['', 'src/deep', 'src/empty']) {
    const { names, stamps } = ahead.take(directory);
    expect(names).toEqual(await copy.host.list(directory));
    expect(toDirectoryDigest(reader.getFingerprint(directory, names), stamps)).toBe(records.get(directory).digest);
  }
  expect([ahead.take('src/odd'), ahead.take('src/gone')]).toEqual([null, null]);
});

test('inside one huge file, a scan reports the bytes that it has read and can be stopped', async () => {
  using world = await World.with({});
  world.user({ huge: '' });
  truncateSync(world.at('huge'), 2 ** 32);
  const stop = new AbortController();
  const reported = [];
  const onProgress = (_, bytes) => reported.push(bytes) === 2 && stop.abort();
  await expect(world.scan({ signal: stop.signal, onProgress })).rejects.toThrow(/abort/);
  expect(reported).toEqual([2 ** 24, 2 ** 25]);
  expect(world.states()).toEqual([]);
});
