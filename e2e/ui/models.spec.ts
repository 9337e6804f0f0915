import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { KEY, MODELS, startKeylessServer, startStrictProvider } from '../support/strict/server.ts';
import { createWorld, until } from '../support/world.ts';
import { test as base, watchErrors } from './fixtures.ts';
import { button, captureScreenshots, composer, dialog, openSettings, region, sendChatMessage } from './screen.ts';

const test = base.extend({
  own: async ({ page }, use) => {
    const strict = await startStrictProvider();
    const data = ['qwen3:8b', 'gemma3:12b', 'gpt-oss:20b'].map((id) => ({ id }));
    const local = await startKeylessServer({ '/v1/models': { data }, '/api/ps': { models: [] } });
    const { ANTHROPIC_API_KEY: _typed, GUESTHOUSE_MODEL_URL: _found, ...env } = strict.env;
    const world = createWorld({ ...env, GUESTHOUSE_MODEL_PORTS: `${local.port},${strict.port}` });
    const server = await world.serve();
    const expectNoErrors = watchErrors(page);
    await page.goto(server.url);
    await use({ strict, local, world });
    expectNoErrors();
    server.stop();
    await world.dispose();
    await Promise.all([strict.stop(), local.stop()]);
  },
});

test('no key can be typed until the form knows the address that it would go to', async ({ page, own }) => {
  const settingsAllowed = Promise.withResolvers();
  await page.routeWebSocket(/\/rpc/, (socket) => {
    const engine = socket.connectToServer();
    socket.onMessage(async (message) => {
      if (String(message).includes('model/read')) await settingsAllowed.promise;
      engine.send(message);
    });
  });
  await page.reload();
  await button(page, 'Choose model').click();
  const form = dialog(page, 'Choose a model');
  await expect(form.getByLabel('API key')).toBeDisabled();
  settingsAllowed.resolve();
  await expect(form.getByLabel('API key')).toBeEnabled();
  await expect(form).toContainText(`are sent to http://127.0.0.1:${own.strict.port}`);
});

test('a key is tested as it is entered, and a local server is found when asked for', async ({ page, own }) => {
  const form = dialog(page, 'Choose a model');
  const models = form.getByRole('group', { name: 'Models' });
  await button(page, 'Choose model').click();
  await expect(models).toContainText('Enter a key');
  await form.getByLabel('API key').fill('wrong-key');
  await form.getByLabel('Model name').fill('son');
  await expect(models).toContainText('rejected the key');
  await button(form, 'Save').click();
  await expect(form.getByRole('alert')).toContainText('rejected the key');
  await captureScreenshots(page, 'models-wrong-key');
  await form.getByLabel('API key').fill(KEY);
  await expect(button(form, 'Save anyway')).toBeHidden();
  await form.getByLabel('API key').blur();
  await button(models, /claude-sonnet-4-6.*200K/).click();
  own.strict.workspace = 'wrkspc_01';
  await button(form, 'Save').click();
  await expect(form.getByRole('alert')).toContainText('needs the id of a workspace');
  await captureScreenshots(page, 'models-workspace');
  await form.getByLabel('Workspace id').fill('wrkspc_01');
  await button(form, 'More settings').click();
  await form.getByLabel('Context size').fill('50000');
  await form.getByLabel('Steps in one turn').fill('40');
  await captureScreenshots(page, 'models-more');
  await button(form, 'Save').click();
  await expect(form).toBeHidden();
  expect(await own.world.cli('models')).toMatchObject({
    model: MODELS[0],
    providers: { anthropic: { key: 'stored' } },
    servers: [{ workspace: 'wrkspc_01' }],
    contexts: { [MODELS[0]]: 50_000 },
    limits: { steps: 40 },
  });

  await button(page, 'Change model').click();
  await expect(button(models, /claude/)).toHaveAttribute('aria-pressed', 'true');
  await captureScreenshots(page, 'models-stored');
  await button(form, 'Forget the key').click();
  await expect(form).toContainText('No key is stored');
  await form.getByLabel('OpenAI-compatible server').check();
  await form.getByLabel('API key').fill('for-another-server');
  expect(own.local.asked).toEqual([]);
  await button(form, 'Find on this computer').click();
  await expect(button(form, /Needs a key/)).toBeVisible();
  await button(form, /^Ollama.*3 models/).click();
  await form.getByLabel('Model name').fill('g');
  await expect(models.getByRole('button')).toHaveText(['gemma3:12b', 'gpt-oss:20b']);
  await button(models, 'gpt-oss:20b').click();
  await expect(form.getByLabel('Server address')).toHaveValue(`${own.local.url}/v1`);
  await captureScreenshots(page, 'models-found');
  expect(own.local.asked.filter(({ key }) => key)).toEqual([]);
});

