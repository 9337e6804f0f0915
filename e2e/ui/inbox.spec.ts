import { expect } from '@playwright/test';
import { bash, call } from '../support/model.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  card,
  findAccessibilityViolations,
  openSettings,
  region,
  sendChatMessage,
} from './screen.ts';

test('the inbox gathers what happens elsewhere, and the hook is set in Settings', async ({ app, scenario }) => {
  const { model, world, peer, folder, task } = scenario;
  const link = button(app.getByRole('navigation'), /^Inbox/);
  const item = (text) => app.getByRole('main').getByRole('listitem').filter({ hasText: text });
  const start = async (prompt, ...flags) => {
    const started = await world.cli('run', '--isolation', 'fence', '--folder', folder, '--detach', ...flags, prompt);
    await world.cli('wait', started.task);
  };

  await test.step('a turn that ends before the eyes of the user is seen', async () => {
    model.script('Look', 'Looked.');
    await sendChatMessage(app, 'Look');
    await expect(region(app, 'Chat')).toContainText('Looked.');
    await world.cli('wait', task);
    await expect.poll(() => world.cli('inbox')).toEqual([]);
    await link.click();
    await expect(app.getByText('The inbox is empty')).toBeVisible();
    await captureScreenshots(app, 'inbox-empty');
  });

  await app.evaluate(() => {
    window.notices = [];
    document.hasFocus = () => false;
    window.Notification = class {
      static permission = 'granted';
      constructor(title, { body }) {
        window.notices.push(Object.assign(this, { text: `${title}: ${body}` }));
      }
    };
  });
  model.script('Sum up', '## Summary\nThree <b>invoices</b> came in, for **1,240 euros**. See **/a and **/b.');
  await peer.call('task/send', { task, prompt: 'Sum up' });
  await world.cli('wait', task);
  model.script('Convert the prices', call('ask_user', { question: 'Which currency?' }));
  await start('Convert the prices', '--model', 'compatible/mock');
  model.script('Write the report', bash('mv old.txt report.txt'), 'The report is written.');
  await start('Write the report', '--model', 'compatible/mock');
  model.script('Check the totals', { error: { message: 'Pay up' }, status: 402 });
  await start('Check the totals', '--model', 'compatible/mock');

  await test.step('the counts agree, and a notification leads to its item', async () => {
    await expect(app).toHaveTitle('(4) Guesthouse');
    await expect(link).toHaveText('Inbox4');
    expect(await app.evaluate(() => window.notices.map(({ text }) => text))).toEqual([
      'Tidy up my notes: Finished.',
      'Convert the prices: A question waits for your answer.',
      'Write the report: 1 change waits for your review.',
      'Check the totals: The turn failed.',
    ]);
    await button(app, 'Trash').click();
    await app.evaluate(() => window.notices[1].onclick());
    await expect(item('Which currency?')).toHaveAttribute('aria-current', 'true');
    await expect(item('Tidy up my notes')).toContainText(
      'Finished.Summary Three <b>invoices</b> came in, for 1,240 euros. See **/a and **/b.',
    );
    await captureScreenshots(app, 'inbox');
    expect(await findAccessibilityViolations(app)).toEqual([]);
    await app.evaluate(() => delete document.hasFocus);
  });

  await test.step('each item has its next step, and only what waits outlasts being opened', async () => {
    const [failure] = (await world.cli('inbox')).filter(({ kind }) => kind === 'failed');
    await button(app, 'Retry: Check the totals').click();
    await expect
      .poll(async () => (await world.cli('inbox')).find(({ kind }) => kind === 'failed')?.id ?? failure.id)
      .not.toBe(failure.id);
    await button(app, 'Open: Tidy up my notes').click();
    await expect(app).toHaveTitle('(3) Guesthouse');
    await link.click();
    await button(app, 'Dismiss all').click();
    await expect(app).toHaveTitle('(2) Guesthouse');
    await button(app, 'Answer: Convert the prices').click();
    await expect(card(app, 'Which currency?')).toBeVisible();
    await expect(link).toHaveText('Inbox2');
  });

  await test.step('the hook is saved, tested and removed', async () => {
    await openSettings(app, 'Hook');
    await app.getByLabel('Command', { exact: true }).fill('echo "No route to the phone" >&2; exit 3');
    await button(app, 'Save').click();
    await button(app, 'Send a test event').click();
    await expect(app.getByRole('alert')).toContainText(/status 3.*No route to the phone/s);
    await captureScreenshots(app, 'hook');
    await link.click();
    await button(app, 'See why').click();
    await button(app.getByRole('form', { name: 'Hook' }), 'Remove').click();
    await expect(app.getByText('There is no hook')).toBeVisible();
  });
});
