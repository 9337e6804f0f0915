import { expect } from '@playwright/test';
import { addTestAgent, readAgentSession, withSteps } from '../support/acp-agent.ts';
import { imageFenceVariables } from '../support/image-fence.ts';
import { createWorld } from '../support/world.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  card,
  chooseFolder,
  dialog,
  findAccessibilityViolations,
  openSettings,
  region,
  row,
  sendChatMessage,
} from './screen.ts';

const request = (page) => page.getByRole('textbox', { name: 'Request' });

async function chooseAgent(page, name, access = 'API key or local model') {
  await button(page, 'Change agent').click();
  const chooser = dialog(page, 'Choose an agent');
  await chooser.getByRole('radio', { name }).check();
  await chooser.getByRole('radio', { name: access }).check();
  await button(chooser, 'Use this agent').click();
}

test('an agent is chosen with its claims, and what does not go with it is explained before sending', async ({
  app,
  scenario: { peer, world },
}) => {
  await world.cli('models', 'use', 'compatible/mock');
  await button(app, 'New task in notes').click();
  await button(app, /^Change isolation/).click();
  await button(app, 'Use Fence').click();
  await button(app, 'Plan first').click();
  await captureScreenshots(app, 'agent-new');

  await button(app, 'Change agent').click();
  const chooser = dialog(app, 'Choose an agent');
  await captureScreenshots(app, 'agent-choose');
  await chooser.getByRole('radio', { name: 'Claude Code' }).check();
  await expect(chooser).toContainText(/without asking.*key stays on this computer.*proprietary.*on first use/);
  await captureScreenshots(app, 'agent-choose-key');
  await chooser.getByRole('radio', { name: 'Subscription' }).check();
  await expect(chooser).toContainText('your token is then in the sandbox');
  await captureScreenshots(app, 'agent-choose-subscription');
  expect(await findAccessibilityViolations(app)).toEqual([]);
  await button(chooser, 'Cancel').click();

  await chooseAgent(app, 'Gemini CLI');
  await request(app).fill('Sort my notes');
  await request(app).press('Enter');
  const form = app.getByRole('main');
  await expect(form).toContainText('Gemini CLI runs only in a virtual machine.');
  await expect(button(app, 'Start')).toBeDisabled();
  await button(app, 'Use a virtual machine').click();
  await expect(form).toContainText('cannot use a model from a compatible server. It takes a model from Google.');
  await captureScreenshots(app, 'agent-obstacle');
  await button(app, 'Choose another model…').click();
  const models = dialog(app, 'Choose a model');
  await expect(models.getByRole('radio', { name: 'Google' })).toBeChecked();
  await models.getByRole('radio', { name: 'Anthropic' }).check();
  await expect(button(models, 'Save')).toBeDisabled();
  await captureScreenshots(app, 'agent-model');
  await button(models, 'Cancel').click();
  await chooseAgent(app, 'Gemini CLI', 'Subscription');
  await button(app, 'Turn Plan first off').click();
  await expect(button(app, 'Start')).toBeEnabled();
  await expect(button(app, /Plan first|Reasoning effort|Change model/)).toHaveCount(0);
  await expect(request(app)).toHaveValue('Sort my notes');
  expect(await peer.call('task/list', {})).toHaveLength(1);

  await button(app, /^Change isolation/).click();
  await expect(button(app, 'Use Full access')).toBeDisabled();
  await captureScreenshots(app, 'agent-isolation');
  await app.keyboard.press('Escape');
  await button(app, /^Change mode/).click();
  await expect(button(app, /^Ask first/)).toContainText('it can also act in the sandbox unasked');
  await expect(app.getByRole('dialog')).not.toContainText('before every');
  await captureScreenshots(app, 'agent-mode');
});

test('custom agents are added, changed and removed in the settings', async ({ app, scenario: { peer } }) => {
  const commands = async () => (await peer.call('agent/list', {})).custom.map(({ command }) => command);
  await openSettings(app, 'Agents');
  await button(app, 'Add an agent…').click();
  const form = dialog(app, 'Add an agent');
  await form.getByLabel('Name').fill('codex');
  await form.getByLabel('Command').fill('node "my agent.js');
  await button(form, 'Add').click();
  await expect(form.getByRole('alert')).toContainText('not closed');
  await form.getByLabel('Command').fill(String.raw`node "my agent.js" --say='a "b" \c' ''`);
  await button(form, 'Add').click();
  await expect(form.getByRole('alert')).toContainText('comes with Guesthouse');
  await captureScreenshots(app, 'agent-add');
  await form.getByLabel('Name').fill('mine');
  await form.getByLabel('Name').press('Enter');
  await button(app, 'Change mine').click();
  await expect(dialog(app, 'Change mine').getByLabel('Command')).toBeFocused();
  await app.keyboard.press('End');
  await app.keyboard.type(' --acp\n');
  const list = region(app, 'Added by you');
  await expect(list.getByRole('listitem')).toContainText('--acp');
  expect(await commands()).toEqual([['node', 'my agent.js', String.raw`--say=a "b" \c`, '', '--acp']]);
  await peer.call('agent/add', { name: 'other', command: ['other'] });
  await expect(list.getByRole('listitem')).toHaveCount(2);
  await captureScreenshots(app, 'agent-settings');

  await button(app, 'New task in notes').click();
  await chooseAgent(app, 'mine');
  await openSettings(app, 'Agents');
  await button(app, 'Remove mine').click();
  await button(dialog(app, 'Remove mine?'), 'Remove').click();
  await expect(list.getByRole('listitem')).toHaveCount(1);
  await button(app, 'New task in notes').click();
  await expect(app.getByRole('main')).toContainText('The agent “mine” has been removed.');
  await openSettings(app, 'Rules');
  await expect(app.getByRole('tabpanel')).toContainText('answer only what that agent asks about');
  await captureScreenshots(app, 'agent-rules');
});