test('the chat shows reasoning, a retry, a summary and the tokens', async ({ page, own: { strict, world } }) => {
  const chat = region(page, 'Chat');
  strict.next({ reasoning: 'The **totals** are in column C.', fault: 'stall' });
  await world.cli('run', '--isolation', 'fence', '--model', MODELS[2], '--detach', 'Check the totals');
  await page.getByRole('navigation').getByText('Check the totals').click();
  await expect(button(chat, 'Thinking…')).toHaveAttribute('aria-expanded', 'false');
  await button(chat, 'Thinking…').click();
  await expect(chat.locator('strong')).toHaveText('totals');
  await button(page, 'Stop').click();
  await expect(button(chat, 'Reasoning')).toBeVisible();
  await expect(button(page, 'Stop')).toBeHidden();

  strict.next({ status: 429, message: 'Too many requests', headers: { 'retry-after': '600' } }, 'They add up.');
  await sendChatMessage(page, 'Try again');
  await expect(chat).toContainText(/rate limit.*Retry 1 of 8 in \d+ min/);
  await captureScreenshots(page, 'models-retry');
  await button(page, /^Model:/).click();
  await page.getByLabel('OpenAI', { exact: true }).check();
  await button(page, /^gpt-5/).click();
  await button(page, 'More settings').click();
  await page.getByLabel('Context size').fill(String(strict.requests[0].tokens + 1500));
  await button(page, 'Save').click();
  await expect(chat).toContainText('They add up.');
  await expect(chat).not.toContainText('Retry');

  strict.otherwise = () => 'Every row was compared with its invoice. '.repeat(60);
  for (const sheet of ['March', 'April', 'May']) {
    await expect(button(page, 'Stop')).toBeHidden();
    await sendChatMessage(page, `And ${sheet}?`);
    // The page knows of the turn by the time that it clears the box.
    await expect(composer(page)).toHaveValue('');
    await expect.poll(() => strict.requests.at(-1).words).toContain(`And ${sheet}?`);
  }
  await expect(button(page, 'Stop')).toBeHidden();
  expect(strict.requests.at(-1).format).toBe('openai');
  await button(chat, /were summarised/)
    .last()
    .click();
  await expect(chat).toContainText('Notes on the work so far.');
  await expect(chat).toContainText('Check the totals');
  await captureScreenshots(page, 'models-summary');

  const [{ task }] = await world.cli('tasks');
  const { input } = await world.cli('usage', task);
  await button(page, /^Usage: .* context \d+% full/).click();
  await expect(page.getByRole('dialog')).toContainText(`Tokens sent${input.toLocaleString('en')}`);
  await page.getByLabel('Tokens in one turn').fill('250000');
  await captureScreenshots(page, 'models-usage');
  await button(page, 'Save').click();
  await expect(page.getByRole('dialog')).toBeHidden();
  expect(await world.cli('limits', task)).toEqual({ steps: 1000, tokens: 250_000, cost: null, defaults: ['steps'] });
});

test('a task stays with its server until it is moved, and a paused one is continued', async ({ page, own }) => {
  const { strict, local, world } = own;
  const chat = region(page, 'Chat');
  const use = (server, url) =>
    world.start(['models', 'use', MODELS[3], '--server', server, '--url', `${url}/v1`, '--key-stdin', '--no-test'], {
      input: KEY,
    }).done;
  await use('Office', strict.url);
  strict.next(...Array(5).fill({ calls: [{ name: 'shell', arguments: '{}' }] }), 'Found another way.');
  const { task } = await world.cli('run', '--isolation', 'fence', '--detach', 'Sort the invoices');
  await use('Home', local.url);
  await page.getByRole('navigation').getByText('Paused: repeated failure').click();
  await expect(chat).toContainText('The same call has failed 5 times');
  await expect(page.getByText(`Sent to Office (${strict.url}/v1)`)).toBeVisible();
  await captureScreenshots(page, 'models-paused');
  await button(chat, 'Continue').click();
  await expect(chat).toContainText('Found another way.');

  await openSettings(page, 'Models');
  const server = (name) => region(page, 'Model servers').getByRole('listitem', { name });
  await button(server('Home'), 'Edit').click();
  await dialog(page, 'Edit Home').getByLabel('Name').fill('Attic');
  await captureScreenshots(page, 'models-edit-server');
  await button(dialog(page, 'Edit Home'), 'Save').click();
  await server('Attic').scrollIntoViewIfNeeded();
  await captureScreenshots(page, 'models-servers');
  await button(server('Office'), 'Remove').click();
  await expect(dialog(page, 'Remove Office?')).toContainText('1 task will send nothing');
  await button(dialog(page, 'Remove Office?'), 'Remove').click();
  await expect(server('Office')).toBeHidden();

  await page.getByRole('navigation').getByText('Sort the invoices').click();
  await captureScreenshots(page, 'models-stranded');
  await button(page, 'Choose a server').click();
  await expect(dialog(page, 'Choose a model')).toContainText(`Saving sends this whole conversation to ${local.url}`);
  await expect(dialog(page, 'Choose a model').getByLabel('Server address')).toHaveValue(`${local.url}/v1`);
  await captureScreenshots(page, 'models-move');
  await button(dialog(page, 'Choose a model'), 'Save').click();
  await expect(chat).toContainText('now goes to Attic');
  expect((await world.cli('model', task)).server).toEqual({ name: 'Attic', url: `${local.url}/v1`, state: 'ready' });
});

