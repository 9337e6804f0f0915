import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect } from '@playwright/test';
import { filesIn, writeFiles } from '../support/world.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  dialog,
  findAccessibilityViolations,
  region,
  returnToWindow,
  row,
} from './screen.ts';

/** Returns thirty numbered lines, with those in `edits` replaced. */
const lines = (edits = {}) => Array.from({ length: 30 }, (_, at) => `${edits[at + 1] ?? at + 1}\n`).join('');

test('hunks are applied and discarded singly, and never once the file has moved on', async ({ app, scenario }) => {
  const { world, task, folder } = scenario;
  const changes = region(app, 'Changes');
  const file = row(changes, 'list.txt');
  writeFiles(folder, { 'list.txt': lines() });
  await world.sh(task, `sed -i 's/^1$/first/; s/^15$/middle/; s/^30$/last/' list.txt`);
  await expect(button(file, /^Apply part/)).toHaveCount(3);
  await captureScreenshots(app, 'hunks');
  await button(file, 'Apply part 2').click();
  await expect(changes).toContainText('Applied one part of list.txt');
  expect(filesIn(folder)['list.txt']).toBe(lines({ 15: 'middle' }));
  await expect(button(file, /^Apply part/)).toHaveCount(2);

  await button(file, 'Discard part 2').click();
  await captureScreenshots(app, 'discard-hunk');
  await world.sh(task, `sed -i 's/^last$/later/' list.txt`);
  await button(app.getByRole('dialog'), 'Discard').click();
  await expect(changes.getByRole('alert')).toContainText('no longer the ones you saw, so nothing was done');
  await expect(file.locator('.added')).toContainText(['first', 'later']);

  await button(file, 'Discard part 2').click();
  await button(app.getByRole('dialog'), 'Discard').click();
  await expect(file.locator('.added')).toHaveCount(1);
  expect(await world.sh(task, 'cat list.txt')).toBe(lines({ 1: 'first', 15: 'middle' }));
});

test('a conflict is merged or ends with my version, and an undo that spares my edit says so', async ({
  app,
  scenario,
}) => {
  const { world, peer, task, folder } = scenario;
  const changes = region(app, 'Changes');
  const [apart, clash] = [row(changes, 'apart.txt'), row(changes, 'clash.txt')];
  writeFiles(folder, { 'apart.txt': lines(), 'clash.txt': 'base\n' });
  await world.sh(task, `sed -i 's/^30$/theirs/' apart.txt; echo theirs | tee clash.txt > extra.txt`);
  writeFiles(folder, { 'apart.txt': lines({ 1: 'mine' }), 'clash.txt': 'mine\n' });
  await returnToWindow(app);
  await expect(button(apart, 'Merge both…')).toBeVisible();
  await expect(clash.locator('.removed')).toContainText('mine');
  await expect(button(clash, 'Merge both…')).toBeHidden();
  await captureScreenshots(app, 'merge-offer');
  const keepMine = async () => {
    await button(clash, 'Keep mine…').click();
    await captureScreenshots(app, 'keep-mine');
    await button(dialog(app, 'Keep your version?'), 'Keep mine').click();
    await expect(clash).toBeHidden();
    await expect(changes).toContainText('Kept your version of clash.txt.');
  };
  await keepMine();
  await captureScreenshots(app, 'kept-mine');
  await button(changes, 'Restore').click();
  await expect(clash.locator('.added')).toContainText('theirs');
  await keepMine();
  await button(apart, 'Merge both…').click();
  await expect(region(app, 'Merge preview').locator('.added')).toContainText(['theirs']);
  await captureScreenshots(app, 'merge');
  await button(app, 'Use this merge').click();
  await expect(button(apart, 'Keep mine…')).toBeHidden();
  expect(filesIn(folder)['apart.txt']).toBe(lines({ 1: 'mine' }));
  await button(changes, 'Apply all').click();
  await expect(changes).toContainText('Applied 2 changes');
  expect(filesIn(folder)).toMatchObject({ 'apart.txt': lines({ 1: 'mine', 30: 'theirs' }), 'clash.txt': 'mine\n' });

  writeFiles(folder, { 'extra.txt': 'edited since\n' });
  await button(changes, 'Undo last apply').click();
  await expect(changes).toContainText(/Only partly undone.*1 change was not undone:extra\.txt/);
  await expect(row(region(app, 'Chat'), 'Undo 2 changes in your folder')).toContainText(/Incomplete.*Undid 1 of 2/);
  await captureScreenshots(app, 'partial-undo');
  expect(filesIn(folder)).toMatchObject({ 'apart.txt': lines({ 1: 'mine' }), 'extra.txt': 'edited since\n' });

  await test.step('the history undoes an earlier apply, and a held undo is tried again', async () => {
    await peer.call('changes/apply', { task, names: ['apart.txt'] });
    await button(changes, 'Apply history').click();
    const applies = dialog(app, 'Apply history').getByRole('listitem', { name: /^Apply/ });
    const earlier = applies.nth(1);
    await expect(applies.first()).toContainText(/Applied.*apart\.txt modified/);
    await expect(earlier).toContainText(/Partly undone.*apart\.txt modified · undone.*extra\.txt added/);
    await button(earlier, /^Undo the rest/).click();
    await expect(earlier).toContainText(/Nothing was undone.*not undone:extra\.txt \w/);
    await captureScreenshots(app, 'history');
    expect(await findAccessibilityViolations(app)).toEqual([]);
    writeFiles(folder, { 'extra.txt': 'theirs\n' });
    await button(earlier, /^Try again/).click();
    await expect(earlier).toContainText(/Undone.*Took 1 change back/);
    expect(filesIn(folder)['extra.txt']).toBeUndefined();
    expect(filesIn(folder)['apart.txt']).toBe(lines({ 1: 'mine', 30: 'theirs' }));
  });
});

