import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { connectExternalAgent, startReferenceServer, TOKEN } from '../support/mcp.ts';
import { startProtectedServer, visitSignInPage } from '../support/mcp-sign-in.ts';
import { call } from '../support/model.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, card, dialog, openSettings, region, row, sendChatMessage } from './screen.ts';

const serverRow = (page, name) =>
  page.getByRole('list', { name: 'Servers', exact: true }).getByRole('listitem', { name, exact: true });

test('servers are added, imported, tested, used and removed', async ({ app, scenario }) => {
  const reference = await startReferenceServer();
  const offered = join(scenario.folder, '.mcp.json');
  const servers = {
    // biome-ignore lint/suspicious/noTemplateCurlyInString: files of servers spell their variables so
    files: { command: 'no-such-program', args: ['/Users/me/notes'], env: { API_KEY: '${API_KEY}' } },
    tracker: { url: `${reference.origin}/sse` },
    chat: { type: 'ws' },
  };
  writeFileSync(offered, JSON.stringify({ mcpServers: servers }));
  try {
    await openSettings(app, 'MCP servers');
    await expect(app.getByText('No MCP servers yet')).toBeVisible();
    await captureScreenshots(app, 'mcp-empty');

    await button(app, 'Add a server…').click();
    const adding = dialog(app, 'Add an MCP server');
    await adding.getByLabel('An address').check();
    await adding.getByLabel('Name').fill('Ref');
    await adding.getByLabel('Address', { exact: true }).fill(reference.url);
    await button(adding, 'Add a header').click();
    await adding.getByLabel('Header', { exact: true }).fill('Authorization');
    await adding.getByLabel('Value').fill(`Bearer ${TOKEN}`);
    await button(adding, 'Add server').click();
    await expect(adding.getByRole('alert')).toContainText('small letters');
    await captureScreenshots(app, 'mcp-add');
    await adding.getByLabel('Name').fill('ref');
    await button(adding, 'Add server').click();

    await button(app, 'Review…').click();
    const importing = dialog(app, 'Import MCP servers');
    await expect(importing).toContainText('"/Users/me/notes" is a path of this computer');
    await expect(button(importing, 'Add server')).toBeDisabled();
    await importing.getByRole('checkbox', { name: 'files' }).check();
    await importing.getByLabel('Value of API_KEY').fill('key-for-the-sandbox');
    await expect(importing).toContainText('No route can carry API_KEY');
    await expect(button(importing, 'Add server')).toBeDisabled();
    await captureScreenshots(app, 'mcp-offer');
    await importing.getByLabel('Let API_KEY into the sandbox').check();
    await button(importing, 'Add server').click();
    await expect(serverRow(app, 'files')).toContainText(`Project: ${scenario.folder}`);

    await expect(serverRow(app, 'files')).toContainText('API_KEY enters the sandbox');

    await button(app, 'Add a server…').click();
    await adding.getByLabel('Name', { exact: true }).fill('routed');
    await adding.getByLabel('Command', { exact: true }).fill(`server --url https://api.test/v1 --token ${TOKEN}`);
    await expect(adding).toContainText('--token stays outside the sandbox');
    await captureScreenshots(app, 'mcp-add-secret');
    await button(adding, 'Add server').click();
    await button(serverRow(app, 'routed'), 'Secrets…').click();
    const secrets = dialog(app, 'Secrets of routed');
    await secrets.getByRole('textbox').fill('https://api.test');
    await button(secrets, 'Use this').click();
    await captureScreenshots(app, 'mcp-secrets');
    await button(secrets, 'Save').click();
    await expect(serverRow(app, 'routed')).toContainText('requests for https://api.test.');
    await button(serverRow(app, 'routed'), 'Turn off').click();

    await button(app, 'Import…').click();
    await importing.getByRole('textbox').fill(JSON.stringify({ servers: { ref: servers.tracker } }, null, 2));
    await expect(button(importing, 'Replace server')).toBeEnabled();
    await captureScreenshots(app, 'mcp-import');
    await button(importing, 'Cancel').click();

    for (const name of ['files', 'ref']) await button(serverRow(app, name), 'Test').click();
    await expect(serverRow(app, 'files').getByRole('alert')).toContainText('not found in the sandbox');
    await button(serverRow(app, 'ref'), /\d+ tools/).click();
    await expect(serverRow(app, 'ref')).toContainText('mcp__ref__echo');
    await button(serverRow(app, 'ref'), /\d+ prompts/).click();
    await expect(serverRow(app, 'ref')).toContainText('/ref:args-prompt');
    await captureScreenshots(app, 'mcp-list');
    expect(await app.content()).not.toContain(TOKEN);
    await button(serverRow(app, 'files'), 'Turn off').click();
    await expect(serverRow(app, 'files')).toContainText('Turned off');

    await app.getByRole('navigation').getByText('Tidy up my notes').click();
    scenario.model.script('Try the server', call('mcp__ref__echo', { message: 'hello there' }));
    await sendChatMessage(app, 'Try the server');
    await expect(card(app, 'Use ref: echo')).toContainText(`"ref" at ${reference.url}`);
    await button(card(app, 'Use ref: echo'), 'Always allow…').click();
    await captureScreenshots(app, 'mcp-card');
    await button(app, 'Approve and always allow').click();
    await expect(row(region(app, 'Chat'), 'ref: echo hello there')).toContainText('Done');

    await openSettings(app, 'MCP servers');
    await button(serverRow(app, 'ref'), 'Remove').click();
    await button(dialog(app, 'Remove ref?'), 'Remove').click();
    await expect(app.getByText('1 rule revoked, which allowed mcp__ref__echo.')).toBeVisible();
  } finally {
    for (const { id } of await scenario.peer.call('mcp/list', {})) await scenario.peer.call('mcp/remove', { id });
    rmSync(offered);
    reference.stop();
  }
});

