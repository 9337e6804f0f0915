import { execFileSync, spawn } from 'node:child_process';
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { sha256 } from '../../base/hash.ts';
import { WithholdingRules } from '../host/withholding/rules.ts';
import { asFile } from '../state/version.ts';
import { findDamagedChanges } from '../storage/damage.ts';
import { setDate } from '../testing/metadata.ts';
import { readTree } from '../testing/tree.ts';
import { World, withoutIgnoreFiles } from '../testing/world.ts';
import { collectChanges, UnknownCopyError } from './collect.ts';
import { createGuestCopy, hasGuestCopy } from './create-copy.ts';
import { FileService } from './file-service.ts';
import { sendPendingPaths } from './send.ts';

const PROGRAM = join(import.meta.dirname, '../../../../vm-images/guest/files');

const rules = await withoutIgnoreFiles();

/** Creates a folder whose copy is managed by the guest's real file service. */
async function copied(tree, prepare?, options = {}) {
  const hasIgnoreFile = '.gitignore' in tree;
  const world = new World(hasIgnoreFile ? options : { ...options, rules });
  onTestFinished(() => world[Symbol.dispose]());
  world.user(tree);
  prepare?.(world);
  const own = hasIgnoreFile ? await WithholdingRules.load(world.copy.host, []) : rules;
  const work = join(world.home, 'work');
  mkdirSync(work);
  const start = () =>
    new FileService(async () => {
      const env = { PATH: process.env.PATH, GUESTHOUSE_WORK: work, GUESTHOUSE_RUN: world.home };
      const child = spawn('python3', ['-X', 'utf8', '-ESB', PROGRAM], { env, stdio: ['pipe', 'pipe', 'inherit'] });
      onTestFinished(() => void child.kill());
      return Duplex.from({ readable: child.stdout, writable: child.stdin });
    });
  const files = start();
  await createGuestCopy(world.copy, null, files, own, { untouched: false, signal: NEVER_ABORTED, onProgress() {} });
  const sync = async () => {
    await world.scan();
    await collectChanges(world.copy, files, own);
    await sendPendingPaths(world.copy, files, { isExecutable: (path) => path === 'tracked.sh' });
  };
  return { world, work, root: join(work, 'folder'), start, sync };
}

test('the file service also works as a plain program, in any folder', async () => {
  const { world, work, root, start } = await copied({ 'a.txt': 'a', 'deep/b.txt': 'b' });
  const { copy } = world;
  expect({ ...readTree(root) }).toEqual(world.tree());

  writeFileSync(join(root, 'a.txt'), 'A');
  rmSync(join(root, 'deep/b.txt'));
  const files = start();
  expect(await hasGuestCopy(copy, files)).toBe(true);
  await collectChanges(copy, files, rules);
  expect(world.names()).toEqual(['a.txt', 'deep/b.txt']);

  renameSync(root, join(work, 'aside'));
  mkdirSync(root);
  await expect(collectChanges(copy, files, rules)).rejects.toBeInstanceOf(UnknownCopyError);
});

test('the copy has the true dates: at first, of what is added or only touched later, and after a discard', async () => {
  const dated = (world, dates) => {
    for (const [path, year] of Object.entries(dates)) setDate(world.at(path), `${year}-06-01T10:20:30.456Z`);
  };
  const { world, root, sync } = await copied({ first: '1', 'd/touched': '2', link: { link: 'first' } }, (made) =>
    dated(made, { first: 2015, 'd/touched': 2016, link: 2017, d: 2018 }),
  );
  const datesIn = (folder) => Object.keys(readTree(folder)).map((path) => [path, lstatSync(join(folder, path)).mtime]);
  const expectTrueDates = () =>
    expect(Object.fromEntries(datesIn(root))).toEqual(Object.fromEntries(datesIn(world.root)));
  expectTrueDates();

  world.user({ 'new/later': '3', 'd/beside': '4' });
  dated(world, { 'new/later': 2020, new: 2021, 'd/touched': 1969, 'd/beside': 2022, d: 2018 });
  await sync();
  expectTrueDates();

  writeFileSync(join(root, 'first'), 'edited');
  rmSync(join(root, 'd/touched'));
  await sync();
  world.discard();
  await sync();
  expectTrueDates();
  expect(world.names()).toEqual([]);
});