test("an agent's work is in the chat and on cards, with what it did unasked and why it failed", async ({
  app,
  scenario: { world, folder },
}) => {
  const flags = ['--folder', folder, ...(await addTestAgent(world)), '--isolation', 'fence', '--mode', 'ask'];
  const { task } = await world.cli('new', ...flags, '--model', 'compatible/mock');
  await world.call('task/rename', { task, title: 'Borrowed hands' });
  await app.getByRole('navigation').getByText('Borrowed hands').click();
  const chat = region(app, 'Chat');
  await expect(region(app, 'Protection')).toContainText('Ask first, but the agent can act unasked');
  await expect(button(app, /Plan first|Reasoning effort|Sign in/)).toHaveCount(0);
  await button(app, 'Agent: tester').click();
  await expect(dialog(app, 'tester drives this task')).toContainText(/without asking.*agent\.mjs/);
  await captureScreenshots(app, 'agent-claims');
  await button(app, 'Done').click();

  const lookUp = { kind: 'fetch', title: 'Look up the weather', rawInput: { city: 'Bergen' } };
  await sendChatMessage(
    app,
    withSteps(
      'Tidy',
      { think: 'Where to begin?' },
      { plan: { Edit: 'in_progress', Check: 'pending' } },
      { say: 'I will **edit** it.' },
      { run: 'until [ -e /tmp/go ]; do sleep 0.1; done; echo looked', unasked: true },
      { write: { 'plan.txt': 'one\n2\nthree\n' } },
      { call: { kind: 'delete', title: 'Delete', locations: [{ path: 'old.txt' }] } },
      { call: lookUp },
      { crash: 'Error: <b>no</b> luck\n    at main (agent.js:1:1)\n' },
    ),
  );
  await expect(chat.getByRole('status')).toContainText('until [ -e /tmp/go ]');
  await expect(region(app, 'Plan')).toContainText('0 of 2 done');
  await captureScreenshots(app, 'agent-working');
  await world.sh(task, 'touch /tmp/go');

  const edit = card(app, 'Edit a file');
  await expect(edit).toContainText('This is what tester says it will do.');
  await expect(region(edit, 'Proposed edit')).toContainText(/two.*2/s);
  await expect(edit).not.toContainText(/Exact|asks before/);
  const unasked = row(chat, /^Run until/);
  await button(unasked, /Did not ask/).click();
  await expect(unasked).toContainText(/its own report.*looked/s);
  await expect(chat.getByText('Did not ask', { exact: true })).toHaveCount(1);
  await captureScreenshots(app, 'agent-card');
  expect(await findAccessibilityViolations(app)).toEqual([]);
  await button(edit, 'Approve').click();
  await button(card(app, 'Delete a file'), 'Approve').click();
  await expect(card(app, 'Fetch something')).toContainText('Bergen');
  await captureScreenshots(app, 'agent-tool-card');
  await button(card(app, 'Fetch something'), 'Approve').click();
  await expect(row(chat, 'Fetch Look up the weather')).toContainText('Done');
  await expect(chat.getByRole('alert')).toContainText('Error: <b>no</b> luck');
  expect(await chat.getByRole('alert').innerText()).toContain('luck\n    at main');
  await captureScreenshots(app, 'agent-failed');

  await button(app, 'Audit log').click();
  await app.getByLabel('Event').selectOption('Unasked');
  await button(app.getByRole('list', { name: 'Entries' }), /tester.*bash · until/).click();
  await expect(region(app, 'arguments.command')).toContainText('echo looked');
  await captureScreenshots(app, 'agent-audit');
});

test('with a subscription and no model, a first task starts and signs in, and the agent is remembered', async ({
  page,
  context,
}) => {
  const world = createWorld(await imageFenceVariables());
  const server = await world.serve();
  try {
    const program = (await addTestAgent(world)).at(-1);
    await page.goto(server.url);
    await expect(button(page, 'Choose model')).toBeVisible();
    await captureScreenshots(page, 'agent-first');
    await chooseAgent(page, 'tester', 'Subscription');
    await button(page, /^Change isolation/).click();
    await button(page, 'Use Fence').click();
    await chooseFolder(page, 'Choose folder', program);
    await request(page).fill(withSteps('Say hello', { fail: 'Authentication required', code: -32000 }));
    await captureScreenshots(page, 'agent-first-subscription');
    await button(page, 'Start').click();

    const steps = region(page, 'Sign in');
    await expect(steps).toBeVisible();
    await expect(page.getByRole('main')).toContainText('your token is in the sandbox');
    await expect(button(page, /^Model|^Usage/)).toHaveCount(0);
    await captureScreenshots(page, 'agent-sign-in');
    await button(steps, 'Sign in').click();
    await expect(region(page, 'Terminal').getByRole('textbox')).toBeFocused();
    await captureScreenshots(page, 'agent-sign-in-terminal');
    await button(steps, 'Retry').click();
    const [{ id }] = await world.call('task/list', {});
    await expect
      .poll(async () => (await readAgentSession(world, id)).prompts.at(-1).text)
      .toMatch(/go on .*from where you were/i);
    await expect(steps).toBeHidden();

    const other = await context.newPage();
    await other.goto(server.url);
    await button(other, /^New task/)
      .first()
      .click();
    await expect(other.getByRole('main')).toContainText('tester, with your subscription');
  } finally {
    server.stop();
    await world.dispose();
  }
});