test('a database and its side file are decided together, and a discard is taken back', async ({ app, scenario }) => {
  const { world, task, folder } = scenario;
  const changes = region(app, 'Changes');
  const side = row(changes, 'shop.db-wal');
  await world.sh(task, 'echo theirs | tee shop.db > shop.db-wal');
  await expect(side).toContainText('Goes together with shop.db');
  await expect(side.locator('.added')).toContainText('theirs');
  await button(changes, 'Discard shop.db').click();
  await expect(dialog(app, 'Discard 2 changes?')).toContainText(/decided as one.*shop\.db added.*shop\.db-wal added/);
  await captureScreenshots(app, 'group-discard');
  await button(app.getByRole('dialog'), 'Discard').click();
  await expect(side).toBeHidden();
  await button(changes, 'Restore').click();
  await expect(changes).toContainText('Restored 2 changes');

  writeFiles(folder, { 'shop.db': 'mine\n' });
  await returnToWindow(app);
  await expect(row(changes, 'shop.db').locator('.removed')).toContainText('mine');
  await captureScreenshots(app, 'group-conflict');
  await button(row(changes, 'shop.db'), "Keep the task's…").click();
  await expect(dialog(app, "Keep the task's version?")).toContainText('shop.db-wal');
  await button(app.getByRole('dialog'), "Keep the task's").click();
  await expect(button(changes, 'Keep mine…')).toHaveCount(0);
  await button(changes, 'Apply shop.db').click();
  await button(dialog(app, 'Apply 2 changes?'), 'Apply').click();
  await expect(changes).toContainText('Applied 2 changes');
  expect(filesIn(folder)).toMatchObject({ 'shop.db': 'theirs\n', 'shop.db-wal': 'theirs\n' });

  await test.step('so are the ends of a move that conflicts, which name each other', async () => {
    await world.sh(task, 'mv old.txt archived.txt');
    writeFiles(folder, { 'old.txt': 'Still in use.\n' });
    await returnToWindow(app);
    await expect(row(changes, 'old.txt')).toContainText(/Moved away.*moved this to archived\.txt.*is your version/);
    await expect(row(changes, 'archived.txt')).toContainText(/Moved here.*from old\.txt/);
    await captureScreenshots(app, 'move-conflict');
  });
});

