import { expect } from '@playwright/test';
import { startCompanyProxy } from '../support/company-proxy.ts';
import { bash } from '../support/model.ts';
import { FENCE, startSuite } from '../support/suite.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, cards, dialog, region, sendChatMessage } from './screen.ts';

const MIRRORS = Array.from({ length: 8 }, (_, at) => `mirror-${at}.test`);

test('the package sources are allowed for good, and a long install leads to the offer of a starting point', async ({
  page,
}) => {
  await using suite = await startSuite({ GOPROXY: MIRRORS.join(), GUESTHOUSE_LONG_INSTALL_SECONDS: '0.001' });
  const { world, model } = suite;
  await using cleanup = new AsyncDisposableStack();
  const company = await startCompanyProxy(world.base, model.url);
  cleanup.defer(company.stop);
  Object.assign(world.env, company.env);
  const server = await world.serve();
  cleanup.defer(server.stop);
  await page.goto(server.url);
  model.script('Install', bash('mkdir node_modules; curl -fsS http://npm.test/a >node_modules/a'), 'It is installed.');
  const offer = region(page, 'Offer of a starting point');

  async function installIn(name) {
    const task = await suite.newTask(...FENCE, '--folder', world.folder(name));
    await region(page.getByRole('navigation'), `Project ${name}`).getByText('Untitled task').click();
    await sendChatMessage(page, 'Install');
    await button(cards(page), 'Always allow…').click();
    const [{ arguments: card }] = await suite.cards(task, 'network');
    await expect(cards(page)).toContainText(`Allow ${card.packageSources.length} hosts`);
    await captureScreenshots(page, 'package-sources');
    await button(cards(page), 'Approve and always allow').click();
    await expect(offer).toBeVisible();
    return card.packageSources;
  }

  const sources = await installIn('shop');
  expect(sources).toEqual(expect.arrayContaining(MIRRORS.map((host) => `${host}:443`)));
  expect((await world.call('rule/list', {})).map(({ pattern }) => pattern).sort()).toEqual(sources);
  await captureScreenshots(page, 'template-offer');
  await button(offer, 'No thanks').click();
  await expect(offer).toBeHidden();

  await installIn('site');
  await button(offer, 'Keep as starting point…').click();
  await button(dialog(page, 'Start new tasks from this sandbox?'), 'Keep').click();
  await expect(region(page, 'Set-up of site')).toContainText('It brings site/node_modules.');
});
