import { test as base, expect } from '@playwright/test';
import { imageFenceVariables } from '../support/image-fence.ts';
import { startModel } from '../support/model.ts';
import { resetEngine } from '../support/reset.ts';
import { createWorld } from '../support/world.ts';
import { composer } from './screen.ts';

/** Fails the test on an uncaught error in the page. */
export function watchErrors(page) {
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
  return () => expect(errors).toEqual([]);
}

/**
 * Every spec takes its `test` from here, even if it needs none of these fixtures. Playwright starts new workers, each
 * with a new Chromium, for the tests that have other worker fixtures.
 */
export const test = base.extend({
  /** The tests of a worker share an engine, which is reset after each. */
  engine: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    async ({}, use) => {
      const model = await startModel();
      const world = createWorld({ ...model.env, ...(await imageFenceVariables()) });
      const server = await world.serve();
      const client = await world.connect();
      await use({ model, world, url: server.url, peer: client.peer });
      client.close();
      server.stop();
      await world.dispose();
      await model.stop();
    },
    { scope: 'worker' },
  ],

  /** Each test gets a new folder, and a task on it in a fence that has had one turn. */
  scenario: async ({ engine }, use, { testId }) => {
    const { model, world, peer } = engine;
    const folder = world.folder(`${testId}/notes`, { 'plan.txt': 'one\ntwo\nthree\n', 'old.txt': 'Out of date.\n' });
    const options = ['--isolation', 'fence', '--mode', 'ask', '--model', 'compatible/mock'];
    const { task } = await world.cli('run', '--folder', folder, ...options, 'Tidy up my notes');
    await use({ ...engine, folder, task });
    await resetEngine(world);
    model.reset();
    for (const { name } of (await peer.call('model/read', {})).servers)
      await peer.call('modelServer/remove', { server: name });
    const names = Object.keys(await peer.call('view/read', {}));
    await peer.call('view/save', { entries: Object.fromEntries(names.map((name) => [name, null])) });
  },

  /** This page shows the test's task. */
  app: async ({ scenario: { url }, page }, use) => {
    const expectNoErrors = watchErrors(page);
    await page.goto(url);
    await page.getByRole('navigation').getByText('Tidy up my notes').click();
    await expect(composer(page)).toBeFocused();
    await use(page);
    expectNoErrors();
  },
});
