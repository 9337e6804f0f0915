import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { createWorld } from '../support/world.ts';
import { ELECTRON, launchApp, NO_ELECTRON } from './electron.ts';
import { test, watchErrors } from './fixtures.ts';
import { button, captureScreenshots } from './screen.ts';

test('the window offers a backup in place of a damaged database, and tells what the restore means', async () => {
  test.skip(!ELECTRON, NO_ELECTRON);
  const world = createWorld();
  const { task } = await world.cli('new');
  await world.cli('title', task, 'Sort my scans');
  await world.cli('engine', 'stop');
  writeFileSync(join(world.home, 'guesthouse.db'), 'damage');
  const { app, kill } = await launchApp(world.env);
  try {
    const page = await app.firstWindow();
    const expectNoErrors = watchErrors(page);
    await expect(page.getByRole('alert')).toContainText('is damaged. Nothing was deleted');
    const restore = button(page, /^Restore the backup of /);
    await restore.waitFor();
    await captureScreenshots(page, 'database-damaged');
    await restore.click();

    await expect(page.getByRole('navigation')).toContainText('Sort my scans');
    const warning = page.getByRole('alert').filter({ hasText: 'database was replaced' });
    await expect(warning).toContainText('Rules that you had revoked may be back');
    await captureScreenshots(page, 'database-restored');
    expect(await page.evaluate(() => window.guesthouse.restoreBackup())).toContain('nothing was restored');
    await button(warning, 'Dismiss').click();
    await expect(warning).toBeHidden();
    expectNoErrors();
  } finally {
    await kill();
    await world.dispose();
  }
});
