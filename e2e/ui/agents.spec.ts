import { expect } from '@playwright/test';
import { test } from './fixtures.ts';
import { button, captureScreenshots, dialog, findAccessibilityViolations, openSettings, region } from './screen.ts';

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
