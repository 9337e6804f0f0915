import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { KEY, MODELS, startStrictProvider } from '../support/strict/server.ts';
import { createWorld, writeFiles } from '../support/world.ts';
import { ELECTRON, launchApp, NO_ELECTRON } from './electron.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, openSettings } from './screen.ts';

test('a model that is saved in the settings is the one that new tasks get', async ({ page }) => {
  const strict = await startStrictProvider();
  const { ANTHROPIC_API_KEY: _typed, GUESTHOUSE_MODEL_URL: _other, ...env } = strict.env;
  const world = createWorld(env);
  const server = await world.serve();
  // This server lists two models, and says of any request that its model is unknown.
  const own = createServer(({ url }, response) => {
    const isList = url.endsWith('/models');
    response.writeHead(isList ? 200 : 404, { 'content-type': 'application/json' });
    response.end(
      JSON.stringify(isList ? { data: [{ id: 'small' }, { id: 'large' }] } : { error: { message: 'No such model' } }),
    );
  });
  try {
    await page.goto(server.url);
    await openSettings(page, 'Models');
    const pane = page.getByRole('tabpanel');
    await pane.getByLabel('API key').fill(KEY);
    await pane.getByLabel('API key').blur();
    await button(pane, /claude-sonnet-4-6/).click();
    await button(pane, 'Save').click();
    await expect(pane).toContainText('Saved.');
    const { task } = await world.cli('new');
    expect((await world.cli('model', task)).model).toBe(MODELS[0]);
    expect((await world.cli('models')).providers.anthropic.key).toBe('stored');

    await once(own.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${own.address().port}/v1`;
    await world.call('model/save', { provider: 'compatible', url, name: 'small' });
    await expect(pane).not.toContainText('Saved.');
    await pane.getByLabel('OpenAI-compatible server').check();
    await expect(pane.getByLabel('Model name')).toHaveValue('small');
    await button(pane, /^large/).click();
    for (const _save of ['first', 'second']) {
      await button(pane, 'Save').click();
      await expect(pane).toContainText('Saved.');
      await expect(pane.getByLabel('Model name')).toHaveValue('large');
    }
    await button(pane, /^small/).click();
    await expect(pane).not.toContainText('Saved.');
    await pane.getByLabel('Model name').fill('lagre');
    await button(pane, 'Save').click();
    await button(pane, 'Save anyway').waitFor();
    await expect(pane).not.toContainText('Saved.');
    await captureScreenshots(page, 'unknown-model');
    expect((await world.call('model/read', {})).model).toBe('compatible/large');
  } finally {
    own.close();
    server.stop();
    await world.dispose();
    await strict.stop();
  }
});

test('the window opens at its saved size on a screen that is there, and saves where it was left', async () => {
  test.skip(!ELECTRON, NO_ELECTRON);
  const world = createWorld();
  const saved = { version: 1, bounds: { x: 9000, y: -9000, width: 940, height: 640 }, maximized: false };
  const profile = writeFiles(join(world.home, 'window'), { 'bounds.json': JSON.stringify(saved) });
  const { app, inShell, kill } = await launchApp(world.env);
  try {
    const page = await app.firstWindow();
    await button(page, 'Settings').waitFor();
    if (process.getuid() === 0)
      expect(await page.evaluate(() => window.guesthouse.openPreview('task', 3000))).toMatch(
        /cannot isolate.*ordinary account/,
      );
    const area = await inShell(({ screen }) => screen.getPrimaryDisplay().workArea);
    const bounds = () => inShell(({ BrowserWindow }) => BrowserWindow.getAllWindows()[0].getBounds());
    await expect.poll(bounds).toEqual({ x: area.x + area.width - 940, y: area.y, width: 940, height: 640 });
    await inShell(({ BrowserWindow }) =>
      BrowserWindow.getAllWindows()[0].setBounds({ x: 20, y: 30, width: 960, height: 650 }),
    );
    const moved = { x: 20, y: 30, width: 960, height: 650 };
    await expect.poll(bounds).toEqual(moved);
    await Promise.all([app.waitForEvent('close'), inShell(({ app }) => app.quit())]);
    expect(JSON.parse(readFileSync(join(profile, 'bounds.json'), 'utf8'))).toEqual({ ...saved, bounds: moved });
  } finally {
    await kill();
    await world.dispose();
  }
});
