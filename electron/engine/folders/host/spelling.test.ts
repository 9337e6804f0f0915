import { execFileSync } from 'node:child_process';
import { renameSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { composePath } from '../state/paths.ts';
import { readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';

const decompose = (text) => text.normalize('NFD');
const [FOLDER, FILE, OTHER] = ['B\u00fcro', 'B\u00fcro/caf\u00e9.txt', 'B\u00fcro/\u00e9t\u00e9.txt'];
const ON_DISK = { [decompose(FILE)]: 'old', [decompose(OTHER)]: 'other' };

const git = (world, ...args) => execFileSync('git', args, { cwd: world.root });
const paths = (world) => world.states().flatMap(({ path, copy }) => (copy ? path : []));
/** Reads the real files under composed names, and fails if one is there in both forms. */
function readComposed(world) {
  const files = Object.entries(readTexts(world.root)).filter(([path]) => !path.startsWith('.git/'));
  const composed = Object.fromEntries(files.map(([path, text]) => [path.normalize(), text]));
  expect(Object.keys(composed)).toHaveLength(files.length);
  return composed;
}

/** Creates a repository as on a Mac, with the decomposed names that apps write. Nothing has been scanned yet. */
function onMac(options = {}) {
  const world = new World({ findsEitherForm: true, ...options });
  onTestFinished(() => world[Symbol.dispose]());
  world.user(ON_DISK);
  git(world, 'init', '-q', '--template=');
  git(world, 'config', 'core.precomposeUnicode', 'true');
  return world;
}

test('names are composed as macOS composes them', () => {
  expect(composePath('e\u0301/\u1112\u1161\u11ab \u2126\uf900')).toBe('\u00e9/\ud55c \u2126\uf900');
});

test.each([
  [
    'an edit and a new file',
    { [FILE]: 'new', [`${FOLDER}/a`]: 'a' },
    { [FILE]: 'new', [OTHER]: 'other', [`${FOLDER}/a`]: 'a' },
  ],
  ['a deleted folder', { [FOLDER]: null }, {}],
  ['a file in place of the folder', { [FOLDER]: 'file' }, { [FOLDER]: 'file' }],
  ['a move', { [FILE]: null, moved: 'old' }, { moved: 'old', [OTHER]: 'other' }],
  ['a decomposed new file', { 'n\u0303': 'n' }, { [FILE]: 'old', [OTHER]: 'other', '\u00f1': 'n' }],
  ['a respelling', { [FILE]: null, [`${FOLDER}/cafe\u0301.txt`]: 'new' }, { [FILE]: 'new', [OTHER]: 'other' }],
])("the copy has git's spelling, and %s is applied and undone", async (_, work, expected) => {
  const world = onMac();
  await world.sync();
  expect(paths(world)).toEqual([FOLDER, FILE, OTHER]);
  await world.agent(work);
  const inCopy = paths(world);
  expect((await world.apply()).held).toEqual([]);
  await world.sync();
  expect([readComposed(world), paths(world), world.names()]).toEqual([expected, inCopy, []]);
  expect((await world.undo()).held).toEqual([]);
  expect(readComposed(world)).toEqual({ [FILE]: 'old', [OTHER]: 'other' });
});

test('a crash at any point of an apply loses and doubles nothing', async () => {
  for (let point = 0, crashed = true; crashed; point += 3) {
    const world = onMac();
    await world.sync();
    await world.agent({ [FILE]: 'new', [OTHER]: null });
    crashed = await world.crash(point, () => world.apply());
    await world.recover();
    await world.sync();
    expect((await world.apply()).held).toEqual([]);
    expect([readComposed(world), paths(world)]).toEqual([{ [FILE]: 'new' }, [FOLDER, FILE]]);
  }
});

test("the user's edit is found from a hint in the disk's spelling, and conflicts with the task's", async () => {
  const world = onMac();
  await world.sync();
  await world.agent({ [FILE]: 'new' });
  world.user({ [decompose(FILE)]: 'mine' });
  await world.scan({ only: [decompose(FOLDER)] });
  expect(world.item(FILE).conflict).toBe(true);
});

test('a second file in the other form is held, and the first is kept', async () => {
  const world = onMac();
  await world.sync();
  await world.agent({ [`${FOLDER}/cafe\u0301.txt`]: 'twin' });
  expect((await world.apply()).held).toMatchObject([{ reason: expect.stringContaining('collides') }]);
  expect(readComposed(world)[FILE]).toBe('old');
});

test('a task that already has the decomposed names keeps them, with its changes', async () => {
  const world = onMac();
  git(world, 'config', 'core.precomposeUnicode', 'false');
  await world.sync();
  await world.agent({ [decompose(FILE)]: 'new' });
  git(world, 'config', 'core.precomposeUnicode', 'true');
  await world.sync();
  expect(paths(world)).toEqual([FOLDER, FILE, OTHER].map(decompose));
  expect(await world.apply()).toMatchObject({ applied: [decompose(FILE)], held: [] });
});

test('a name that git tracks decomposed stays so', async () => {
  const world = onMac();
  git(world, '-c', 'core.precomposeUnicode=false', 'add', decompose(FILE));
  await world.sync();
  expect(paths(world)).toContain(decompose(FILE));
});

test('on a disk that tells the forms apart, no name is respelled', async () => {
  const world = onMac({ findsEitherForm: false });
  await world.sync();
  expect(paths(world)).toEqual([FOLDER, FILE, OTHER].map(decompose));
  renameSync(world.at(decompose(FOLDER)), world.at(FOLDER));
  await world.sync();
  expect(paths(world)[0]).toBe(FOLDER);
});