test('the address that serve --open hands to the browser works once, and holds no token', async ({
  page,
  browser,
  own,
}) => {
  const opened = join(own.world.base, 'opened');
  const bin = own.world.folder('bin', {
    'xdg-open': `#!/bin/sh\necho "$1" > ${opened}.new; mv ${opened}.new ${opened}`,
  });
  chmodSync(join(bin, 'xdg-open'), 0o755);
  const { child, output } = own.world.start(['serve', '--open'], { env: { PATH: `${bin}:${own.world.env.PATH}` } });
  try {
    await until(() => existsSync(opened) && output.stdout);
    const address = readFileSync(opened, 'utf8').trim();
    expect(address).not.toContain(output.stdout.trim().split('#token=')[1]);
    await page.goto(address);
    await expect(button(page, 'Settings')).toBeVisible();
    await page.reload();
    await expect(button(page, 'Settings')).toBeVisible();
    const second = await browser.newPage();
    await second.goto(address);
    await expect(second.getByRole('alert')).toContainText('works only once');
    await second.close();
  } finally {
    child.kill();
  }
});

test('a task has an effort and a limit on cost, and waits for a price that is missing', async ({ page, own }) => {
  const { strict, world } = own;
  const chat = region(page, 'Chat');
  const form = page.getByRole('dialog');
  await world.cli('models', 'use', 'openai/in-house', '--no-test');
  await button(page, 'Change model').click();
  await button(form, 'More settings').click();
  await form.getByLabel('Reasoning effort of all tasks').selectOption('High');
  await form.getByLabel('Cost of one turn').fill('5 EUR');
  await button(form, 'Save').click();
  await expect(form).toContainText('Cost of one turn: Write an amount in US dollars');
  await form.getByLabel('Cost of one turn').fill('0,50');
  await captureScreenshots(page, 'cost-settings');
  await button(form, 'Save').click();
  await expect(button(page, 'Reasoning effort: High')).toBeVisible();
  await captureScreenshots(page, 'cost-new-task');

  const { task } = await world.cli('run', '--isolation', 'fence', '--detach', 'Add up the invoices');
  await page.getByRole('navigation').getByText('Add up the invoices').click();
  await expect(chat).toContainText('Your limit of $0.50 cannot be kept without the price of in-house');
  await captureScreenshots(page, 'cost-unknown');
  await button(page, /^Model:/).click();
  await expect(form).toContainText('The price of this model at this address is unknown.');
  await button(form, 'More settings').click();
  await form.getByLabel('Sent', { exact: true }).fill('0');
  await form.getByLabel('Written').fill('$15000');
  await button(form, 'Save').click();
  await button(page, 'Continue').click();
  await expect(button(page, /^Usage: .* cost \$0\.30/)).toHaveText('$0.30');
  await expect(button(page, 'Stop')).toBeHidden();

  await button(page, /^Model:/).click();
  await button(form, /^gpt-5.*272K/).click();
  await expect(form).toContainText(/List price: \$1\.25 sent.*not the provider's own/);
  await captureScreenshots(page, 'cost-list-price');
  await button(form, 'Save').click();
  await button(page, 'Reasoning effort: High').click();
  await expect(button(form, 'As for all tasks: High')).toHaveAttribute('aria-pressed', 'true');
  await captureScreenshots(page, 'cost-effort');
  await button(form, 'Low').click();
  await expect(button(page, 'Reasoning effort: Low')).toBeVisible();
  strict.next('They come to 1,204.');
  await sendChatMessage(page, 'And the total?');
  await expect(chat).toContainText('They come to 1,204.');
  await expect(button(page, 'Stop')).toBeHidden();
  expect(strict.requests.at(-1).body.reasoning.effort).toBe('low');
  await captureScreenshots(page, 'cost-chat');

  await button(page, /^Usage:/).click();
  await expect(form).toContainText(/Cost of the task\$0\.3\d.*latest turn\$0\.0\d+.*list price/);
  await expect(form.getByLabel('Cost of one turn')).toHaveValue('$0.50');
  await form.getByLabel('Cost of one turn').fill('3 USD');
  await captureScreenshots(page, 'cost-usage');
  await button(form, 'Save').click();
  await expect(form).toBeHidden();
  expect([(await world.cli('limits', task)).cost, (await world.cli('limits')).cost]).toEqual([3, 0.5]);
});
