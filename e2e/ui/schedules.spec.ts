import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { bash, KEY } from '../support/model.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  card,
  chooseFolder,
  chooseTaskMenuItem,
  dialog,
  openSettings,
  region,
} from './screen.ts';

const request = (page) => page.getByLabel('What should each run do?');

// A stored model would outlive the test, and the tests of a worker share an engine.
test.afterEach(async ({ scenario: { peer } }) => {
  for (const { name } of (await peer.call('model/read', {})).servers)
    if (name === 'office') await peer.call('modelServer/remove', { server: name });
});

const storeServer = ({ peer, model }) =>
  peer.call('modelServer/add', { provider: 'compatible', server: 'office', url: model.url, key: KEY });

test('a schedule is made in plain words, keeps what is typed, and opens again as it was chosen', async ({
  app,
  scenario: { peer, folder },
}) => {
  await button(app, 'Schedules').click();
  await expect(app.getByText('Have work done while you are away')).toBeVisible();
  await captureScreenshots(app, 'schedules-empty');
  await button(app, 'New schedule').click();
  await button(app, 'Save schedule').click();
  await expect(app.getByRole('alert')).toHaveText('Write what each run should do.');
  await request(app).fill('Summarise the <b>new</b> invoices');
  await chooseFolder(app, 'Choose folder', folder);

  await app.getByLabel('Repeat').selectOption('By a cron expression');
  await app.getByLabel('Minute, hour').fill('0 25 * * *');
  await expect(app.getByLabel('Next times')).toContainText('cannot be read');
  await app.getByLabel('Repeat').selectOption('Every month');
  await app.getByLabel('On the').selectOption('31st');
  await expect(region(app, 'When')).toContainText('no run in February, April');
  await captureScreenshots(app, 'schedule-form');
  await button(app, 'Use the last day').click();
  await app.getByLabel('At', { exact: true }).fill('07:30');
  await expect(app.getByLabel('Next times')).toContainText('At 07:30, on the last day of the month');
  await expect(app.getByLabel('Next times').getByRole('listitem')).toHaveCount(5);
  await app.getByLabel('Also when files arrive').check();
  mkdirSync(join(folder, 'incoming'));
  await chooseFolder(app, 'Change the folder to watch', join(folder, 'incoming'));

  await button(app, 'Change isolation').click();
  await expect(button(app, 'Use Fence')).toBeVisible();
  await expect(app.getByRole('dialog')).not.toContainText('Full access');
  await button(app, 'Use Fence').click();
  await app.getByLabel('Tokens in one run').fill('200,000');
  await expect(region(app, 'Ceiling')).toContainText('Each run is paused after 200,000 tokens.');
  await captureScreenshots(app, 'schedule-form-end');

  await app.keyboard.press('Escape');
  await app.reload();
  await button(app, 'Trash').click();
  await button(app, 'Schedules').click();
  await button(app, 'Finish your new schedule').click();
  await button(app, 'Save schedule').click();
  await expect(app.getByRole('heading', { level: 1 })).toHaveText('Summarise the <b>new</b> invoices');
  const saved = {
    cron: '30 7 L * *',
    watch: join(folder, 'incoming'),
    isolation: 'fence',
    limits: { tokens: 200_000 },
  };
  expect(await peer.call('schedule/list', {})).toMatchObject([saved]);
  await expect(app.getByText(/It cannot run\. No \w+ is stored/)).toBeVisible();
  await captureScreenshots(app, 'schedule-without-model');

  await button(app, 'Edit').click();
  await expect(app.getByLabel('On the')).toHaveValue('L');
  await app.getByLabel('Repeat').selectOption('On chosen days');
  await app.getByLabel('Friday').check();
  await captureScreenshots(app, 'schedule-edit');
  await button(app, 'Save schedule').click();
  await button(app, 'Pause').click();
  await expect(region(app, 'What it does')).toContainText('None while it is paused');
  expect(await peer.call('schedule/list', {})).toMatchObject([{ ...saved, cron: '30 7 * * 1,5' }]);

  await button(app, 'Remove…').click();
  await button(dialog(app, 'Remove this schedule?'), 'Remove').click();
  await expect(button(app, 'New schedule')).toBeVisible();
  expect(await peer.call('schedule/list', {})).toEqual([]);
});

test('a task is repeated with its rules, and a card of a run allows something for the schedule', async ({
  app,
  scenario,
}) => {
  const { peer, model, task } = scenario;
  await storeServer(scenario);
  await peer.call('rule/add', { effect: 'deny', kind: 'command', pattern: 'curl', scope: 'task', task });
  model.script('Tidy up my notes', bash('touch tidied.txt'), 'Tidied.');
  await chooseTaskMenuItem(app, 'Repeat this on a schedule…');
  await expect(request(app)).toHaveValue('Tidy up my notes');
  await expect(app.getByLabel('Rules that it gets')).toHaveText('Deny Command curl');
  await expect(region(app, 'While you are away')).toContainText(`is sent to ${model.url}`);
  await app.getByLabel('Name', { exact: true }).fill('Morning tidy');
  await captureScreenshots(app, 'schedule-from-task');
  await button(app, 'Save schedule').click();

  await button(app, 'Run now').click();
  await button(region(app, 'Runs'), /Needs you/).click();
  await button(card(app, 'touch tidied.txt'), 'Always allow…').click();
  await expect(app.getByRole('radio', { name: 'This schedule' })).toBeChecked();
  await captureScreenshots(app, 'schedule-run-card');
  await button(app, 'Approve and always allow').click();
  await button(app.getByRole('main'), 'Schedule: Morning tidy').click();
  await expect(region(app, 'Runs')).toContainText('Ready for you');
  await captureScreenshots(app, 'schedule-details');

  const rules = region(app, 'Rules of this schedule');
  await rules.getByLabel('Pattern').fill('wc');
  await button(rules, 'Add').click();
  await expect(rules.getByRole('listitem')).toHaveText([/curl/, /touch/, /wc/]);
  await captureScreenshots(app, 'schedule-rules');
  await button(rules.getByRole('listitem').first(), 'Revoke').click();
  await openSettings(app, 'Rules');
  await app.getByLabel('Pattern').fill('sort');
  await app.getByLabel('Where').selectOption('Schedule: Morning tidy');
  await button(app, 'Add').click();
  const listed = app.getByRole('list', { name: 'Rules and permissions' }).getByRole('listitem');
  await expect(listed.filter({ hasText: 'The schedule Morning tidy' })).toHaveText([/touch/, /wc/, /sort/]);

  await button(app.getByRole('navigation'), 'Schedule: Morning tidy').click();
  await button(app, 'All schedules').click();
  await expect(app.getByRole('list', { name: 'Schedules' })).toContainText('At 08:00, every day');
  await captureScreenshots(app, 'schedules');
});
