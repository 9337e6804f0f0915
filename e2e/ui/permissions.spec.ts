import { expect } from '@playwright/test';
import { test } from './fixtures.ts';
import { button, captureScreenshots, openSettings, region } from './screen.ts';

test('a route keeps its terms when it is entered again, and loses its rule when it is edited to be writable', async ({
  app,
  scenario: { peer },
}) => {
  const upstream = 'https://api.test/v1';
  await peer.call('route/add', { upstream, secret: 'the-first-secret', readOnly: true });
  const allow = (pattern) => peer.call('rule/add', { effect: 'allow', kind: 'tool', pattern, scope: 'everywhere' });
  const [wildcard] = [await allow('route:*'), await allow('route:api.test')];
  try {
    await expect(button(app, 'Network by approval: 1 credential route allowed')).toBeVisible();
    await openSettings(app, 'Credentials');
    const routes = region(app, 'Credential routes');
    await button(routes, 'Add a route').click();
    await routes.getByLabel('Address').fill(`${upstream}/`);
    await routes.getByLabel('Secret').fill('the-second-secret');
    await button(routes, 'Save route').click();
    await expect(routes.getByRole('form')).toBeHidden();
    await expect(routes.getByRole('listitem')).toContainText('read-only');

    await openSettings(app, 'Rules');
    const listed = app.getByRole('list', { name: 'Rules and permissions' });
    await expect(listed).toContainText(/This opens no credential route.*Credential route api\.test/);
    await captureScreenshots(app, 'permissions');

    await openSettings(app, 'Credentials');
    await button(routes, 'Edit api.test').click();
    await routes.getByLabel('Access').selectOption('Read and write');
    await captureScreenshots(app, 'route-edit');
    await button(routes, 'Save route').click();
    await expect(app.getByText('1 permission for this route ended')).toBeVisible();
    expect(await peer.call('route/list', {})).toMatchObject([{ upstream, readOnly: false }]);
  } finally {
    await peer.call('route/remove', { route: 'api.test' });
    await peer.call('permission/revoke', { id: wildcard.id });
  }
});
