import { test as base, expect } from '@playwright/test';
import { startModel } from '../support/model.ts';
import { createWorld } from '../support/world.ts';
import { composer } from './screen.ts';

/** Fails the test on an uncaught error in the page. */
export function watchErrors(page) {
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
  return () => expect(errors).toEqual([]);
}

/** `desk` is one engine and one task, shared by the tests of a Playwright project. `app` shows that task. */
export const test = base.extend({
  isolation: ['vm', { scope: 'worker', option: true }],

  desk: [
    async ({ isolation }, use) => {
      const model = await startModel();
      const world = createWorld(model.env);
      const folder = world.folder('notes', { 'plan.txt': 'one\ntwo\nthree\n', 'old.txt': 'Out of date.\n' });
      const options = ['--isolation', isolation, '--model', 'compatible/mock'];
      const server = await world.serve();
      const { task } = await world.cli('run', '--folder', folder, ...options, 'Tidy up my notes');
      const engine = await world.connect();
      await use({ model, world, folder, task, url: server.url, peer: engine.peer });
      engine.close();
      server.stop();
      await world.dispose();
      await model.stop();
    },
    { scope: 'worker' },
  ],

  app: async ({ desk: { peer, task, url }, page }, use) => {
    const expectNoErrors = watchErrors(page);
    await peer.call('task/configure', { task, mode: 'ask' });
    const names = Object.keys(await peer.call('view/read', {}));
    await peer.call('view/save', { entries: Object.fromEntries(names.map((name) => [name, null])) });
    await page.goto(url);
    await page.getByRole('navigation').getByText('Tidy up my notes').click();
    await expect(composer(page)).toBeFocused();
    await use(page);
    await peer.call('task/stop', { task });
    await peer.call('changes/discard', { task });
    for (const { id } of await peer.call('rule/list', {})) await peer.call('permission/revoke', { id });
    expectNoErrors();
  },
});
