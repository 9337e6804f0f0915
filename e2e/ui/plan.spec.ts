import { expect } from '@playwright/test';
import { call } from '../support/model.ts';
import { startSearchService } from '../support/search-services.ts';
import { createWorld } from '../support/world.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  card,
  dialog,
  MIN_WINDOW_SIZE,
  openSettings,
  row,
  sendChatMessage,
} from './screen.ts';

/** Names the buttons of the message box that reach past its edge, or whose label is cut short. */
function listCutControls(page) {
  return page
    .locator('.prompt-box')
    .evaluate((box) =>
      [...box.querySelectorAll('button')]
        .filter(
          (each) =>
            each.getBoundingClientRect().right > box.getBoundingClientRect().right ||
            [...each.querySelectorAll('span')].some((label) => label.scrollWidth > label.clientWidth),
        )
        .map((each) => each.ariaLabel),
    );
}

test('a search service is set up, and a plan that used it is sent back, edited and accepted', async ({
  app,
  scenario: { model, world, task },
}) => {
  using searxng = await startSearchService('searxng');
  searxng.fault = 'json-off';
  await openSettings(app, 'Web search');
  await app.getByLabel('Address').fill(searxng.url);
  await button(app, 'Try and save').click();
  await expect(app.getByRole('alert')).toContainText('does not allow answers in JSON');
  searxng.fault = null;
  await button(app, 'Try and save').click();
  await expect(app.getByText(`Searches go to SearXNG at ${searxng.url}.`)).toBeVisible();
  await captureScreenshots(app, 'web-search-settings');

  await app.getByRole('navigation').getByText('Tidy up my notes').click();
  const toggle = button(app, 'Plan first');
  await toggle.click();
  await expect(toggle).toHaveAttribute('aria-pressed', 'true');
  const plan = '1. Add the rate of 21% to plan.txt.\n2. Delete old.txt, which is out of date.\n\n[//]: # (unseen)';
  model.script('Add the VAT', call('web_search', { query: 'standard VAT rate' }), call('propose_plan', { plan }));
  await sendChatMessage(app, 'Add the VAT');
  const searching = card(app, 'standard VAT rate');
  await expect(searching).toContainText(`sends this query to SearXNG at ${searxng.url}`);
  await captureScreenshots(app, 'web-search-card');
  await button(searching, 'Approve').click();

  const proposed = card(app, 'A plan for you');
  await expect(proposed).toContainText('(unseen)');
  await captureScreenshots(app, 'plan-card');
  model.script('Keep old.txt', '1. Add the rate to plan.txt.');
  await button(proposed, 'Send back…').click();
  await proposed.getByLabel('Feedback').fill('Keep old.txt');
  await button(proposed, 'Send back').click();

  await button(card(app, 'Add the rate to plan.txt'), 'Edit…').click();
  const editor = dialog(app, 'Edit the plan');
  await editor.getByRole('textbox').fill('1. Add the rate to rates.txt.');
  await captureScreenshots(app, 'plan-edit');
  await app.reload();
  await expect(button(proposed, 'Accept without my edits')).toBeVisible();
  await button(proposed, 'Edit…').click();
  await button(editor, 'Accept this version').click();
  await expect(row(app, /^Propose a plan/).last()).toContainText('Accepted');
  await expect(toggle).toHaveAttribute('aria-pressed', 'false');
  await world.cli('wait', task);
  expect(JSON.stringify(model.requests.at(-1).messages.at(-1))).toContain('1. Add the rate to rates.txt.');
  await captureScreenshots(app, 'plan-accepted');
});

test('a new task plans first, and the next one does not', async ({ page, engine: { model } }) => {
  // Choosing a model cannot be undone, so this test has an engine of its own.
  await using world = createWorld(model.env);
  const server = await world.serve();
  try {
    await world.cli('models', 'use', 'compatible/mock');
    await world.cli('new', '--isolation', 'fence');
    await page.goto(server.url);
    await button(page, 'New task').click();
    await button(page, 'Change isolation: Virtual machine').click();
    await button(page, 'Use Fence').click();
    await button(page, 'Plan first').click();
    await captureScreenshots(page, 'plan-new-task');
    model.script('Sort it', Array.from({ length: 30 }, (_, at) => `${at + 1}. Move one of the files.`).join('\n'));
    await page.getByRole('textbox', { name: 'Request' }).fill('Sort it');
    await button(page, 'Start').click();
    await expect(card(page, 'A plan for you')).toContainText('30. Move');
    await captureScreenshots(page, 'plan-long');
    await page.setViewportSize(MIN_WINDOW_SIZE);
    expect(await listCutControls(page)).toEqual([]);
    await button(page, 'New task').click();
    await expect(button(page, 'Plan first')).toHaveAttribute('aria-pressed', 'false');
    expect(await listCutControls(page)).toEqual([]);
    await page.getByRole('textbox', { name: 'Request' }).fill('/compact');
    await button(page, 'Start').click();
    await expect(page.getByRole('alert')).toContainText('A new task has nothing to summarise');
    await page.getByRole('navigation').getByText('Sort it').click();
    await expect(button(page, 'Accept')).toBeInViewport({ ratio: 1 });
    await button(page, 'Accept').click();
    await expect(row(page, /^Propose a plan/)).toContainText('Accepted');
  } finally {
    server.stop();
  }
});
