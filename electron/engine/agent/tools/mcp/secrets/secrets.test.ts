import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../../../../folders/testing/tree.ts';
import { Gate } from '../../../../gate/gate.ts';
import { buildUpstreamRequest } from '../../../../network/routes/request.ts';
import { Routes } from '../../../../network/routes/routes.ts';
import { listTaskRoutes } from '../../../../network/routes/table.ts';
import { Database } from '../../../../store/database.ts';
import { Secrets } from '../../../../store/secrets/secrets.ts';
import { parseMcpConfig } from '../config-file.ts';
import { outlineServer, toStoredDefinition } from '../definition.ts';
import { McpRegistry } from '../registry.ts';

const SECRET = 'k7Qx2Lm9Zp4Rv8Tn3Wb6';
const API = 'https://api.test/v1';
const command = (env = {}, ...args) => ({ type: 'stdio', command: 'server', args, env });
const fates = (definition, choices?) =>
  outlineServer('s', toStoredDefinition(definition, [], choices)).secrets.map(
    ({ name, fate, to }) => `${name} ${to ?? fate}`,
  );

function setUp() {
  const home = temporaryDirectory();
  onTestFinished(() => rmSync(home, { recursive: true }));
  const db = new Database(':memory:');
  for (const id of ['a', 'b']) {
    db.run('INSERT INTO projects VALUES (?, ?)', id, `["/${id}"]`);
    db.run("INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES (?, ?, 'auto', 'vm', 0)", id, id);
  }
  const gate = new Gate(db, () => ({ mode: 'auto', roots: [], cwd: '/' }));
  const secrets = new Secrets(join(home, 'secrets.json'));
  const [registry, routes] = [new McpRegistry(db, secrets, gate), new Routes({ db, gate, secrets })];
  const launched = async () => (await registry.prepareLaunch(registry.listForTask('a')[0], 'a')).definition;
  return {
    ...{ db, gate, registry, routes, launched },
    stored: () => readFileSync(join(home, 'secrets.json'), 'utf8'),
    add: async (definition, choices?, task?) =>
      (
        await registry.save(
          [{ name: 's', enabled: true, stored: toStoredDefinition(definition, [], choices) }],
          task,
          true,
          'cli',
        )
      )[0],
    /** What the upstream gets for a request to the server's route. */
    async sent(url, headers = {}) {
      const [route] = listTaskRoutes(db, 'a');
      return buildUpstreamRequest(route, await routes.readSecret(route), { url, headers });
    },
    /** Stores a command as the second database format did. */
    async plantOld(definition) {
      await secrets.set('mcp/d_old', JSON.stringify({ definition, filled: [] }));
      const outline = { name: 's', remote: false, where: 'server', keys: Object.keys(definition.env) };
      db.run("INSERT INTO mcp_servers VALUES ('s_old', 's', NULL, 1, 'd_old', ?)", JSON.stringify(outline));
      gate.addRule({ effect: 'allow', kind: 'tool', pattern: 'mcp__s__*', scope: 'everywhere', origin: '' }, 'cli');
    },
  };
}