test('a file that the task dates, or moves, arrives with that date', async () => {
  const { world, root, sync } = await copied({ a: 'same', b: 'same' }, (made) => setDate(made.at('b'), '2019-01-02'));
  const { ino } = statSync(world.at('b'));
  writeFileSync(join(root, 'unpacked'), 'from an archive');
  setDate(join(root, 'unpacked'), '2001-02-03');
  renameSync(join(root, 'a'), join(root, 'y'));
  renameSync(join(root, 'b'), join(root, 'x'));
  await sync();
  await world.apply();
  expect(statSync(world.at('unpacked')).mtime).toEqual(new Date('2001-02-03'));
  expect(statSync(world.at('x'))).toMatchObject({ ino, mtime: new Date('2019-01-02') });
});

test.each([
  ['cut short', (path) => truncateSync(path, 3)],
  ['overwritten', (path) => writeFileSync(path, 'HOURS OF WORK')],
  ['deleted', (path) => rmSync(path)],
])('a change whose stored bytes were %s is held, and then collected again', async (_, damage) => {
  const { world, root, sync } = await copied({ report: 'old' });
  writeFileSync(join(root, 'report'), 'hours of work');
  await sync();
  damage(join(world.home, 'blobs', sha256('hours of work')));
  expect((await world.apply()).held).toEqual([{ path: 'report', reason: expect.stringMatching(/missing or damaged/) }]);
  expect(await findDamagedChanges(world.copy)).toMatchObject([{ path: 'report' }]);
  await sync();
  expect(await findDamagedChanges(world.copy)).toEqual([]);
  await world.apply();
  expect(world.tree()).toEqual({ report: 'hours of work' });
});

test.each([200, 255])(
  'folders of %i characters that nest past the longest path are listed, and the rest go on',
  async (length) => {
    const { world, root, sync } = await copied({});
    // A path this long can only be created or deleted by descending one directory at a time.
    const nest = 'import os\nfor _ in range(22): os.mkdir(name := "d" * %d); os.chdir(name)\nopen("deep", "w")';
    execFileSync('python3', ['-c', nest.replace('%d', `${length}`)], { cwd: root });
    try {
      writeFileSync(join(root, 'report.txt'), 'report');
      for (let round = 0; round < 2; round++) {
        await sync();
        expect(world.copy.facts.left).toMatchObject([{ reason: expect.stringMatching(/too long/) }]);
      }
      expect((await world.apply()).held).toEqual([]);
      expect(world.tree()['report.txt']).toBe('report');
      await sync();
      expect(world.names()).toEqual([]);
    } finally {
      execFileSync('rm', ['-r', root]);
    }
  },
);

const inCopy = (root, script) => execFileSync('bash', ['-c', script], { cwd: root });

test('a file that was moved to a path that stays in the sandbox is not deleted unasked', async () => {
  const names = ['deep', 'junk', 'notes', 'thesis'];
  const { world, root, sync } = await copied({
    '.gitignore': 'out/\n',
    ...Object.fromEntries(names.map((name) => [name, `text of ${name}`])),
  });
  const nest = `for level in $(seq 21); do mkdir ${'d'.repeat(200)}; cd d*/; done; mv ${root}/deep .`;
  inCopy(root, `mkdir -p out/in; mv thesis out/in/; mv notes credentials.json; rm junk; ${nest}`);
  onTestFinished(() => void inCopy(root, 'rm -r d*/'));
  await sync();
  const movedTo = (place) => expect.stringContaining(`The task moved this to "${place}`);
  const cautions = { deep: movedTo('ddd'), junk: null, notes: movedTo('credentials.json"'), thesis: movedTo('out"') };
  expect(world.cautions()).toMatchObject(cautions);

  inCopy(root, 'rm -r out; mv credentials.json notes.md');
  await sync();
  expect(world.cautions()).toMatchObject({ thesis: cautions.thesis, 'notes.md': null });
});

test("a database's log is collected although git ignores it, and asks if the user has kept it out", async () => {
  const { world, root, sync } = await copied({
    '.gitignore': '*-wal\n',
    '.guesthouseignore': 'kept.db-wal\n',
    'app.db': 'pages',
  });
  inCopy(root, 'for name in app.db-wal new.db new.db-wal kept.db kept.db-wal; do echo $name > $name; done');
  await sync();
  expect(world.cautions()).toEqual({
    'app.db-wal': null,
    'kept.db': expect.stringContaining('"kept.db-wal" belongs with this file'),
    'new.db': null,
    'new.db-wal': null,
  });
  world.user({ 'app.db': 'pages with my row' });
  await sync();
  expect([world.item('app.db').conflict, readTree(root)['app.db']]).toEqual([true, 'pages']);
});