test('files at ignored paths become changes on request, and download without being applied', async ({
  app,
  scenario,
}) => {
  const { world, task, folder } = scenario;
  const changes = region(app, 'Changes');
  writeFiles(folder, { '.gitignore': 'out\n*.log\n' });
  const before = filesIn(folder);
  await world.sh(task, `mkdir out; (printf '\\377\\0'; seq 200000) > out/data.bin; echo ran > run.log`);
  await button(changes, '2 paths left in the sandbox').click();
  await captureScreenshots(app, 'left');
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
  await captureScreenshots(app, 'pulled');
  const numbers = Array.from({ length: 200_000 }, (_, at) => `${at + 1}\n`).join('');
  expect(download.suggestedFilename()).toBe('data.bin');
  expect(readFileSync(await download.path(), 'latin1') === `\xff\0${numbers}`).toBe(true);
  expect(filesIn(folder)).toEqual(before);
});

test('a name that the folder cannot take is renamed, and then applied', async ({ app, scenario }) => {
  const { world, task, folder } = scenario;
  const changes = region(app, 'Changes');
  const twin = 'café.txt'.normalize('NFD');
  writeFiles(folder, { [twin.normalize('NFC')]: 'mine\n' });
  await world.sh(task, `echo theirs > ${twin}`);
  await button(changes, `Apply ${twin}`).click();
  await button(changes, `Rename ${twin}`).waitFor();
  await captureScreenshots(app, 'held-name');
  await button(changes, `Rename ${twin}`).click();
  await app.getByLabel('New path').fill('plan.txt');
  await button(app, 'Rename').click();
  await expect(app.getByRole('dialog').getByRole('alert')).toContainText('is taken');
  await captureScreenshots(app, 'rename');
  await app.getByLabel('New path').fill('menu.txt');
  await button(app, 'Rename').click();
  await expect(app.getByRole('dialog')).toBeHidden();
  await button(changes, 'Apply menu.txt').click();
  await expect(changes).toContainText('Applied 1 change');
  expect(filesIn(folder)).toMatchObject({ 'menu.txt': 'theirs\n', [twin.normalize('NFC')]: 'mine\n' });
});

test('a review that could not see the sandbox gives the problem, and never "No changes"', async ({ app }) => {
  const changes = region(app, 'Changes');
  await expect(changes).toContainText('No changes to review');
  // The problem is injected into the reply, since causing a real one needs a full disk.
  await app.routeWebSocket(/\/rpc/, (socket) =>
    socket.connectToServer().onMessage((message) => {
      const troubled = '"problem":"The disk is full.","incomplete":true';
      socket.send(String(message).replace('"problem":null,"incomplete":false', troubled));
    }),
  );
  await app.reload();
  await expect(changes).toContainText('The sandbox may hold changes that are not listed. The disk is full.');
  await expect(changes).not.toContainText('No changes');
  await captureScreenshots(app, 'incomplete');
});

test('a path that cannot be read is shown as missing from the copy', async ({ app, scenario: { folder } }) => {
  // Permissions do not stop root, but a path longer than the system's limit does.
  execFileSync('mkdir', ['-p', `deep${`/${'x'.repeat(250)}`.repeat(17)}`], { cwd: folder });
  try {
    const missing = /1 path missing from the task's copy\s*deep.*too long/;
    // Returning to the window starts no scan while the page's first scan is under way, and that scan may have come too
    // early.
    await expect(async () => {
      await returnToWindow(app);
      await expect(region(app, 'Changes')).toContainText(missing, { timeout: 2000 });
    }).toPass({ timeout: 60_000 });
    await captureScreenshots(app, 'unavailable');
  } finally {
    execFileSync('rm', ['-r', 'deep'], { cwd: folder });
  }
});
