import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { githubToken, privateKey } from '../../electron/engine/folders/testing/secrets.ts';
import { createRepository } from '../support/failing-test.ts';
import { filesIn, git, writeFiles } from '../support/world.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, chooseFolder, dialog, enterPath, region, row } from './screen.ts';

const item = (scope, name) => scope.getByRole('listitem', { name, exact: true });
const entry = (scope, name) => scope.getByRole('row').filter({ hasText: name });

test('a new task shows what each folder would bring, takes overrides, and its start can be cancelled', async ({
  app,
  scenario,
}) => {
  const { world, peer } = scenario;
  const many = Array.from({ length: 1100 }, (_, at) => [`node_modules/${at}.js`, 'x'.repeat(100)]);
  const shop = world.folder('shop', {
    ...Object.fromEntries(many),
    '.env': 'TOKEN=1\n',
    '.gitignore': 'dist\n',
    'dist/app.js': 'x'.repeat(2048),
    'index.js': 'one\n',
    'drafts/idea.md': 'two\n',
  });
  const manuals = world.folder('manuals', { 'guide.md': 'Read me.\n' });
  await peer.call('model/save', { provider: 'compatible', name: 'mock' });
  await button(app, 'New task').click();
  await chooseFolder(app, 'Choose folder', shop);
  const first = item(app, 'shop');
  await expect(first).toContainText('3 files (13 bytes) go in. 3 paths are withheld.');
  await expect(entry(first, '.env')).toContainText('Likely a secret8 bytes');
  await expect(entry(first, 'node_modules/')).toContainText('over 97.7 KB');
  await chooseFolder(app, 'Add folder', manuals);
  await item(app, 'manuals').getByLabel('Read-only').check();
  await expect(item(app, 'manuals')).toContainText('1 file (9 bytes) goes in. Nothing is withheld.');
  await captureScreenshots(app, 'survey');

  await expect(first).toContainText("sent to the model's provider");
  await button(first, 'Let in .env').click();
  await expect(entry(first, '.env')).toContainText('Let in by you');
  await button(first, 'Let in dist').click();
  await expect(entry(first, 'dist')).toContainText('Let in by you');
  await first.getByLabel('Path to keep out').fill('../elsewhere');
  await button(first, 'Keep out').click();
  await expect(first.getByRole('alert')).toContainText('not a path inside the folder');
  await first.getByLabel('Path to keep out').fill('drafts');
  await button(first, 'Keep out').click();
  await expect(entry(first, 'drafts/')).toContainText('Kept out by you');
  await button(first, 'Reset .env').click();
  await expect(entry(first, '.env')).toContainText('Likely a secret');
  await app.reload();
  await expect(first).toContainText('3 files (2 KB) go in.');
  await captureScreenshots(app, 'overrides');

  await chooseFolder(app, 'Add folder', join(shop, 'drafts'));
  await expect(item(app, 'drafts').getByRole('alert')).toContainText('lies inside');
  await button(app, 'Remove drafts').click();
  await app.getByLabel('Request').fill('Read the manuals');
  await button(app, 'Start').click();
  const cancel = button(app, 'Cancel starting the sandbox');
  await cancel.waitFor();
  await captureScreenshots(app, 'starting');
  await cancel.click();
  await expect(region(app, 'Chat')).toContainText('Stopped.');
  await expect(region(app, 'Protection')).toContainText('Virtual machine: off');

  await test.step('so can a start that only the terminal asked for', async () => {
    await button(app, 'Terminal').click();
    await cancel.click();
    await expect(region(app, 'Terminal')).toContainText('stopped before it was ready');
    await expect(region(app, 'Protection')).toContainText('Virtual machine: off');
  });

  const task = (await peer.call('task/list', {})).find(({ title }) => title === 'Read the manuals');
  expect(task.folders).toEqual([
    { name: 'shop', path: shop, readOnly: false },
    { name: 'manuals', path: manuals, readOnly: true },
  ]);
  await peer.call('task/remove', { task: task.id, yes: true });
});