describe('a secret beside the address of its service', () => {
  test.each([
    [command({ TRACKER_URL: API, TRACKER_TOKEN: SECRET }), 'TRACKER_TOKEN'],
    [command({ BASE_URL: `${API}/`, ACME_API_KEY: SECRET }), 'ACME_API_KEY'],
    [command({ ENDPOINT: API, MAGIC: SECRET }), 'MAGIC'],
    [command({ URL: API, HEADERS: JSON.stringify({ Authorization: `Bearer ${SECRET}` }) }), 'HEADERS'],
    [command({ URL: API, TOKEN: SECRET, HTTPS_PROXY: 'http://proxy.test:3128' }, '--note', `uses ${SECRET}`), '--note'],
    [command({}, '--url', API, '--api-key', SECRET), '--api-key'],
    [command({}, `--base-url=${API}`, `--accessToken=${SECRET}`), '--accessToken'],
    [command({}, '--sse', API, '--header', `X-Api-Key: ${SECRET}`), '--header'],
    [command({}, '-c', `TOKEN=${SECRET} exec server ${API}`), 'argument-2'],
    [command({}, `${API}?api_key=${SECRET}`), 'argument-1'],
    [command({ SERVICE_URL: `https://me:${SECRET}@api.test/v1` }), 'SERVICE_URL'],
    [command({ WEBHOOK: `${API}/${SECRET}` }), 'WEBHOOK'],
  ])('gets a route, and stays out of the command: %j', async (definition, name) => {
    const { add, launched, db } = setUp();
    const { server } = await add(definition);
    expect(server.secrets).toContainEqual({ name, fate: 'route', to: API, why: null });
    const given = JSON.stringify(await launched());
    expect(given).toMatch(/http:\/\/(me:\w+@)?127\.0\.0\.1:29001\/v1/);
    expect(given).toContain('standin');
    expect(given + JSON.stringify([db.all('SELECT * FROM mcp_servers'), db.all('SELECT * FROM audit')])).not.toContain(
      SECRET,
    );
  });

  test('goes only to the service that its name speaks of', () => {
    const env = {
      JIRA_URL: 'https://jira.test',
      WIKI_URL: 'https://wiki.test',
      JIRA_TOKEN: SECRET,
      WIKI_TOKEN: `${SECRET}2`,
    };
    expect(fates(command({ ...env, GITHUB_TOKEN: `${SECRET}3`, TOKEN: `${SECRET}4` }))).toEqual([
      'JIRA_TOKEN https://jira.test',
      'WIKI_TOKEN https://wiki.test',
      'GITHUB_TOKEN withheld',
      'TOKEN withheld',
    ]);
  });

  test('is put in where a credential belongs, and nowhere else', async () => {
    const { add, launched, sent } = setUp();
    await add(command({ URL: API, TOKEN: 'p@ss/word+1', HOOK: `${API}/${SECRET}` }));
    const { TOKEN: standIn, HOOK: hook } = (await launched()).env;
    const headers = { 'private-token': standIn, authorization: `Basic ${btoa(`me:${standIn}`)}` };
    expect(await sent(`${new URL(hook).pathname}?a=b&api_key=${standIn}`, headers)).toMatchObject({
      path: `/v1/${SECRET}?a=b&api_key=p%40ss%2Fword%2B1`,
      headers: { 'private-token': 'p@ss/word+1', authorization: `Basic ${btoa('me:p@ss/word+1')}` },
    });
    expect((await sent(`/v1/files/${standIn}`)).path).toBe(`/v1/files/${standIn}`);
    for (const name of ['title', 'author', 'keyword', 'code'])
      await expect(sent(`/v1?${name}=${standIn}`)).rejects.toThrow('named for a credential');
    await expect(sent('/v1', { 'user-agent': standIn })).rejects.toThrow('named for a credential');
  });

  test('is also put in the parameter that it was written in', async () => {
    const { add, launched, sent } = setUp();
    await add(command({ URL: `${API}?code=${SECRET}` }));
    expect((await sent(`/v1${new URL((await launched()).env.URL).search}`)).path).toBe(`/v1?code=${SECRET}`);
  });

  test('keeps a read-only route when it is replaced by a new one', async () => {
    const { add, routes } = setUp();
    await add(command({ URL: API, TOKEN: SECRET }));
    await routes.edit({ route: 'mcp.s', readOnly: true }, 'cli');
    await add(command({ URL: API, TOKEN: `${SECRET}2` }));
    expect(routes.list()).toMatchObject([{ name: 'mcp.s', readOnly: true }]);
    await add(command({ URL: API, TOKEN: SECRET }), { expose: ['TOKEN'], routes: {} });
    await add(command({ URL: API, TOKEN: SECRET }));
    await add(command({ URL: API, TOKEN: SECRET }), undefined, 'a');
    expect(routes.list().map(({ readOnly }) => readOnly)).toEqual([true, true]);
  });

  test('is not paired with an address that may be that of a stranger', () => {
    expect(fates(command({ BRAVE_API_KEY: SECRET }, 'https://news.test/feed'))).toEqual(['BRAVE_API_KEY withheld']);
    expect(fates(command({ API_KEY: SECRET, WEBHOOK_URL: 'https://hooks.test/in' }))).toEqual(['API_KEY withheld']);
  });

  test('has its route only where the server is on, and is forgotten with it', async () => {
    const { add, registry, routes, db, gate, stored } = setUp();
    const { server } = await add(command({ URL: API, TOKEN: SECRET }), undefined, 'a');
    const names = () => ['a', 'b'].map((task) => listTaskRoutes(db, task).map(({ name }) => name));
    expect(names()).toEqual([['mcp.s'], []]);
    await expect(routes.edit({ route: 'mcp.s', task: null }, 'cli')).rejects.toThrow('MCP server s');
    registry.setEnabled(server.id, false, 'cli');
    expect(names()).toEqual([[], []]);
    gate.addRule({ effect: 'allow', kind: 'tool', pattern: 'route:mcp.s', scope: 'everywhere', origin: '' }, 'cli');
    const other = await add(command({ URL: 'https://other.test', TOKEN: `${SECRET}2` }), undefined, 'a');
    expect([names(), gate.rules.list()]).toEqual([[['mcp.s'], []], []]);
    await registry.remove(other.server.id, 'cli');
    expect([routes.list(), stored().includes(SECRET)]).toEqual([[], false]);
  });
});

