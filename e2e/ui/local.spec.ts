import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { SUGGESTED_MODELS } from '../../electron/protocol/local-models.ts';
import { createFakeGguf, stallAfter, startModelHub, writeLlamaServer } from '../support/local-model.ts';
import { createWorld } from '../support/world.ts';
import { test, watchErrors } from './fixtures.ts';
import { button, captureScreenshots, dialog } from './screen.ts';

test('with no key and no server, a local model is offered, downloaded, paused, chosen and removed', async ({
  page,
}) => {
  await using stack = new AsyncDisposableStack();
  const hub = await startModelHub({ [SUGGESTED_MODELS[0].source]: createFakeGguf() });
  stack.defer(hub.stop);
  const world = createWorld(hub.env);
  stack.defer(world.dispose);
  const server = await world.serve();
  stack.defer(server.stop);
  // A configured program that was deleted counts as missing, even on a computer that has llama.cpp.
  const program = writeLlamaServer(join(world.base, 'bin'));
  await world.cli('local', 'set', '--program', program);
  rmSync(program);
  const expectNoErrors = watchErrors(page);
  await page.goto(server.url);

  await button(page, 'Choose model').click();
  const models = dialog(page, 'Choose a model');
  const item = (name) => models.getByRole('listitem', { name, exact: true });
  const usual = item('Qwen3.5 4B');
  await expect(models).toContainText('is no longer there');
  await expect(models).toContainText('may say that it did what it did not');
  await captureScreenshots(page, 'local-offer');
  await button(models, 'How it is run').click();
  await models.getByLabel('Path of llama-server').fill(writeLlamaServer(join(world.base, 'other')));
  await page.keyboard.press('Enter');
  await expect(models).not.toContainText('is no longer there');
  await button(models, 'How it is run').click();

  hub.faults.push(stallAfter(40_000));
  await button(usual, 'Download').click();
  await expect(usual.getByRole('progressbar')).toHaveAttribute('value', '40000');
  await button(item('Qwen3.5 9B'), 'Download').click();
  await expect(item('Qwen3.5 9B').getByRole('alert')).toContainText('(404)');
  await captureScreenshots(page, 'local-download');
  await button(usual, 'Pause').click();
  await button(usual, 'Resume').click();
  await expect(usual).toContainText('from unsloth/Qwen3.5-4B-GGUF');
  await expect(usual.getByRole('radio')).toBeChecked();
  expect(hub.ranges()).toEqual([undefined, 'bytes=40000-']);

  const own = join(world.folder('own', { 'mine.gguf': createFakeGguf() }), 'mine.gguf');
  await button(models, 'Another model').click();
  await models.getByLabel('From this computer').fill(own);
  await button(models, 'Add').click();
  await expect(item('mine').getByRole('radio')).toBeChecked();
  await captureScreenshots(page, 'local-ready');
  await button(usual, 'Remove').click();
  await button(dialog(page, 'Remove Qwen3.5 4B?'), 'Remove').click();
  await expect(button(usual, 'Download')).toBeVisible();
  await button(models, 'Save').click();
  await expect(models).toBeHidden();
  await expect(page.getByText('is sent to no provider')).toBeVisible();
  expect((await world.cli('models')).model).toBe('local/mine');
  expectNoErrors();
});
