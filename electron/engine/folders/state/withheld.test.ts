import { renameSync, truncateSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { HostFolder, REAL_FILE_SYSTEM } from '../host/folder.ts';
import { scanHost } from '../host/scan.ts';
import { surveyFolder } from '../host/survey.ts';
import { WithholdingRules } from '../host/withholding/rules.ts';
import { listScanNotices } from '../scan-notices.ts';
import { failing } from '../testing/disk.ts';
import { githubToken, privateKey } from '../testing/secrets.ts';
import { trustNewStamps } from '../testing/settled.ts';
import { World, withoutIgnoreFiles } from '../testing/world.ts';
import { asFile } from './version.ts';
import { updateWithheldPaths } from './withheld.ts';

async function worldWith(tree) {
  const world = await World.with(tree);
  onTestFinished(() => world[Symbol.dispose]());
  return world;
}

const inSandbox = (world) =>
  Object.fromEntries(
    world
      .states()
      .flatMap(({ path, guest }) => (asFile(guest) && path[0] !== '.' ? [[path, world.textOf(guest)]] : [])),
  );

test('a file leaves the copy when it is given a secret, and comes back when that is gone', async () => {
  const world = await worldWith({ 'notes.txt': `Steps\n\n${privateKey()}`, 'app.py': 'clean', '.env': 'A=1' });
  expect(inSandbox(world)).toEqual({ 'app.py': 'clean' });
  expect(listScanNotices({}, world.copy)).toEqual([expect.stringContaining(': notes.txt (a private key on line 3). ')]);

  const before = world.copy.facts;
  world.user({ 'app.py': githubToken(), 'notes.txt': 'Steps' });
  await world.scan({ only: [''] });
  world.send();
  expect(inSandbox(world)).toEqual({ 'notes.txt': 'Steps' });
  expect(world.names()).toEqual([]);
  expect(world.copy.facts.secrets).toEqual([
    { path: '.env', reason: 'Likely a secret' },
    { path: 'app.py', reason: 'Likely a secret: a GitHub token on line 1' },
  ]);
  expect(listScanNotices(before, world.copy)).toEqual([expect.stringContaining('app.py')]);
  expect(listScanNotices(world.copy.facts, world.copy)).toEqual([]);
});

test("a secret in a database's log keeps the database out, and one at the end of a large file is found", async () => {
  const large = `${'a line of a long log\n'.repeat(900_000)}${githubToken()}`;
  const world = await worldWith({
    'app.db': 'pages\0',
    'app.db-wal': `\0${githubToken()}\0`,
    'app.db-shm': '\0',
    large,
  });
  expect(inSandbox(world)).toEqual({});
  expect(world.copy.facts.secrets.at(-1).reason).toContain('line 900001');
});

test.each([
  ['is listed', { '.guesthouseignore': 'a.txt\nd\n' }],
  ['comes under rules that cannot be read', { '.guesthouseignore': { link: 'nowhere' } }],
])('a changed path that %s leaves the sandbox, and its change stays whole', async (_, rules) => {
  const world = await worldWith({ 'a.txt': 'a', 'd/b': 'b', 'd/c': 'c', 'd/untouched': 'u' });
  const work = { 'a.txt': 'A', 'd/b': 'B', 'd/c': null, 'd/new/e': 'E' };
  await world.agent(work);
  world.user(rules);
  await world.sync();
  expect(inSandbox(world)).toEqual({});
  expect(world.items()).toMatchObject(
    Object.keys(work).map((name) => ({ name, conflict: false, verdict: { effect: 'ask', source: 'mode' } })),
  );

  world.user({ 'd/b': 'mine' });
  await world.sync();
  expect(world.item('d/b').conflict).toBe(true);
  world.discard(['d/b']);
  expect((await world.apply(['a.txt'])).applied).toEqual(['a.txt']);
  await world.undo();
  await world.sync();
  expect(inSandbox(world)).toEqual({});
  expect(world.tree()).toMatchObject({ 'a.txt': 'a', 'd/b': 'mine', 'd/c': 'c' });

  world.user({ '.guesthouseignore': null });
  await world.sync();
  expect(inSandbox(world)).toEqual({ 'a.txt': 'A', 'd/b': 'mine', 'd/new/e': 'E', 'd/untouched': 'u' });
  expect(world.items().map(({ name, conflict }) => conflict || name)).toEqual(['a.txt', 'd/c', 'd/new/e']);
});

test('discarding a change never gives the sandbox the secret that the user has written there since', async () => {
  const world = await worldWith({ 'app.py': 'old' });
  await world.agent({ 'app.py': 'new' });
  world.user({ 'app.py': githubToken() });
  await world.sync();
  expect(world.item('app.py').conflict).toBe(true);
  world.discard();
  world.send();
  expect(inSandbox(world)).toEqual({});
  await world.sync();
  expect(inSandbox(world)).toEqual({});
});

test.each([
  ['open', 'd/app.py'],
  ['readdir', 'd'],
])('a file that is let in again stays out while %s of %s fails, since it has not been searched', async (call, path) => {
  trustNewStamps();
  const world = await worldWith({ 'd/app.py': 'old' });
  await world.agent({ 'd/app.py': 'new' });
  await world.apply();
  world.user({ '.guesthouseignore': 'app.py\n' });
  await world.sync();
  world.user({ 'd/app.py': githubToken() });
  await world.sync();
  world.user({ '.guesthouseignore': null });
  world.disk.fault = failing('EIO', (each) => each.name === call && each.path === world.at(path));
  await world.sync();
  expect(inSandbox(world)).toEqual({});
  world.disk.fault = null;
  await world.sync();
  expect(inSandbox(world)).toEqual({});
  world.user({ 'd/app.py': 'clean again' });
  await world.sync();
  expect(inSandbox(world)).toEqual({ 'd/app.py': 'clean again' });
});

test("a test key that the task wrote stays in its copy after the apply, until the user's own secret joins it", async () => {
  const world = await worldWith({ a: 'a' });
  const key = privateKey();
  await world.agent({ 'fixture.txt': key });
  await world.apply();
  await world.sync();
  expect(inSandbox(world)).toEqual({ a: 'a', 'fixture.txt': key });
  world.user({ 'fixture.txt': key + githubToken() });
  await world.sync();
  expect(inSandbox(world)).toEqual({ a: 'a' });
});

test('files that an earlier version let in unsearched are searched, and taken out', async () => {
  const world = await worldWith({ 'app.py': githubToken() });
  await scanHost(world.copy, await WithholdingRules.load(world.copy.host, [{ path: 'app.py', choice: 'include' }]));
  world.send();
  expect(Object.keys(inSandbox(world))).toEqual(['app.py']);
  world.stores.db.run('DELETE FROM searched_contents');
  world.copy.updateFacts({ searchedWith: undefined });
  world.restart();
  await world.sync();
  expect(inSandbox(world)).toEqual({});
});

test('a folder that is moved in brings its ignore file along, also between whole scans', async () => {
  const world = await worldWith({ 'd/a': 'a', 'staged/.guesthouseignore': 'b\n', 'staged/b': 'b' });
  const rules = await WithholdingRules.load(world.copy.host, []);
  await scanHost(world.copy, rules);
  world.user({ d: null });
  renameSync(world.at('staged'), world.at('d'));
  await scanHost(world.copy, rules, { only: [''] });
  world.send();
  expect(Object.keys(inSandbox(world))).toEqual(['d/.guesthouseignore']);
});

test('a change to what an ignore file links to always asks', async () => {
  const world = await worldWith({
    '.guesthouseignore': { link: 'config/ai' },
    'config/ai': 'private\n',
    'app.py': 'a',
  });
  await world.agent({ 'config/ai': '', 'config/other': '' });
  expect(world.cautions()).toEqual({
    'config/ai': expect.stringContaining('read as an ignore file'),
    'config/other': null,
  });
});

test('a survey reads an unchanged file once, and of a picture only the start', async () => {
  const world = await worldWith({ 'a.txt': 'a', 'b.txt': githubToken(), 'photo.jpg': '\xff\xd8\xff\0' });
  truncateSync(world.at('photo.jpg'), 5_000_000);
  let bytes = 0;
  const host = new HostFolder(world.root, {
    ...REAL_FILE_SYSTEM,
    // Files that changed a moment ago are read again, since their times prove nothing.
    lstat: async (path) => Object.assign(await REAL_FILE_SYSTEM.lstat(path), { ctimeMs: 0 }),
    async open(path, flags) {
      const file = await REAL_FILE_SYSTEM.open(path, flags);
      const read = (buffer) => file.read(buffer).finally(() => (bytes += buffer.length));
      return { read, close: () => file.close() };
    },
  });
  const withheld = async () => (await surveyFolder(world.stores.db, host, NEVER_ABORTED)).withheld;
  expect(await withheld()).toMatchObject([{ path: 'b.txt', line: 1, secret: true, overridable: true }]);
  expect(bytes).toBe(1 + 40 + 8192);
  world.restart();
  expect(await withheld()).toMatchObject([{ path: 'b.txt', line: 1 }]);
  expect(bytes).toBe(1 + 40 + 8192);
});

test('whatever is done in whatever order, the sandbox never holds what is kept out, and keeping out costs no change', async () => {
  const PATHS = ['a', 'd/b', 'd/e/c'];
  const path = fc.constantFrom(...PATHS);
  const step = fc.oneof(
    fc.tuple(fc.constantFrom('agent edits', 'agent deletes', 'user edits', 'user writes a secret'), path),
    fc.tuple(fc.constant('rules'), fc.subarray(['a', 'd', 'c'])),
    fc.tuple(fc.constantFrom('apply', 'undo', 'discard', 'rewind', 'restore', 'restart')),
  );
  const rules = await withoutIgnoreFiles();
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 6, maxLength: 14 }), async (steps) => {
      using world = await World.with(Object.fromEntries(PATHS.map((name) => [name, 'first'])), { rules });
      const own = await WithholdingRules.load(world.copy.host, []);
      const work = () => world.items().map(({ name, state, conflict }) => [name, state.copy, conflict]);
      let listed = [];
      for (const [count, [what, argument]] of steps.entries()) {
        const before = work();
        const isInCopy = typeof argument === 'string' && argument in inSandbox(world);
        if (what === 'agent edits' && isInCopy) await world.agent({ [argument]: `agent ${count}` });
        if (what === 'agent deletes' && isInCopy) await world.agent({ [argument]: null });
        if (what === 'user edits') world.user({ [argument]: `user ${count}` });
        if (what === 'user writes a secret') world.user({ [argument]: githubToken(`${count}`) });
        if (what === 'rules') listed = argument;
        world.user({ '.guesthouseignore': listed.join('\n') });
        if (what === 'apply') await world.apply();
        if (what === 'undo' && world.latest()) await world.undo();
        if (what === 'discard') world.discard();
        if (what === 'rewind') world.rewind(0);
        if (what === 'restore') for (const entry of world.trash()) if (entry.kind === 'discard') world.restore(entry);
        if (what === 'restart') world.restart();
        // As in the engine, what an operation changed is sent before the next scan.
        if (what !== 'rules' && !what.startsWith('user')) await updateWithheldPaths(world.copy, own);
        else {
          own.refresh();
          await scanHost(world.copy, own);
        }
        world.send();
        world.checkpoint();
        if (what === 'rules') expect(work()).toEqual(before);
        for (const [name, text] of Object.entries(inSandbox(world))) {
          expect(name.split('/').filter((part) => listed.includes(part))).toEqual([]);
          expect(text).not.toContain('ghp_');
        }
      }
    }),
    { numRuns: 40, seed: 1 },
  );
});

test.each(['applied', 'cleaned'])(
  "a merge with the user's secret never reaches the sandbox, also once the file is %s",
  async (then) => {
    const lines = (first, last) => `${first}\n1\n2\n3\n4\n5\n6\n7\n${last}\n`;
    const world = await worldWith({ 'app.py': lines('a', 'z') });
    await world.agent({ 'app.py': lines('b', 'z') });
    await world.apply();
    await world.agent({ 'app.py': lines('c', 'z') });
    world.user({ 'app.py': lines('b', githubToken()) });
    await world.sync();
    await world.resolve('app.py', 'merge');
    if (then === 'applied') await world.apply();
    else world.user({ 'app.py': lines('b', 'z') });
    await world.sync();
    expect(inSandbox(world)).toEqual({});
  },
);