test('a server is signed in to with an app of the user, and signed out of', async ({ app, scenario }) => {
  const wiki = await startProtectedServer();
  wiki.metadata.registration_endpoint = undefined;
  wiki.clients.set('my-app', {});
  const definition = { type: 'http', url: wiki.url, headers: {} } as const;
  const { server } = await scenario.peer.call('mcp/add', { name: 'wiki', definition });
  try {
    await openSettings(app, 'MCP servers');
    await button(serverRow(app, 'wiki'), 'Test').click();
    await expect(serverRow(app, 'wiki')).toContainText('Waits for you to sign in');
    await captureScreenshots(app, 'mcp-sign-in-needed');
    await button(serverRow(app, 'wiki'), 'Sign in…').click();
    const signingIn = dialog(app, 'Sign in to wiki');
    await expect(signingIn.getByRole('alert')).toContainText('give its client ID');
    await signingIn.getByLabel('Client ID').fill('my-app');
    await captureScreenshots(app, 'mcp-sign-in-client');
    await signingIn.getByLabel('Redirect address').fill('');
    await button(signingIn, 'Try again').click();

    await expect(signingIn).toContainText(`You sign in at ${new URL(wiki.service.origin).host}`);
    await button(signingIn, 'My browser is on another computer').click();
    await signingIn.getByLabel('Address that the browser ends at').fill('something else');
    await button(signingIn, 'Finish').click();
    await expect(signingIn.getByRole('alert')).toContainText('not from this sign-in');
    await captureScreenshots(app, 'mcp-sign-in-waiting');
    const page = await signingIn.getByRole('link', { name: 'Open the sign-in page' }).getAttribute('href');
    expect(await (await fetch(await visitSignInPage(page))).text()).toContain('You can close this page');
    await expect(serverRow(app, 'wiki')).toContainText('Signed in');
    await button(serverRow(app, 'wiki'), 'What it tells the model').click();
    await expect(serverRow(app, 'wiki')).toContainText('You sent Bearer [hidden]');
    await captureScreenshots(app, 'mcp-signed-in');

    await button(serverRow(app, 'wiki'), 'Sign out').click();
    await expect(app.getByText('Signed out of wiki. Its tokens are revoked.')).toBeVisible();
    await expect(serverRow(app, 'wiki')).toContainText('Waits for you to sign in');
  } finally {
    await scenario.peer.call('mcp/remove', { id: server.id });
    wiki.stop();
  }
});

test("an outside agent's calls are in the chat and on cards under its name", async ({ app, scenario }) => {
  const editor = await connectExternalAgent(scenario.world, [scenario.task]);
  try {
    const result = editor.use('bash', { command: 'echo from outside' });
    await expect(card(app, 'echo from outside')).toContainText('Outside agent (Test Editor)');
    await expect(row(region(app, 'Chat'), 'Run echo from outside')).toContainText('Outside agent (Test Editor)');
    await captureScreenshots(app, 'mcp-outside');
    await button(card(app, 'echo from outside'), 'Approve').click();
    expect(await result).toContain('from outside');
  } finally {
    await editor.client.close();
  }
});
