import { expect } from '@playwright/test';
import { bash, call } from '../support/model.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, card, composer, dialog, openSettings, region, row } from './screen.ts';

const readSaved = async (peer) => JSON.stringify(await peer.call('view/read', {}));
const attachments = (page) => page.getByRole('list', { name: 'Attachments' }).getByRole('listitem');

/** A new tab has nothing but what the engine has stored, as after a restart. */
async function openTab(app, url) {
  const tab = await app.context().newPage();
  await tab.goto(url);
  await tab.getByRole('navigation').getByText('Tidy up my notes').click();
  return tab;
}

test('what is typed in a task survives a reload, shows in another tab, and leaves both when it is sent', async ({
  app,
  scenario: { world, model, peer, task, url },
}) => {
  const large = { name: 'film.mov', size: 33 * 1024 * 1024 };
  await button(region(app, 'Chat'), 'Edit and resend').click();
  await app.getByLabel('Edited request').fill('Tidy up only the plan');
  await captureScreenshots(app, 'rewrite');
  await app.keyboard.press('Escape');
  await app.locator('.prompt-box input[type=file]').setInputFiles({
    name: 'costs.csv',
    mimeType: 'text/csv',
    buffer: Buffer.from(`${'1,'.repeat(600_000)}last`),
  });
  await app.evaluate(({ name, size }) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(size)], name));
    document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
  }, large);
  await expect.poll(() => readSaved(peer)).toMatch(/isStored\W+true/);
  await composer(app).fill('Add up the costs');
  await app.reload();
  await expect(composer(app)).toHaveValue('Add up the costs');
  await expect(attachments(app)).toHaveText([/costs\.csv.*MB/, /film\.mov.*Attach it again/]);
  await composer(app).press('Enter');
  await expect(app.getByRole('alert')).toContainText('This window does not have film.mov');
  await captureScreenshots(app, 'attachment-missing');
  await button(app, 'Remove film.mov').click();

  const other = await openTab(app, url);
  await button(region(other, 'Chat'), 'Edit and resend').click();
  await expect(other.getByLabel('Edited request')).toHaveValue('Tidy up only the plan');
  await other.keyboard.press('Escape');
  await expect(attachments(other)).toHaveCount(1);
  model.script('Add up the costs', [call('ask_user', { question: 'Which currency?' })], [bash('rm plan.txt')], 'Done.');
  await composer(other).press('Enter');
  await expect(composer(app)).toHaveValue('');
  await expect(attachments(app)).toHaveCount(0);

  await other.getByLabel('Your answer').fill('Pounds, as last year');
  await expect(app.getByLabel('Your answer')).toHaveValue('Pounds, as last year');
  await button(app, 'Answer').click();
  await button(card(app, 'rm plan.txt'), 'Reject…').click();
  await app.getByLabel('Reason', { exact: true }).fill('Keep the plan');
  await app.reload();
  await expect(app.getByLabel('Reason', { exact: true })).toHaveValue('Keep the plan');
  await world.cli('reject', (await world.cli('approvals', task)).find(({ kind }) => kind === 'tool').id);
  await expect(region(app, 'Chat')).toContainText('Done.');
  await expect(region(other, 'Approvals')).toContainText(/It was not sent\.Keep the plan/);
  await captureScreenshots(app, 'unsent-card-text');
  await button(app, 'Move to your message').click();
  await expect(composer(other)).toHaveValue('Keep the plan');
  await expect(button(other, 'Move to your message')).toBeHidden();
  await composer(app).fill('');
  await expect.poll(() => readSaved(peer)).not.toMatch(/Pounds|Keep the plan|costs/);
  expect(await world.sh(task, 'wc -c <~/attachments/costs.csv; tail -c 4 ~/attachments/costs.csv')).toBe(
    '1200004\nlast',
  );

  await world.sh(task, 'echo four >>plan.txt');
  await row(app, 'plan.txt').getByRole('button', { name: 'Comment on line 4' }).press('Enter');
  await app.getByLabel('Your comment on line 4').fill('Write it as a digit');
  await world.cli('folders', 'add', task, world.folder('more', { 'plan.txt': 'other\n' }));
  for (const page of [app, other])
    await expect(row(page, 'notes/plan.txt').getByLabel('Your comment on line 4')).toHaveValue('Write it as a digit');
  await button(other, 'Send to the agent…').click();
  await button(dialog(other, 'Send 1 comment to the agent'), 'Send').click();
  await expect(region(app, 'Chat')).toContainText(/notes\/plan\.txt.*line 4/);
  await expect(button(app, 'Send to the agent…')).toBeHidden();
});

test('forms in the settings keep what is typed until it is saved or cancelled, and store no secret', async ({
  app,
  scenario: { peer, folder },
}) => {
  const forms = [
    ['Projects', null, { 'Set-up script': 'npm ci && make' }],
    ['Instructions', 'Add a prompt…', { Name: 'weekly', Prompt: 'Write the weekly report' }],
    ['Agents', /^Add/, { Name: 'helper', Command: 'npx -y my-agent --acp' }],
    ['MCP servers', /^Add/, { Name: 'memory', Command: 'npx -y @modelcontextprotocol/server-memory' }],
    ['Credentials', 'Add a route', { Address: 'https://api.test/v1' }],
  ];
  // The projects of earlier tests stay listed if they have had notes or a script.
  const ownProject = region(app, 'Set-up of notes').filter({ hasText: folder });
  const field = (label) =>
    (label === 'Set-up script' ? ownProject : app.getByRole('tabpanel')).getByLabel(label, { exact: true });
  async function open(tab, opener) {
    await app.keyboard.press('Escape');
    await openSettings(app, tab);
    if (opener) await button(app.getByRole('tabpanel'), opener).click();
  }

  for (const [tab, opener, typed] of forms) {
    await open(tab, opener);
    for (const [label, text] of Object.entries(typed)) await field(label).fill(text);
  }
  await field('Secret').fill('hunter2-route');
  await open('MCP servers', /^Import/);
  const pasted = '{"mcpServers": {"a": {"command": "a", "env": {"A": "hunter2-file"}}}}';
  await field(/^Settings from/).fill(pasted);
  await open('MCP servers', /^Import/);
  await expect(field(/^Settings from/)).toHaveValue(pasted);
  await open('MCP servers', /^Add/);
  await button(app, 'Add a variable').dblclick();
  await field('Value').fill('hunter2-variable');
  await field('Variable').fill('LEVEL');
  await expect.poll(() => readSaved(peer)).toContain('LEVEL');
  expect(await readSaved(peer)).not.toContain('hunter2');
  await app.reload();
  expect(await app.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain('hunter2');

  for (const [tab, opener, typed] of forms) {
    await open(tab, opener);
    for (const [label, text] of Object.entries(typed)) await expect(field(label)).toHaveValue(text);
    await captureScreenshots(app, `kept-${tab}`);
    await button(app.getByRole('tabpanel'), opener ? 'Cancel' : 'Discard these edits').click();
  }
  await expect.poll(() => readSaved(peer)).not.toContain('draft.1');
});
