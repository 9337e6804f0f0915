import { join } from 'node:path';
import { expect } from '@playwright/test';
import { bash, call, KEY } from '../support/model.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  cards,
  chooseTaskMenuItem,
  composer,
  enterPath,
  region,
  row,
  sendChatMessage,
} from './screen.ts';

test("a running command's output shows by itself, a message queues, and Stop ends it", async ({ app, scenario }) => {
  const command = 'echo $((6 * 7)) so far; sleep 600';
  scenario.model.script('Take your time', bash(command));
  await sendChatMessage(app, 'Take your time');
  await button(cards(app), 'Approve').click();
  const running = row(app, `Run ${command}`);
  await expect(region(running, 'Output')).toContainText('42 so far');
  await sendChatMessage(app, 'One more thing');
  await expect(region(app, 'Chat')).toContainText('Queued.');
  await captureScreenshots(app, 'running');
  await button(app, 'Stop').click();
  await expect(running).toContainText('Stopped');
  await expect(button(app, 'Stop')).toBeHidden();

  const chat = region(app, 'Chat');
  await expect(chat).toContainText('Not sent.');
  await captureScreenshots(app, 'not-sent');
  scenario.model.script('One more thing', call('ask_user', { question: 'Which thing?' }), ([answer]) => answer);
  await button(chat, 'Send now').click();
  await expect(composer(app)).toHaveAttribute('placeholder', /^Answer/);
  await sendChatMessage(app, 'The blue one');
  await expect(chat.locator('.markdown').last()).toHaveText('The user answered: The blue one');

  await sendChatMessage(app, Array.from({ length: 300 }, (_, line) => `Log line ${line + 1}.`).join('\n'));
  await expect(chat).toContainText('Log line 10.');
  await expect(chat).not.toContainText('Log line 300.');
  await captureScreenshots(app, 'folded');
  await button(chat, 'Show all 300 lines').click();
  await expect(chat).toContainText('Log line 300.');
  await button(chat, 'Show less').click();
  await expect(button(chat, 'Show all 300 lines')).toBeInViewport();
});

test("the model's Markdown is formatted, but its HTML, images and links stay text", async ({ app, scenario }) => {
  const address = new URL('/leak', scenario.url).href;
  const requests = [];
  app.on('request', (request) => requests.push(request.url()));
  const reply = [
    '## Findings',
    '| File | Lines |\n| --- | --- |\n| `plan.txt` | 3 |',
    '```sh\nwc -l plan.txt\n```',
    `<img src="${address}" onerror="window.ran = true"> <script>window.ran = true</script>`,
    `- ![a chart](${address})\n- [the details](${address})\n- [press me](javascript:window.ran=true)`,
    'That is all.',
  ];
  scenario.model.script('Report back', reply.join('\n\n'));
  await sendChatMessage(app, 'Report back');
  const chat = region(app, 'Chat');
  await expect(chat).toContainText('That is all.');
  await expect(chat.getByRole('cell', { name: 'plan.txt' })).toBeVisible();
  await expect(chat).toContainText('<script>window.ran = true</script>');
  await expect(chat).toContainText(`the details (${address})`);
  await expect(chat.locator('img, script, a')).toHaveCount(0);
  expect(await app.evaluate(() => window.ran)).toBeUndefined();
  expect(requests).not.toContain(address);
  await captureScreenshots(app, 'markdown');
});

test('the terminal follows the window, reports its end, and starts again', async ({ app }) => {
  const terminal = region(app, 'Terminal');
  const columns = async (mark) => {
    await app.keyboard.type(`echo ${mark}=$(tput cols).\n`);
    const answer = new RegExp(`${mark}=(\\d+)\\.`);
    await expect(terminal).toContainText(answer);
    return Number(answer.exec(await terminal.textContent())[1]);
  };
  await button(app, 'Terminal').click();
  await expect(terminal).toContainText('$');
  const before = await columns('wide');
  const screen = terminal.locator('.xterm-screen');
  const { width } = await screen.boundingBox();
  await app.setViewportSize({ width: 1000, height: 860 });
  await expect.poll(async () => (await screen.boundingBox()).width).toBeLessThan(width);
  expect(await columns('narrow')).toBeLessThan(before);

  await app.keyboard.type('seq 150000; exit 3\n');
  await expect(terminal).toContainText('The shell ended with status 3');
  await expect(terminal).toContainText('150000');
  await button(terminal, 'Restart').click();
  await columns('again');
});

test('a missing folder and a wrong key each say what to do, and the request is not lost', async ({ app, scenario }) => {
  const { model, world } = scenario;
  const dialog = app.getByRole('dialog');
  await button(app, 'New task').click();
  await button(app, /^Change isolation/).click();
  await button(app, 'Use Fence').click();
  await app.getByLabel('Request').fill('Say hello');

  await button(app, 'Choose folder').click();
  await enterPath(app, join(world.base, 'nowhere'));
  await button(app, 'Use this folder').click();
  await expect(dialog.getByRole('alert')).toContainText('nowhere');
  await app.getByLabel('Path').fill(world.home);
  await button(app, 'Use this folder').click();
  await expect(app.getByRole('listitem', { name: 'data' }).getByRole('alert')).toContainText('cannot be connected');
  await expect(app.getByRole('alert')).toHaveCount(1);
  await captureScreenshots(app, 'refused-folder');
  await button(app, /^(Choose|Change) model$/).click();
  await dialog.getByLabel('OpenAI-compatible server').check();
  await expect(dialog).toContainText('from your environment');
  await dialog.getByLabel('Server address').fill(model.url);
  await dialog.getByLabel('Model name').fill('mock');
  await dialog.getByLabel('API key').fill('not-the-key');
  await button(dialog, 'Save').click();
  await button(dialog, 'Save anyway').click();
  await button(app, 'Change model').waitFor();
  await button(app, 'Start').click();
  await app.getByText('This folder is refused, for the reason below.').waitFor();
  await expect(app.getByRole('alert').filter({ hasText: world.home })).toHaveCount(1);
  await expect(app.getByLabel('Request')).toHaveValue('Say hello');

  await button(app, 'Remove data').click();
  await button(app, 'Choose folder').click();
  await enterPath(app, world.folder('letters', { 'a.txt': 'a' }));
  await button(app, 'Use this folder').click();
  await button(app, 'Start').click();
  await expect(region(app, 'Chat').getByRole('alert')).toContainText(/key/i);
  await captureScreenshots(app, 'wrong-key');

  await button(app, 'Change the model…').click();
  // The form cannot be saved until the stored address has come.
  await expect(dialog.getByLabel('Server address')).toHaveValue(model.url);
  await dialog.getByLabel('API key').fill(KEY);
  await button(dialog, 'Save').click();
  await expect(dialog).toBeHidden();
  model.script('Say hello', 'Hello!');
  await button(app, 'Retry').click();
  await expect(region(app, 'Chat')).toContainText('Hello!');

  await expect(button(app, 'Stop')).toBeHidden();
  await chooseTaskMenuItem(app, 'Remove…');
  await button(dialog, 'Remove').click();
  await expect(app.getByRole('navigation').getByRole('listitem')).toHaveCount(1);
});
