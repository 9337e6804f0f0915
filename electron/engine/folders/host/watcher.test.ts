import { execFileSync } from 'node:child_process';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { asFile } from '../state/version.ts';
import { World, withoutIgnoreFiles } from '../testing/world.ts';
import { listKnownDirectories, scanHost } from './scan.ts';
import { FolderWatcher } from './watcher.ts';

const PATIENCE = { timeout: 30_000, interval: 20 };

async function watching(world, onFailure = () => {}, isWithheld = (path) => path.startsWith('node_modules')) {
  const watcher = new FolderWatcher({ root: world.root, isWithheld, onHint() {}, onFailure });
  onTestFinished(() => watcher.close());
  await vi.waitUntil(() => watcher.takeHints() !== 'all', PATIENCE);
  return watcher;
}

function saveByRename(path, text) {
  writeFileSync(`${path}.part`, text);
  renameSync(`${path}.part`, path);
}

test('hints alone lead to edits, deletions, new deep directories and saves by rename', async () => {
  using world = await World.with({ 'a/edited': '1', 'b/saved': '2', 'c/gone': '3', 'node_modules/x': '4' });
  const watcher = await watching(world);
  const sees = (sizes) =>
    vi.waitFor(async () => {
      const hints = watcher.takeHints();
      expect(hints).not.toBe('all');
      await world.scan({ only: hints });
      const files = world.states().filter(({ host }) => host?.startsWith('file'));
      expect(Object.fromEntries(files.map(({ path, host }) => [path, Number(host.split(':')[2])]))).toEqual(sizes);
    }, PATIENCE);
  world.user({ 'a/edited': '11', 'c/gone': null, 'n/e/w/deep': '1', 'node_modules/y': '5' });
  saveByRename(join(world.root, 'b/saved'), '222');
  await sees({ 'a/edited': 2, 'b/saved': 3, 'n/e/w/deep': 1 });
  world.user({ 'n/e/w/deep': '1111' });
  await sees({ 'a/edited': 2, 'b/saved': 3, 'n/e/w/deep': 4 });
});

test('a watcher that starts from the directories of an earlier scan also covers those that the next scan finds', async () => {
  using world = await World.with({ 'kept/in/x': '1', 'gone/x': '1' });
  world.user({ gone: null, 'kept/in/new/deep/x': '1' });
  const second = world.addTask('second');
  const known = listKnownDirectories(second);
  expect(known).toEqual(['', 'gone', 'kept', 'kept/in']);
  const watcher = new FolderWatcher({ root: world.root, known, isWithheld: () => false, onHint() {}, onFailure() {} });
  onTestFinished(() => watcher.close());
  await watcher.ready;
  watcher.takeHints();
  const visited = await scanHost(second, await withoutIgnoreFiles());
  const sees = (path, size) =>
    vi.waitFor(async () => {
      const hints = watcher.takeHints();
      expect(hints).not.toBe('all');
      await scanHost(second, await withoutIgnoreFiles(), { only: hints });
      expect(asFile(second.ledger.get(path).host).size).toBe(size);
    }, PATIENCE);
  // No watch sees this edit, since it comes between the scan and the watch.
  world.user({ 'kept/in/new/deep/x': '22' });
  watcher.watchMissing(visited);
  await sees('kept/in/new/deep/x', 2);
  for (const path of ['kept/in/x', 'kept/in/new/deep/x']) {
    world.user({ [path]: '333' });
    await sees(path, 3);
  }
});

test('a directory is watched after it was moved, made anew or let in', async () => {
  using world = await World.with({ 'old/in/x': '1', 'again/in/x': '1', 'out/in/x': '1' });
  let withheld = 'out';
  const watcher = await watching(world, undefined, (path) => path === withheld);
  const hinted = (directories) => {
    const hints = new Set();
    return vi.waitFor(
      () =>
        expect([...hints.add(watcher.takeHints())].flatMap((some) => [...some])).toEqual(
          expect.arrayContaining(directories),
        ),
      PATIENCE,
    );
  };
  const directories = ['new/in', 'again/in', 'out/in'];
  renameSync(world.at('old'), world.at('new'));
  world.user({ again: null });
  world.user({ 'again/in/x': '1' });
  withheld = '';
  watcher.recheck();
  await hinted(directories);
  // Events arrive in order, so none from above is left after this one.
  world.user({ last: '1' });
  await hinted(['']);
  for (const directory of directories) world.user({ [`${directory}/x`]: '2' });
  await hinted(directories);
});

test('an edit of an ignore file asks for a full scan', async () => {
  using world = await World.with({ 'a/x': '1' });
  const watcher = await watching(world);
  world.user({ 'a/.gitignore': 'x' });
  await vi.waitUntil(() => watcher.takeHints() === 'all', PATIENCE);
});

test('a failure is told once, and scans then find all that no event told of', async () => {
  using world = await World.with({});
  const told = [];
  const watcher = await watching(world, (reason) => told.push(reason));
  watcher.fail('the limit of watches is reached');
  watcher.fail('again');
  for (let n = 0; n < 500; n++) {
    mkdirSync(join(world.root, `d${n}`));
    saveByRename(join(world.root, `d${n}/file`), `${n}`);
  }
  expect([watcher.takeHints(), watcher.takeHints(), told]).toEqual(['all', 'all', ['the limit of watches is reached']]);
  await world.scan();
  expect(world.states()).toHaveLength(1000);
});

test.skipIf(process.platform === 'win32')(
  '20,000 files are watched and scanned with 256 descriptors',
  () => {
    using world = new World();
    for (let n = 0; n < 5000; n++) {
      const directory = join(world.root, `${n % 50}/${n}`);
      mkdirSync(directory, { recursive: true });
      for (const name of 'abcd') writeFileSync(join(directory, name), name);
    }
    const program = join(import.meta.dirname, '../testing/crowded.ts');
    const args = ['-c', 'ulimit -n 256 && exec "$@"', 'sh', process.execPath, program, world.root, '49/4999'];
    const output = execFileSync('sh', args, { encoding: 'utf8', timeout: 170_000 });
    expect(JSON.parse(output)).toEqual({ paths: 25_050, unavailable: [], spawned: 'yes' });
  },
  180_000,
);