test('a repository is added to a task, gives its work as a branch, and goes to the trash when removed', async ({
  app,
  scenario,
}) => {
  const { world, task } = scenario;
  const repository = createRepository(world);
  for (const text of [`import os\nTOKEN = "${githubToken()}"\n`, 'import os\n']) {
    git(writeFiles(repository, { 'deploy.py': text }), 'add', 'deploy.py');
    git(repository, 'commit', '-qm', 'Deploy');
  }
  writeFiles(repository, { '.env': 'TOKEN=1\n', 'notes.txt': `Log in with\n\n${privateKey()}` });
  const [folders, changes] = [dialog(app, 'Folders'), region(app, 'Changes')];
  await button(app, 'Folders').click();
  await chooseFolder(app, 'Add folder…', repository);
  await expect(entry(dialog(app, 'Connect this folder?'), '.env')).toContainText('Likely a secret');
  await captureScreenshots(app, 'add-folder');
  await button(app, 'Connect').click();
  await expect(dialog(app, 'Connect this folder?')).toBeHidden();
  await expect(item(folders, 'checkout')).toContainText("2 paths are withheld, and 1 secret in git's history.");
  await expect(entry(folders, 'notes.txt')).toContainText('a private key on line 3');
  await expect(entry(folders, 'deploy.py')).toContainText('a GitHub token on line 2, in commit');
  await captureScreenshots(app, 'folders');
  await button(folders, 'Let in notes.txt').click();
  await expect(entry(folders, 'notes.txt')).toContainText('Let in by you');
  for (const access of ['Read-only', 'Read-write']) {
    await item(folders, 'checkout').getByLabel(access).click();
    await expect(item(folders, 'checkout').getByLabel(access)).toBeChecked();
    expect((await world.cli('folders', task))[1].readOnly).toBe(access === 'Read-only');
  }
  await button(folders, 'Done').click();

  await world.sh(
    task,
    'cd /work/checkout; test ! -e .env; test -e notes.txt; echo hi > NEWS; git add NEWS; git commit -qm "Add news"',
  );
  await expect(row(changes, 'checkout/NEWS')).toBeVisible();
  await expect(changes).toContainText(/1 commit in checkout.*Add news/);
  await button(changes, 'Take checkout as a branch…').click();
  await app.getByLabel('Branch name').fill('main');
  await button(app, 'Make the branch').click();
  await expect(app.getByRole('dialog').getByRole('alert')).toContainText('exists already');
  await captureScreenshots(app, 'branch-name');
  await app.getByLabel('Branch name').fill('news');
  await app.getByLabel('Branch name').press('Enter');
  await expect(changes).toContainText('The branch news in checkout is up to date');
  await captureScreenshots(app, 'branch');
  expect(git(repository, 'log', '-1', '--format=%s', 'news')).toBe('Add news\n');
  await world.sh(task, 'echo more >> /work/checkout/NEWS');
  const before = filesIn(repository);
  expect(before.NEWS).toBeUndefined();

  await button(app, 'Folders').click();
  await button(folders, 'Remove checkout').click();
  await expect(dialog(app, 'Remove this folder?')).toContainText('all tasks of this project');
  await captureScreenshots(app, 'remove-folder');
  await button(app, 'Remove').click();
  await expect(dialog(app, 'Remove it with its work?').getByRole('listitem').first()).toContainText('never applied');
  await captureScreenshots(app, 'remove-folder-loss');
  await button(app, 'Remove anyway').click();
  await expect(folders.getByRole('listitem')).toHaveCount(1);
  await expect(app.getByRole('dialog')).toHaveCount(1);
  expect(await world.sh(task, 'ls /work')).not.toContain('checkout');
  await captureScreenshots(app, 'folder-removed');
  await button(folders, 'Restore').click();
  await expect(item(folders, 'checkout')).toBeVisible();
  await button(folders, 'Done').click();
  await expect(row(changes, 'checkout/NEWS')).toBeVisible();
  await scenario.peer.call('folder/remove', { task, name: 'checkout', yes: true });
  expect(filesIn(repository)).toEqual(before);
});

test('a folder that does not fit names its largest parts, and one click keeps them out', async ({ app, scenario }) => {
  const { world, peer } = scenario;
  const [films, dumps] = [
    world.folder('films', { 'raw/day 1.mov': '', 'cut.mov': '' }),
    world.folder('dumps', { 'all.sql': '' }),
  ];
  for (const path of [join(films, 'raw/day 1.mov'), join(films, 'cut.mov'), join(dumps, 'all.sql')])
    truncateSync(path, 20 * 1024 ** 3);
  await button(app, 'Folders').click();
  await button(app, 'Add folder…').click();
  const chooser = dialog(app, 'Choose a folder');
  await enterPath(chooser, join(dumps, 'missing'));
  await button(chooser, 'Use this folder').click();
  await chooser.getByRole('alert').waitFor();
  await enterPath(chooser, dumps);
  await button(chooser, 'Go').click();
  await expect(chooser).toContainText('There are no folders inside this one.');
  await expect(chooser.getByRole('alert')).toBeHidden();
  await button(chooser, 'Use this folder').click();
  await expect(dialog(app, 'Connect this folder?').getByRole('alert')).toContainText('all.sql (20 GB)');
  await captureScreenshots(app, 'add-too-large');
  await button(app, 'Keep out and connect').click();
  await expect(entry(item(dialog(app, 'Folders'), 'dumps'), 'all.sql')).toContainText('Kept out by you');
  await button(app, 'Done').click();

  await peer.call('model/save', { provider: 'compatible', name: 'mock' });
  await button(app, 'New task').click();
  await chooseFolder(app, 'Choose folder', films);
  await expect(item(app, 'films').getByRole('alert')).toContainText('raw/day 1.mov (20 GB)');
  await app.getByLabel('Request').fill('List the films');
  await button(app, 'Start').click();
  await button(app, 'Keep out and start').waitFor();
  await expect(app.getByRole('alert')).toHaveCount(1);
  await captureScreenshots(app, 'too-large');
  await button(app, 'Keep out and start').click();
  await expect(region(app, 'Chat')).toContainText('List the films');
});
