import { join } from 'node:path';
import { expect } from '@playwright/test';
import { createRepository } from '../support/failing-test.ts';
import { git } from '../support/world.ts';
import { ELECTRON, launchApp } from './electron.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, cards, dialog, region } from './screen.ts';

/** Returns the addresses that the desktop app opens in the user's browser when the button is pressed. */
async function openedByElectron(env) {
  const { app, inShell, kill } = await launchApp(env);
  try {
    const window = await app.firstWindow();
    await inShell((electron) => {
      globalThis.opened = new Promise((resolve) => {
        electron.shell.openExternal = async (...addresses) => resolve(addresses);
      });
    });
    await window
      .getByRole('navigation')
      .getByRole('button', { name: /^Add news/ })
      .click();
    await button(window, 'Open a pull request').click();
    return await app.evaluate(() => globalThis.opened);
  } finally {
    await kill();
  }
}

test('commits are shown, taken as a branch, updated and pushed', async ({ app, scenario: { world, peer, model } }) => {
  const folder = createRepository(world, 'store');
  const remote = join(world.base, 'shop.git');
  git(folder, 'clone', '-q', '--bare', '.', remote);
  git(folder, 'remote', 'add', 'origin', 'git@github.com:team/shop.git');
  git(folder, 'config', `url.${remote}.insteadOf`, 'git@github.com:team/shop.git');
  git(folder, 'fetch', '-q');
  git(folder, 'commit', '-q', '--allow-empty', '-m', 'Not pushed yet');
  const { task } = await world.cli('new', '--isolation', 'fence', '--folder', folder, '--model', 'compatible/mock');
  await world.sh(
    task,
    `git switch -qc idea; echo idea > IDEA; git add .; git commit -qm 'Try <b>another</b> way'; git switch -q main
    echo hi > NEWS; git add .; git commit -qm 'Add a page for news' -m 'Customers keep asking what has changed.'`,
  );
  model.script('Add news', 'I added a page for news.');
  await world.cli('send', task, 'Add news');
  const link = app.getByRole('navigation').getByRole('button', { name: /^Add news/ });
  await link.click();
  const repository = region(app, 'Git in store');
  await button(repository, '1 commit on the other branch idea').click();
  await expect(repository).toContainText(/Add a page for news.*Customers keep asking.*<b>another<\/b>/);
  await expect(link).toContainText('Ready for you');
  await captureScreenshots(app, 'commits');

  await button(repository, 'Take as a branch…').click();
  await expect(dialog(app, 'Take as a branch')).toContainText('named guesthouse/add-news');
  await captureScreenshots(app, 'take-branch');
  await button(app, 'Make the branch').click();
  await expect(link).toContainText('Delivered as guesthouse/add-news');
  await expect(cards(app)).toHaveCount(0);

  await world.sh(task, "echo more >> NEWS; git commit -qam 'Add the first item'");
  await expect(repository).toContainText("lacks the task's latest work");
  await captureScreenshots(app, 'branch-behind');
  await button(repository, 'Update the branch').click();
  await expect(repository).toContainText('is up to date');

  await button(repository, 'Push…').click();
  await expect(dialog(app, 'Push the branch?')).toContainText('1 commit of yours that origin does not have yet');
  await captureScreenshots(app, 'push');
  await button(app, 'Push').click();
  const page = 'https://github.com/team/shop/compare/main...guesthouse/add-news?expand=1';
  await expect(repository.getByRole('link', { name: 'Open a pull request' })).toHaveAttribute('href', page);
  await captureScreenshots(app, 'branch-pushed');
  expect(git(remote, 'log', '-2', '--format=%s', 'guesthouse/add-news')).toBe(
    'Add the first item\nAdd a page for news\n',
  );
  if (ELECTRON) expect(await openedByElectron(world.env)).toEqual([page]);
  await peer.call('task/remove', { task, yes: true });
});
