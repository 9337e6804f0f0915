import { chmodSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from '@playwright/test';
import { createWorld, writeFiles } from '../support/world.ts';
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