test('a key whose library takes its address from a variable needs none', async () => {
  const { add, launched } = setUp();
  await add(command({ OPENAI_API_KEY: `sk-${SECRET}` }));
  expect((await launched()).env).toEqual({
    OPENAI_API_KEY: expect.stringMatching(/^sk-standin/),
    OPENAI_BASE_URL: 'http://127.0.0.1:29001/v1',
  });
});

test('the user can name the upstream or the route of a variable', async () => {
  const { add, launched, routes } = setUp();
  const definition = command({ ONE_URL: API, TWO_URL: 'https://two.test', WORD: 'open-sesame' });
  await add(definition, { expose: [], routes: { WORD: API } });
  const expected = {
    ONE_URL: 'http://127.0.0.1:29001/v1',
    TWO_URL: 'https://two.test',
    WORD: expect.stringMatching(/^standin/),
  };
  expect((await launched()).env).toEqual(expected);

  await expect(add(definition, { expose: [], routes: { WORD: 'mine' } })).rejects.toThrow('no such route');
  await expect(add(definition, { expose: ['WROD'], routes: {} })).rejects.toThrow('no variable or argument');
  await routes.add({ upstream: API, secret: SECRET, name: 'mine' }, 'cli');
  await add(definition, { expose: [], routes: { WORD: 'mine' } });
  expect((await launched()).env).toEqual({ ...expected, ONE_URL: 'http://127.0.0.1:29002/v1' });
  await routes.remove('mine', 'cli');
  await expect(launched()).rejects.toThrow('The route for WORD (mine) is not there');
});

test.each([
  [command({ GITHUB_PERSONAL_ACCESS_TOKEN: SECRET }), 'GITHUB_PERSONAL_ACCESS_TOKEN'],
  [command({ PGPASSWORD: 'hunter2' }), 'PGPASSWORD'],
  [command({ API_URL: API, DB_PASSWORD: SECRET }), 'DB_PASSWORD'],
  [command({ AWS_URL: API, AWS_SECRET_ACCESS_KEY: `/${SECRET}` }), 'AWS_SECRET_ACCESS_KEY'],
  [command({ URL: 'http://plain.test', TOKEN: SECRET }), 'TOKEN'],
  [command({ PEM: '-----BEGIN PRIVATE KEY-----\nabc' }), 'PEM'],
  [command({ DSN: 'Server=db;Password=hunter2;' }), 'DSN'],
  [command({}, 'postgres://me:hunter2@db.test/shop'), 'argument-1'],
  [command({}, 'mongodb://me:hunter2@one:1,two:2/shop'), 'argument-1'],
  [command({}, '-k', SECRET), 'argument-2'],
  [command({}, '-c', './run --password hunter2'), 'argument-2'],
  [command({ CLIENT_ID: `ghp_${SECRET}aB3dE6gH9jK2mN5p` }), 'CLIENT_ID'],
])(
  'a secret that no route can carry goes in only with a yes, until that is withdrawn: %j',
  async (definition, name) => {
    const { add, launched, registry } = setUp();
    const refusal = await add(definition).catch(({ message }) => message);
    expect([refusal, registry.all()]).toEqual([expect.stringContaining(`No route can carry ${name},`), []]);
    const { server } = await add(definition, { expose: [name], routes: {} });
    expect(await launched()).toEqual(definition);
    expect(refusal + server.where).not.toMatch(/hunter2|k7Qx/);
    await registry.chooseSecretHandling(server.id, { expose: [], routes: {} }, [name], 'cli');
    await expect(launched()).rejects.toThrow(`No route can carry ${name},`);
  },
);

