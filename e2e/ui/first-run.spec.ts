import { chmodSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from '@playwright/test';
import { installFakeWindows } from '../support/fake-windows.ts';
import { createWorld, writeFiles } from '../support/world.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, findAccessibilityViolations } from './screen.ts';

test('the first run names what this computer lacks, and builds a missing image with progress', async ({ page }) => {
  const world = createWorld();
  // The build's first step waits here, and then fails, so that nothing is downloaded.
  const bin = world.folder('bin', {
    npm: `#!/bin/sh\nuntil [ -e '${world.base}/go' ]; do sleep 0.1; done; echo 'no connection' >&2; exit 1\n`,
  });
  chmodSync(join(bin, 'npm'), 0o755);
  Object.assign(world.env, {
    GUESTHOUSE_QEMU: join(bin, 'qemu'),
    GUESTHOUSE_CACHE: join(world.base, 'cache'),
    PATH: bin + delimiter + world.env.PATH,
  });
  const server = await world.serve();
  try {
    await page.goto(server.url);
    const machine = page.getByRole('listitem', { name: 'This computer' });
    await expect(page.getByRole('heading', { level: 2 })).toHaveText([/computer/, /model/, /folder/]);
    await expect(machine).toContainText(/not ready yet.*QEMU.*was not found.*install the package/);
    await expect(button(machine, 'Build it now')).toBeHidden();
    await captureScreenshots(page, 'first-problems');
    expect(await findAccessibilityViolations(page)).toEqual([]);

    const downloading = page.waitForEvent('download');
    await button(machine, 'Save a report').click();
    expect(readFileSync(await (await downloading).path(), 'utf8')).toMatch(/^# Guesthouse report.*PROBLEM qemu: QEMU/s);

    chmodSync(join(writeFiles(bin, { qemu: '#!/bin/sh\nexit 1\n' }), 'qemu'), 0o755);
    await button(machine, 'Check again').click();
    await button(machine, 'Build it now').click();
    await expect(machine).toContainText('Downloading Node.js');
    await captureScreenshots(page, 'first-building');
    writeFiles(world.base, { go: '' });
    await expect(machine.getByRole('alert')).toContainText(/could not be built.*no connection/s);
    await expect(button(machine, 'Build it now')).toBeVisible();
  } finally {
    server.stop();
    await world.dispose();
  }
});

test('on Windows, the steps to a fast sandbox are in view, and buttons do them', async ({ page }) => {
  const world = createWorld();
  const { answer, setQemu } = installFakeWindows(world);
  answer({
    query: 'echo 2',
    winget: `until [ -e '${world.env.GUESTHOUSE_QEMU}' ]; do sleep 0.1; done; echo result=0`,
    dism: 'echo result=declined',
  });
  const server = await world.serve();
  try {
    await page.goto(server.url);
    const machine = page.getByRole('listitem', { name: 'This computer' });
    const steps = machine.getByRole('list', { name: 'Steps to set up this computer' }).getByRole('listitem');
    await expect(steps).toHaveText([/^Install QEMU/, /^Switch on Windows Hypervisor Platform/, /^Restart Windows/]);
    await captureScreenshots(page, 'windows-steps');
    expect(await findAccessibilityViolations(page)).toEqual([]);

    await button(machine, 'Install QEMU').click();
    await expect(steps.first()).toContainText('Windows asks for your permission');
    setQemu('echo "WHPX: No accelerator found" >&2; exit 1');
    await expect(machine).toContainText('This computer is ready, but slow');
    await button(machine, 'Switch it on').click();
    await expect(machine.getByRole('alert')).toContainText('did not get permission');
    await captureScreenshots(page, 'windows-declined');

    answer({ dism: 'echo result=3010' });
    await button(machine, 'Switch it on').click();
    await expect(steps.getByRole('img', { name: 'Done' })).toHaveCount(2);
    await expect(steps.last()).toContainText('Then open Guesthouse again');
  } finally {
    server.stop();
    await world.dispose();
  }
});
