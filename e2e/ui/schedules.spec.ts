import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { bash, call, KEY, startModel } from '../support/model.ts';
import { createWorld } from '../support/world.ts';
import { test as base, watchErrors } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  card,
  chooseFolder,
  chooseTaskMenuItem,
  dialog,
  openSettings,
  region,
  sendChatMessage,
} from './screen.ts';

const request = (page) => page.getByLabel('What should each run do?');

const test = base.extend({
  /** Each test has an engine of its own, since a stored model would outlive it. */
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  own: async ({}, use) => {
    const model = await startModel();
    const world = createWorld();
    const server = await world.serve();
    await use({ model, world, url: server.url, folder: world.folder('notes', { 'plan.txt': 'one\n' }) });
    server.stop();
    await world.dispose();
    await model.stop();
  },
  app: async ({ own, page }, use) => {
    const expectNoErrors = watchErrors(page);
    await page.goto(own.url);
    await use(page);
    expectNoErrors();
  },
});
test.use({ viewport: { width: 1280, height: 800 } });

test('a schedule is made in plain words, keeps what is typed, and opens again as it was chosen', async ({
  app,
  own: { world, model, folder },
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

  await button(app, 'Change agent').click();
  await dialog(app, 'Choose an agent').getByLabel('Codex').check();
  await expect(app.getByRole('radio', { name: 'Subscription' })).toHaveCount(0);
  await app.keyboard.press('Escape');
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
  expect(await world.call('schedule/list', {})).toMatchObject([saved]);
  await expect(app.getByText('No model is stored')).toBeVisible();
  await captureScreenshots(app, 'schedule-without-model');

  await button(app, 'Choose a model…').click();
  const models = dialog(app, 'Choose a model');
  await models.getByLabel('OpenAI-compatible server').check();
  await models.getByLabel('Server address').fill(model.url);
  await models.getByLabel('API key').fill(KEY);
  await models.getByLabel('Model name').fill('mock');
  await captureScreenshots(app, 'schedule-model');
  await button(models, 'Save').click();
  await expect(region(app, 'What it does')).toContainText(`is sent to ${model.url}`);
  await expect(app.getByText(/cannot run/)).toBeHidden();

  await button(app, 'Edit').click();
  await app.getByLabel('Cost of one run').fill('1');
  await expect(region(app, 'Ceiling')).toContainText('a limit on cost pauses every run before it begins');
  await captureScreenshots(app, 'schedule-ceiling');
  await app.getByLabel('Cost of one run').fill('');
  await expect(app.getByLabel('On the')).toHaveValue('L');
  await app.getByLabel('Repeat').selectOption('On chosen days');
  await app.getByLabel('Friday').check();
  await captureScreenshots(app, 'schedule-edit');
  await button(app, 'Save schedule').click();
  await button(app, 'Pause').click();
  await expect(region(app, 'What it does')).toContainText('None while it is paused');
  expect(await world.call('schedule/list', {})).toMatchObject([{ ...saved, cron: '30 7 * * 1,5' }]);

  await button(app, 'Edit').click();
  await app.getByLabel('Repeat').selectOption('When files arrive in a folder');
  await captureScreenshots(app, 'schedule-arrival');
  await button(app, 'Save schedule').click();
  await button(app, 'Resume').click();
  await expect(region(app, 'What it does')).toContainText('When files arrive');

  await button(app, 'Remove…').click();
  await button(dialog(app, 'Remove this schedule?'), 'Remove').click();
  await expect(button(app, 'New schedule')).toBeVisible();
  expect(await world.call('schedule/list', {})).toEqual([]);
});

test('a task is repeated with its rules, a run adds one for its schedule, and the agent proposes another', async ({
  app,
  own: { world, model, folder },
}) => {
  await world.call('model/save', { provider: 'compatible', url: model.url, key: KEY, name: 'mock' });
  const { task } = await world.cli(
    'run',
    '--folder',
    folder,
    '--isolation',
    'fence',
    '--mode',
    'ask',
    'Tidy up my notes',
  );
  await app.getByRole('navigation').getByText('Tidy up my notes').click();
  await world.call('rule/add', { effect: 'deny', kind: 'command', pattern: 'curl', scope: 'task', task });
  model.script('Tidy up my notes', bash('touch tidied.txt'), 'Tidied.');
  await chooseTaskMenuItem(app, 'Repeat this on a schedule…');
  await expect(request(app)).toHaveValue('Tidy up my notes');
  await expect(app.getByLabel('Rules that it gets')).toHaveText('Deny Command curl');
  await expect(region(app, 'While you are away')).toContainText(`is sent to ${model.url}`);
  await app.getByLabel('Name', { exact: true }).fill('Morning tidy');
  await captureScreenshots(app, 'schedule-from-task');
  await button(app, 'Save schedule').click();

  await button(app, 'Run now').click();
  await expect(region(app, 'Runs')).toContainText('Needs you');
  await expect(button(app, 'Run now')).toBeDisabled();
  await button(app, 'Open the last run').click();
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
  await app.getByLabel('Effect').selectOption('Deny');
  await app.reload();
  await button(app, 'Add').click();
  const listed = app.getByRole('list', { name: 'Rules and permissions' }).getByRole('listitem');
  await expect(listed.filter({ hasText: 'The schedule Morning tidy' })).toHaveText([/touch/, /wc/, /Deny.*sort/]);

  await button(app.getByRole('navigation'), 'Schedule: Morning tidy').click();
  await button(app, 'All schedules').click();
  await expect(app.getByRole('list', { name: 'Schedules' })).toContainText('At 08:00, every day');

  const prompt = '**Check** the [plan](http://plan.test).\nSay what is new.';
  model.script(
    'Do it on Fridays',
    call('propose_schedule', { name: 'Friday check', prompt, cron: '0 17 * * 5', watch: '.' }),
  );
  await app.getByRole('navigation').getByText('Tidy up my notes').click();
  await sendChatMessage(app, 'Do it on Fridays');
  const proposal = card(app, 'Friday check');
  await expect(region(proposal, 'Request of each run')).toHaveText(prompt);
  await expect(proposal.getByRole('definition')).toContainText([
    'At 17:00, only on Friday',
    folder,
    folder,
    'Ask first',
    'Fence',
    model.url,
    'Each run is paused after',
    'Deny Command curl',
  ]);
  await expect(proposal.locator('.decision-buttons > button')).toHaveText(['Approve', 'Reject…']);
  await captureScreenshots(app, 'schedule-proposal');
  await button(proposal, 'Approve').click();
  await button(app, 'Schedules').click();
  await expect(app.getByRole('listitem', { name: 'Friday check' })).toContainText('and when files arrive in notes');
  await captureScreenshots(app, 'schedules');
});

test('a schedule that failures have paused says why, and lists the runs that made no task', async ({
  app,
  own: { world, folder },
}) => {
  const eachSecond = { cron: '* * * * * *', isolation: 'fence', folders: [{ path: folder }] };
  await world.call('schedule/add', { ...eachSecond, prompt: 'Sum up the invoices' });
  await button(app, /^Command palette/).click();
  await app.getByRole('option', { name: 'Schedules' }).click();
  const listed = app.getByRole('listitem', { name: 'Sum up the invoices' });
  await expect(listed).toContainText('3 runs in a row did not finish');
  await expect(button(listed, 'Resume')).toBeVisible();
  await expect(button(listed, 'Run now')).toBeDisabled();
  await button(app, 'Inbox 4').click();
  await captureScreenshots(app, 'inbox-schedule');
  await button(app, /^Open the schedule/)
    .first()
    .click();
  await expect(app).toHaveTitle('Guesthouse');
  await expect(region(app, 'Runs').getByRole('listitem')).toHaveText(Array(3).fill(/No model is stored.*Failed/));
  await expect(region(app, 'Runs').getByRole('button')).toHaveCount(0);
  await captureScreenshots(app, 'schedule-failures');
});