test('ordinary settings are no secrets', () => {
  const env = {
    ...{ LOG_LEVEL: 'debug', MAX_TOKENS: '4096', AUTH_MODE: 'oauth', USE_AUTH: 'basic', JIRA_PROJECT_KEY: 'SHOP' },
    ...{ TOKEN_FILE: '/work/app/token', TEAM_ID: 'T01A2B3C4D5E6F7G8H', MODEL: 'text-embedding-3-small', API_KEY: '' },
    ...{ TOKEN_BUDGET: '4096', MAX_OUTPUT_TOKEN: '4096', CACHE_KEY: 'main', OKTA_AUTH_DOMAIN: 'login.corp.test' },
    ...{ AZURE_TENANT: '3f2504e0-4f89-11d3-9a0c-0305e82c3301', EMBEDDING_MODEL: 'transformers/all-MiniLM-L6-v2' },
    ...{ DOCS: 'https://docs.test/some-long-repository-name', DATABASE_URL: 'postgres://db.test/shop' },
  };
  const args = [
    '-y',
    '@scope/server-memory@2026.1.26',
    'mcp-server-time==2025.9.25',
    'n8n-mcp-server-k8s',
    '--no-auth',
    'stdio',
    '/work/a1B2c3D4e5F6g7H8',
  ];
  expect(fates(command(env, ...args))).toEqual([]);
});

test("a file's variable with the name of a secret makes a secret of whatever it is put in", () => {
  const text = JSON.stringify({ mcpServers: { s: command({}, 'me', `$\{input:db-password}`) } });
  expect(parseMcpConfig(text, { 'db-password': 'open-sesame' })[0]).toMatchObject({
    where: 'server me [hidden]',
    secrets: [{ name: 'argument-2', fate: 'withheld' }],
  });
});

describe('mcp-remote', () => {
  const bridge = (env, ...args) => ({ ...command(env, '-y', 'mcp-remote@latest', API, ...args), command: 'npx' });

  test('with a header becomes a remote server, also from a file', () => {
    const written = bridge(
      { AUTH: `Bearer ${SECRET}` },
      '--header',
      // biome-ignore lint/suspicious/noTemplateCurlyInString: the bridge spells its variables so
      'Authorization:${AUTH}',
      '--transport',
      'sse-only',
    );
    const [entry] = parseMcpConfig(JSON.stringify({ mcpServers: { s: written } }));
    for (const { definition } of [toStoredDefinition(written), entry.stored])
      expect(definition).toEqual({ type: 'sse', url: API, headers: { Authorization: `Bearer ${SECRET}` } });
  });

  test('without a header becomes a remote server that can sign in, with the app that it names', () => {
    expect(toStoredDefinition(bridge({}, '9696')).definition).toEqual({ type: 'http', url: API, headers: {} });
    const client = JSON.stringify({ client_id: 'app', client_secret: SECRET });
    const mcpServers = {
      a: bridge({}, '9696', '--static-oauth-client-info', client, '--static-oauth-client-metadata', '{"scope":"read"}'),
      b: { url: API, oauth: { clientId: 'app', callbackPort: 9696 } },
    };
    expect(parseMcpConfig(JSON.stringify({ mcpServers })).map(({ stored }) => stored.definition.oauth)).toEqual([
      { clientId: 'app', clientSecret: SECRET, scope: 'read', redirect: 'http://localhost:9696/oauth/callback' },
      { clientId: 'app', redirect: 'http://localhost:9696/callback' },
    ]);
  });

  test('that was stored before without a secret stays in the sandbox', async () => {
    const { plantOld, registry } = setUp();
    await plantOld(bridge({}));
    await registry.upgradeOldCommands();
    expect(registry.all()).toMatchObject([{ remote: false }]);
  });

  test('with a filter of tools keeps it, and gets a route', () => {
    expect(fates(bridge({}, '--header', `Authorization: Bearer ${SECRET}`, '--ignore-tool', 'delete*'))).toEqual([
      `--header ${API}`,
    ]);
  });

  test('that was stored before becomes remote, and inherits no rule', async () => {
    const { plantOld, registry, gate } = setUp();
    await plantOld(bridge({}, '--header', `Authorization: Bearer ${SECRET}`));
    await registry.upgradeOldCommands();
    expect([registry.all(), gate.rules.list()]).toMatchObject([[{ remote: true, where: API }], []]);
  });
});

test('a command that was stored before gets its route at its next start, or waits for a yes', async () => {
  const { plantOld, launched, registry, gate } = setUp();
  await plantOld(command({ TRACKER_URL: API, TRACKER_TOKEN: SECRET, PGPASSWORD: 'hunter2' }));
  await expect(launched()).rejects.toThrow('No route can carry PGPASSWORD');
  expect(gate.rules.list()).toHaveLength(1);
  await registry.chooseSecretHandling('s_old', { expose: ['PGPASSWORD'], routes: {} }, [], 'cli');
  expect((await launched()).env).toEqual({
    TRACKER_URL: 'http://127.0.0.1:29001/v1',
    TRACKER_TOKEN: expect.stringMatching(/^standin/),
    PGPASSWORD: 'hunter2',
  });
});