test('no change that an older database finds in the sandbox is applied unasked, and later work is', async () => {
  const { world, root, sync } = await copied({ 'report.txt': 'applied' });
  rmSync(join(root, 'report.txt'));
  world.copy.updateFacts({ recheck: true });
  await sync();
  writeFileSync(join(root, 'later.txt'), 'later');
  await sync();
  expect(world.cautions()).toEqual({ 'later.txt': null, 'report.txt': expect.stringMatching(/database was replaced/) });
});

const modeAt = (path) => statSync(path).mode & 0o777;
const changedModes = (world) =>
  Object.fromEntries(world.copy.ledger.changed().map(({ path, copy }) => [path, asFile(copy).mode]));

/** Creates a folder of files with these permissions, each holding its own name. */
function copiedWithModes(modes, options?) {
  const names = Object.keys(modes);
  const prepare = (world) => {
    for (const name of names) {
      chmodSync(world.at(name), modes[name]);
      setDate(world.at(name), '2020-01-01');
    }
  };
  return copied(Object.fromEntries(names.map((name) => [name, name])), prepare, options);
}

/** Makes a file anew, as `git checkout` does. */
function recreate(root, name, mode, text = name) {
  rmSync(join(root, name));
  writeFileSync(join(root, name), text);
  chmodSync(join(root, name), mode);
}

test("a file that is made anew keeps the user's permissions, apart from whether it is executable", async () => {
  const modes = { shared: 0o664, private: 0o600, script: 0o775, edited: 0o664, promoted: 0o660 };
  const { world, root, sync } = await copiedWithModes(modes);
  for (const name of ['shared', 'private']) recreate(root, name, 0o644);
  for (const name of ['script', 'promoted']) recreate(root, name, 0o755);
  recreate(root, 'edited', 0o644, 'new');
  await sync();
  expect(changedModes(world)).toEqual({ edited: 0o664, promoted: 0o770 });
  await world.apply();
  world.copy.updateFacts({ recheck: true });
  await sync();
  expect([world.names(), modeAt(world.at('edited'))]).toEqual([[], 0o664]);
});

test('a chmod is a change, also to the default permissions, and stays one', async () => {
  const { world, root, sync } = await copiedWithModes({ a: 0o666, b: 0o644 });
  chmodSync(join(root, 'a'), 0o644);
  recreate(root, 'b', 0o600);
  await sync();
  writeFileSync(join(root, 'a'), 'edited');
  await sync();
  expect(changedModes(world)).toEqual({ a: 0o644, b: 0o600 });
});

test('on Windows only the read-only flag can change', async () => {
  const modes = { plain: 0o666, script: 0o666, locked: 0o444, lock: 0o666, unlock: 0o444 };
  const { world, root, sync } = await copiedWithModes(modes, { platform: 'win32' });
  for (const name of ['plain', 'locked']) recreate(root, name, 0o644);
  for (const [name, mode] of Object.entries({ script: 0o700, lock: 0o400, unlock: 0o644 }))
    chmodSync(join(root, name), mode);
  writeFileSync(join(root, 'added'), '', { mode: 0o755 });
  await sync();
  expect(changedModes(world)).toEqual({ added: 0o666, lock: 0o444, unlock: 0o666 });
});

test("on Windows a script stays executable in the copy when the user's version is sent", async () => {
  const modes = { 'own.sh': 0o666, 'tracked.sh': 0o666, plain: 0o666 };
  const { world, root, sync } = await copiedWithModes(modes, { platform: 'win32' });
  chmodSync(join(root, 'own.sh'), 0o777);
  for (const name of Object.keys(modes)) writeFileSync(world.at(name), 'mine');
  await sync();
  await sync();
  expect(Object.keys(modes).map((name) => modeAt(join(root, name)))).toEqual([0o777, 0o777, 0o666]);
  expect([world.names(), readFileSync(join(root, 'own.sh'), 'utf8')]).toEqual([[], 'mine']);
});

test("a new file that reaches the folder under the user's umask is no conflict", async () => {
  const { world, root, sync } = await copied({ a: 'a' });
  writeFileSync(join(root, 'added'), 'same', { mode: 0o644 });
  await sync();
  writeFileSync(world.at('added'), 'same');
  chmodSync(world.at('added'), 0o664);
  await sync();
  expect(world.names()).toEqual([]);
});
