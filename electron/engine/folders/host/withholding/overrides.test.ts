import { linkSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { NEVER_ABORTED } from '../../../base/abort.ts';
import { githubToken } from '../../testing/secrets.ts';
import { World } from '../../testing/world.ts';
import { HostFolder } from '../folder.ts';
import { surveyFolder } from '../survey.ts';
import { listOverrides, saveOverride } from './overrides.ts';

function folderWith(tree) {
  const world = new World();
  onTestFinished(() => world[Symbol.dispose]());
  world.user(tree);
  const { db } = world.stores;
  const choose = (choice, entry, connected = world.root) =>
    saveOverride(db, world.copy.host, { connected, entry, choice });
  const withheld = async (root = world.root) => {
    const result = await surveyFolder(db, new HostFolder(root), NEVER_ABORTED);
    return result.withheld.map(({ path }) => path).sort();
  };
  return { world, choose, withheld };
}

test('a path is kept out, and the choice dropped again, however it is typed', async () => {
  const path = 'Büro/Gehälter [1].txt'.normalize('NFD');
  const { world, choose, withheld } = folderWith({
    [path]: 'x',
    'Büro/a.md': 'x',
    link: { link: 'Büro'.normalize('NFD') },
  });
  const alias = join(world.home, 'alias');
  symlinkSync(world.root, alias);
  const typed = path.normalize('NFC');
  for (const entry of [
    ...[
      typed,
      typed.toUpperCase(),
      `./${typed}`,
      `/${typed}`,
      ` "${typed}" `,
      typed.replace('/', '\\'),
      typed.replace(' ', '\\ '),
    ],
    ...[
      `x/../${typed}`,
      typed.replace('/', '//'),
      join(world.root, typed),
      join(alias, typed),
      pathToFileURL(world.at(path)).href,
    ],
    ...[
      'Gehälter [1].txt',
      'link/Gehälter [1].txt',
      '*.txt',
      '*.TXT',
      '**/Geh*',
      'Büro/*.{txt,csv}',
      join(world.root, 'Büro/*.txt'),
    ],
  ]) {
    await choose('exclude', entry, alias);
    expect(await withheld(), entry).toEqual([path]);
    await choose('default', entry, alias);
    expect(listOverrides(world.stores.db, world.root), entry).toEqual([]);
  }
});

test('a name at the top keeps out only that, and what is outside the folder is refused', async () => {
  const { world, choose, withheld } = folderWith({ 'src/a': 'x', 'lib/src/a': 'x' });
  await choose('exclude', 'src/');
  expect(await withheld()).toEqual(['src']);
  for (const entry of [
    '../other',
    '/etc/passwd',
    '~/other',
    `${world.root}-beside/a`,
    'C:\\other',
    '.',
    world.root,
    ' ',
  ])
    await expect(choose('exclude', entry), entry).rejects.toMatchObject({ code: 'usage' });
});

test('a pattern lets in what is ignored, and a secret only goes in by its own name', async () => {
  const tree = { '.gitignore': '*.log\nout/\n', 'a.log': 'x', 'b.log': githubToken(), 'out/a': 'x', 'out/.env': 'x' };
  const { choose, withheld } = folderWith(tree);
  await choose('include', '*.log');
  await choose('include', 'out/**');
  expect(await withheld()).toEqual(['b.log', 'out/.env']);
  await choose('include', 'B.LOG');
  await choose('exclude', '*.log');
  expect(await withheld()).toEqual(['a.log', 'out/.env']);
});

test('what is kept out of a folder stays out when a folder above or below it is connected', async () => {
  const { world, choose, withheld } = folderWith({ 'app/a': 'x', 'app/b.csv': 'x', 'app/c': 'x', 'hr/deep/a': 'x' });
  for (const entry of ['app/a', '*.csv', 'hr']) await choose('exclude', entry);
  expect(await withheld(world.at('app'))).toEqual(['a', 'b.csv']);
  expect(await withheld(world.at('hr/deep'))).toEqual(['a']);
  expect((await withheld(world.home)).filter((path) => path.startsWith('folder'))).toEqual([
    'folder/app/a',
    'folder/app/b.csv',
    'folder/hr',
  ]);
});

test("what is kept out stays out under an editor's name for it, another name, and when it or its folder moves", async () => {
  const { world, choose, withheld } = folderWith({
    'app/pay.csv': 'x',
    'app/pay.csv~': 'x',
    'app/.pay.csv.swp': 'x',
    'app/old/a': 'x',
  });
  await choose('exclude', 'app/pay.csv');
  expect(await withheld()).toEqual(['app/.pay.csv.swp', 'app/pay.csv', 'app/pay.csv~']);
  world.user({ 'app/pay.csv~': null, 'app/.pay.csv.swp': null, saved: 'y' });
  renameSync(world.at('saved'), world.at('app/pay.csv'));
  await withheld();

  renameSync(world.at('app/pay.csv'), world.at('app/old/2025.csv'));
  await world.sync();
  expect(world.copy.ledger.listGuestPaths().sort()).toEqual(['app', 'app/old', 'app/old/a']);
  linkSync(world.at('app/old/2025.csv'), world.at('link'));
  renameSync(world.root, `${world.root}-renamed`);
  expect(await withheld(`${world.root}-renamed`)).toEqual(['app/old/2025.csv', 'link']);
});

test('a listed link keeps out what it leads to, and a copy of a repository stays out', async () => {
  const repository = { 'backup.git/HEAD': 'x', 'backup.git/objects/a': 'x', 'backup.git/refs/a': 'x' };
  const { withheld } = folderWith({
    '.guesthouseignore': 'hr/\n',
    hr: { link: 'data/staff' },
    'data/staff/a': 'x',
    ...repository,
  });
  expect(await withheld()).toEqual(['backup.git', 'data/staff']);
});
