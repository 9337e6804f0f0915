import { expect } from '@playwright/test';
import { getPodmanVariables } from '../../scripts/steps/runtimes.ts';
import { bash, startModel } from '../support/model.ts';
import { createWorld } from '../support/world.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, dialog, findAccessibilityViolations, region } from './screen.ts';

test('without a VM, a container is offered and not chosen, and the window says what it is', async ({ page }) => {
  // On a fresh computer, the image has yet to be imported.
  test.setTimeout(600_000);
  const model = await startModel();
  const world = createWorld({ ...model.env, ...getPodmanVariables(), GUESTHOUSE_QEMU: '/nonexistent/qemu' });
  const server = await world.serve();
  try {
    const { digest } = await world.cli('containers', 'prepare');
    await world.cli('models', 'use', 'compatible/mock');
    await page.goto(server.url);
    await expect(page.getByText(/you can choose the container/)).toBeVisible();
    await captureScreenshots(page, 'container-offer');
    await button(page, 'Change isolation: Virtual machine').click();
    const chooser = dialog(page, 'What does the agent run in?');
    const row = chooser.getByRole('listitem', { name: 'Container' });
    await expect(row).toContainText(/Podman [\d.]+, (not )?rootless, sharing this computer's kernel/);

    await button(row, 'Machine and image…').click();
    const form = dialog(page, 'Containers of tasks with no folder');
    await form.getByLabel('Machine', { exact: true }).fill('big');
    await button(form, 'Check and save').click();
    await expect(form).toContainText('There is no Podman connection named "big"');
    await captureScreenshots(page, 'container-form');
    expect(await findAccessibilityViolations(page)).toEqual([]);
    await form.getByLabel('Machine', { exact: true }).fill('');
    await form.getByLabel('Image', { exact: true }).fill(digest);
    await form.getByLabel('Memory in GB').fill('1,5');
    await button(form, 'Check and save').click();
    await expect(row).toContainText(`run on this computer, from ${digest}`);
    expect(await world.cli('containers', '--folderless')).toMatchObject({ digest, memoryMb: 1536 });
    await button(row, 'Run the self-test').click();
    await expect(row.getByRole('cell')).toHaveText(Array(6).fill('blocked'));
    await captureScreenshots(page, 'container-tested');

    await button(chooser, 'Close').click();
    await button(page, 'Use a container').click();
    await expect(page.getByText(/will work in a container: Podman/)).toBeVisible();
    await captureScreenshots(page, 'container-chosen');
    model.script('Who are you', bash('id -un'));
    await page.getByRole('textbox', { name: 'Request' }).fill('Who are you');
    await button(page, 'Start').click();
    await expect(region(page, 'Protection')).toContainText(/Container: Podman.*rootless, sharing/);
    await expect.poll(() => model.resultsAfter('Who are you')).toEqual(['root\n[Exit status 0]']);
    await captureScreenshots(page, 'container-task');
    const [{ id }] = await world.cli('tasks');
    await world.cli('rm', id, '--yes');
    await world.cli('trash', 'empty', '--yes');
  } finally {
    server.stop();
    await world.dispose();
    await model.stop();
  }
});
