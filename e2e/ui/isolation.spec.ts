import { expect } from '@playwright/test';
import { bash, startModel } from '../support/model.ts';
import { createWorld } from '../support/world.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  cards,
  dialog,
  findAccessibilityViolations,
  openSettings,
  region,
  sendChatMessage,
} from './screen.ts';

test('full access is chosen for one task and shown in red, the task moves to the fence, and both are tested', async ({
  page,
}) => {
  const model = await startModel();
  const world = createWorld(model.env);
  let server = await world.serve();
  try {
    const engine = await world.connect();
    await engine.peer.call('task/create', { folders: [], isolation: 'fence' }).finally(engine.close);
    await world.cli('models', 'use', 'compatible/mock');
    await page.goto(server.url);
    await button(page, /^New task/)
      .first()
      .click();
    await button(page, 'Change isolation: Virtual machine').click();
    const chooser = dialog(page, 'What does the agent run in?');
    const row = (name) => chooser.getByRole('listitem', { name });
    await button(chooser, 'Use Full access').click();
    const warning = dialog(page, 'Give this task full access?');
    await expect(warning).toContainText(/no isolation.*cannot be undone.*any host/);
    await captureScreenshots(page, 'isolation-warning');
    await button(warning, 'Give full access').click();
    await expect(button(page, 'Change mode: Edit the copy')).toBeVisible();
    await captureScreenshots(page, 'isolation-new');

    model.script('Say hello', bash('echo hello'));
    await page.getByRole('textbox', { name: 'Request' }).fill('Say hello');
    await button(page, 'Start').click();
    const bar = region(page, 'Protection');
    await expect(bar).toContainText(/Full access.*Network not confined/);
    await expect(bar).toHaveCSS('background-color', 'rgb(201, 52, 60)');
    await expect(cards(page)).toContainText('this runs as you');
    await captureScreenshots(page, 'isolation-full');
    await button(cards(page), 'Approve').click();
    await expect(cards(page)).toHaveCount(0);
    await expect(button(page, 'Stop')).toBeHidden();

    await button(bar, /^Full access/).click();
    for (const [name, result] of [
      ['Full access', 'open'],
      ['Fence', 'blocked'],
    ]) {
      await button(row(name), 'Run the self-test').click();
      await expect(row(name).getByRole('cell')).toHaveText(Array(6).fill(result));
    }
    await expect(row('Fence')).toContainText(/bubblewrap.*has passed on this computer/);
    await expect(row('Virtual machine')).toContainText(
      /QEMU is confined by bubblewrap.*refused a file that is not its own/,
    );
    await captureScreenshots(page, 'isolation-tested');
    expect(await findAccessibilityViolations(page)).toEqual([]);
    await button(chooser, 'Use Fence').click();
    await button(page, 'Move').click();
    await expect(dialog(page, 'Move this task to the fence?')).toContainText('Whatever it has made');
    await captureScreenshots(page, 'isolation-loss');
    await button(page, 'Lose it and move').click();
    await expect(bar).toContainText(/Fence.*Network by approval/);

    await button(page, /^New task/)
      .first()
      .click();
    await expect(button(page, 'Change isolation: Virtual machine')).toBeVisible();
    await expect(button(page, 'Change mode: Work in the sandbox')).toBeVisible();

    await openSettings(page, 'Isolation');
    const toolchains = region(page, 'Toolchain folders');
    const kit = world.folder('kit');
    await toolchains.getByRole('textbox').fill('~');
    await button(toolchains, 'Add').click();
    await expect(toolchains.getByRole('alert')).toContainText('your whole home folder');
    await toolchains.getByRole('textbox').fill(kit);
    await button(toolchains, 'Add').click();
    await expect(page.getByRole('listitem', { name: 'Fence' })).toContainText(
      'has not been run on this computer as it is now',
    );
    await captureScreenshots(page, 'isolation-settings');
    await button(toolchains, `Remove ${kit}`).click();
    await expect(toolchains).not.toContainText(kit);

    await test.step('a turn that the engine leaves is interrupted, and has not failed', async () => {
      const { id } = (await world.cli('tasks')).find(({ title }) => title === 'Say hello');
      await world.cli('mode', id, 'sandbox');
      model.script('Take a while', bash('echo $((6 * 7)); sleep 600'));
      await page.getByRole('navigation').getByText('Say hello').click();
      await sendChatMessage(page, 'Take a while');
      await expect(region(page, 'Output')).toContainText('42');
      server.stop();
      await world.cli('engine', 'stop');
      server = await world.serve();
      await page.goto(server.url);
      await button(page.getByRole('navigation'), 'Say hello Interrupted').click();
      await expect(region(page, 'Chat').getByText('This turn was interrupted')).toHaveCount(1);
      await expect(page.getByRole('alert')).toHaveCount(0);
      await captureScreenshots(page, 'interrupted');
    });
  } finally {
    server.stop();
    await world.dispose();
    await model.stop();
  }
});
