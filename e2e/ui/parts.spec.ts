import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect } from '@playwright/test';
import { filesIn, writeFiles } from '../support/world.ts';
import { test } from './fixtures.ts';
import { button, picture, region, returnToWindow, row } from './screen.ts';

/** Thirty numbered lines, with some replaced. */
const lines = (edits = {}) => Array.from({ length: 30 }, (_, at) => `${edits[at + 1] ?? at + 1}\n`).join('');

test('hunks are applied and discarded singly, and never once the file has moved on', async ({ app, desk }) => {
  const { world, task, folder } = desk;
  const changes = region(app, 'Changes');
  const file = row(changes, 'list.txt');
  writeFiles(folder, { 'list.txt': lines() });
  await world.sh(task, `sed -i 's/^1$/first/; s/^15$/middle/; s/^30$/last/' list.txt`);
  await expect(button(file, /^Apply part/)).toHaveCount(3);
  await picture(app, 'hunks');
  await button(file, 'Apply part 2').click();
  await expect(changes).toContainText('Applied one part of list.txt');
  expect(filesIn(folder)['list.txt']).toBe(lines({ 15: 'middle' }));
  await expect(button(file, /^Apply part/)).toHaveCount(2);

  await button(file, 'Discard part 2').click();
  await picture(app, 'discard-hunk');
  await world.sh(task, `sed -i 's/^last$/later/' list.txt`);
  await button(app.getByRole('dialog'), 'Discard').click();
  await expect(changes.getByRole('alert')).toContainText('no longer the ones you saw, so nothing was done');
  await expect(file.locator('.added')).toContainText(['first', 'later']);

  await button(file, 'Discard part 2').click();
  await button(app.getByRole('dialog'), 'Discard').click();
  await expect(file.locator('.added')).toHaveCount(1);
  expect(await world.sh(task, 'cat list.txt')).toBe(lines({ 1: 'first', 15: 'middle' }));
});

test('a conflict is merged or ends with my version, and an undo that spares my edit says so', async ({ app, desk }) => {
  const { world, task, folder } = desk;
  const changes = region(app, 'Changes');
  const [apart, clash] = [row(changes, 'apart.txt'), row(changes, 'clash.txt')];
  writeFiles(folder, { 'apart.txt': lines(), 'clash.txt': 'base\n' });
  await world.sh(task, `sed -i 's/^30$/theirs/' apart.txt; echo theirs | tee clash.txt > extra.txt`);
  writeFiles(folder, { 'apart.txt': lines({ 1: 'mine' }), 'clash.txt': 'mine\n' });
  await returnToWindow(app);
  await expect(button(apart, 'Merge both…')).toBeVisible();
  await expect(clash.locator('.removed')).toContainText('mine');
  await expect(button(clash, 'Merge both…')).toBeHidden();
  await picture(app, 'merge-offer');
  await button(clash, 'Keep mine').click();
  await expect(clash).toBeHidden();
  await button(apart, 'Merge both…').click();
  await expect(region(app, 'Merge preview').locator('.added')).toContainText(['theirs']);
  await picture(app, 'merge');
  await button(app, 'Use this merge').click();
  await expect(button(apart, 'Keep mine')).toBeHidden();
  expect(filesIn(folder)['apart.txt']).toBe(lines({ 1: 'mine' }));
  await button(changes, 'Apply all').click();
  await expect(changes).toContainText('Applied 2 changes');
  expect(filesIn(folder)).toMatchObject({ 'apart.txt': lines({ 1: 'mine', 30: 'theirs' }), 'clash.txt': 'mine\n' });

  writeFiles(folder, { 'extra.txt': 'edited since\n' });
  await button(changes, 'Undo last apply').click();
  await expect(changes).toContainText(/Only partly undone.*1 path was not put back:extra\.txt/);
  await picture(app, 'partial-undo');
  expect(filesIn(folder)).toMatchObject({ 'apart.txt': lines({ 1: 'mine' }), 'extra.txt': 'edited since\n' });
});

test('files at ignored paths become changes on request, and download without being applied', async ({ app, desk }) => {
  const { world, task, folder } = desk;
  const changes = region(app, 'Changes');
  writeFiles(folder, { '.gitignore': 'out\n*.log\n' });
  const before = filesIn(folder);
  await world.sh(task, `mkdir out; (printf '\\377\\0'; seq 200000) > out/data.bin; echo ran > run.log`);
  await button(changes, '2 paths left in the sandbox').click();
  await picture(app, 'left');
  await button(changes, 'Add to changes: run.log').click();
  await expect(row(changes, 'run.log')).toContainText('ran');
  await changes.getByLabel('Path in the sandbox').fill('out/nothing');
  await button(changes, 'Add to changes').click();
  await expect(changes.getByRole('alert')).toContainText('No file at "out/nothing"');
  await changes.getByLabel('Path in the sandbox').fill('out/data.bin');
  await button(changes, 'Add to changes').click();

  const downloading = app.waitForEvent('download');
  await button(row(changes, 'out/data.bin'), 'Download a copy').click();
  const download = await downloading;
  await picture(app, 'pulled');
  const numbers = Array.from({ length: 200_000 }, (_, at) => `${at + 1}\n`).join('');
  expect(download.suggestedFilename()).toBe('data.bin');
  expect(readFileSync(await download.path(), 'latin1') === `\xff\0${numbers}`).toBe(true);
  expect(filesIn(folder)).toEqual(before);
});

test('a name that the folder cannot take is renamed, and then applied', async ({ app, desk }) => {
  const { world, task, folder } = desk;
  const changes = region(app, 'Changes');
  const twin = 'café.txt'.normalize('NFD');
  writeFiles(folder, { [twin.normalize('NFC')]: 'mine\n' });
  await world.sh(task, `echo theirs > ${twin}`);
  await button(changes, `Apply ${twin}`).click();
  await button(changes, `Rename ${twin}`).waitFor();
  await picture(app, 'held-name');
  await button(changes, `Rename ${twin}`).click();
  await app.getByLabel('New path').fill('plan.txt');
  await button(app, 'Rename').click();
  await expect(app.getByRole('dialog').getByRole('alert')).toContainText('is taken');
  await picture(app, 'rename');
  await app.getByLabel('New path').fill('menu.txt');
  await button(app, 'Rename').click();
  await expect(app.getByRole('dialog')).toBeHidden();
  await button(changes, 'Apply menu.txt').click();
  await expect(changes).toContainText('Applied 1 change');
  expect(filesIn(folder)).toMatchObject({ 'menu.txt': 'theirs\n', [twin.normalize('NFC')]: 'mine\n' });
});

test('a path that cannot be read is shown as missing from the copy', async ({ app, desk: { folder } }) => {
  // Permissions do not stop root, but a path longer than the system's limit does.
  execFileSync('mkdir', ['-p', `deep${`/${'x'.repeat(250)}`.repeat(17)}`], { cwd: folder });
  try {
    const missing = /1 path missing from the task's copy\s*deep.*too long/;
    // A return starts no scan while the page's first is under way, and that one may have come too early.
    await expect(async () => {
      await returnToWindow(app);
      await expect(region(app, 'Changes')).toContainText(missing, { timeout: 2000 });
    }).toPass({ timeout: 60_000 });
    await picture(app, 'unavailable');
  } finally {
    execFileSync('rm', ['-r', 'deep'], { cwd: folder });
  }
});
