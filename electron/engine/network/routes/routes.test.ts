import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Gate } from '../../gate/gate.ts';
import { Database } from '../../store/database.ts';
import { Secrets } from '../../store/secrets/secrets.ts';
import { NetworkPermissions } from '../permissions.ts';
import { Routes } from './routes.ts';
import { listTaskRoutes } from './table.ts';
import { toNetworkTarget } from './terms.ts';

function setUp() {
  const folder = mkdtempSync(join(tmpdir(), 'guesthouse-routes-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const db = new Database(':memory:');
  for (const id of ['a', 'b']) {
    db.run('INSERT INTO projects VALUES (?, ?)', id, `["/${id}"]`);
    db.run("INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES (?, ?, 'auto', 'vm', 0)", id, id);
  }
  const gate = new Gate(db, () => ({ mode: 'auto', roots: [], cwd: '/' }));
  const file = join(folder, 'secrets.json');
  const routes = new Routes({ db, gate, secrets: new Secrets(file) });
  const usual = { upstream: 'https://api.test/v1/', secret: 'first-secret', auth: { kind: 'bearer' } };
  const permits = new NetworkPermissions(gate, 'a');
  return {
    ...{ db, gate, routes, permits },
    stored: () => readFileSync(file, 'utf8'),
    async add(params = {}) {
      const { change: _change, revoked: _revoked, ...route } = await routes.add({ ...usual, ...params }, 'cli');
      return route;
    },
    edit: (changes) => routes.edit({ route: 'api.test', ...changes }, 'cli'),
    rule: (effect, kind, pattern) => gate.addRule({ effect, kind, pattern, scope: 'everywhere', origin: '' }, 'cli'),
    approve: (id, always?) =>
      gate.decide({ id, fingerprint: gate.actions.get(id).fingerprint, decision: 'approve', always }, 'cli'),
  };
}

test.each([
  [{ upstream: 'api.test' }, 'must be an address'],
  [{ upstream: 'http://api.test' }, 'unencrypted'],
  [{ upstream: 'https://me:hidden@api.test' }, 'cannot hold a user'],
  [{ upstream: 'https://api.test/a/..%2f' }, 'unusual characters'],
  [{ upstream: 'https://api.test/$(id)' }, 'unusual characters'],
  [{ secret: 'hidden' }, 'at least 8'],
  [{ secret: 'hidden\r\nHost: other' }, 'line break'],
  [{ auth: { kind: 'header', header: 'Host' } }, 'cannot carry'],
  [{ auth: { kind: 'header', header: 'X-Key: hidden' } }, 'cannot carry'],
  [{ auth: { kind: 'basic', user: 'me:hidden' } }, 'colon'],
  [{ name: 'A *' }, 'lower-case'],
  [{ npm: 'company' }, '@company'],
  [{ pip: '../simple' }, 'below the upstream'],
  [{ task: 'gone' }, 'no task'],
])('%j is refused by name', async (params, message) => {
  const { add, routes } = setUp();
  const error = await add(params).catch((failure) => failure);
  expect([error.message, routes.list()]).toEqual([expect.stringContaining(message), []]);
  expect(error.message).not.toContain('hidden');
});

test("a project's route holds only there, and hides the one for everywhere", async () => {
  const { add, db } = setUp();
  const [own, common] = [await add({ task: 'a' }), await add()];
  expect([listTaskRoutes(db, 'a'), listTaskRoutes(db, 'b')]).toEqual([[own], [common]]);
  expect([own, common].map(({ name, address }) => `${name} ${address}`)).toEqual([
    'api.test http://127.0.0.1:29001/v1',
    'api.test-2 http://127.0.0.1:29002/v1',
  ]);
});

test('adding again replaces the secret, and removing forgets it', async () => {
  const { add, routes, stored } = setUp();
  const first = await add();
  const second = await add({ secret: 'second-secret' });
  expect([routes.list(), await routes.readSecret(second)]).toEqual([[{ ...first, id: second.id }], 'second-secret']);
  expect(stored()).not.toContain('first-secret');
  await routes.remove('api.test', 'cli');
  expect(stored()).not.toContain('-secret');
});

test('neither a mode, nor a package source, nor allowing the host or every tool hands over the credential', async () => {
  const { add, rule, permits } = setUp();
  permits.packageSources = ['api.test:443'];
  rule('allow', 'host', 'api.test');
  rule('allow', 'tool', '*');
  expect(permits.propose({ host: 'api.test', port: 443 }, null)).toEqual({ allowed: true });
  expect(permits.propose(toNetworkTarget(await add()), null)).toMatchObject({
    allowed: false,
    waitsFor: expect.any(String),
  });
});

test('approving a route does not open its host, and a deny rule for either beats the approval', async () => {
  const { add, rule, gate, permits, approve } = setUp();
  const target = toNetworkTarget(await add());
  approve(permits.propose(target, null).waitsFor, 'project');
  expect([permits.getStatus(target), permits.getStatus({ host: 'api.test', port: 443 })]).toEqual([
    { allowed: true },
    null,
  ]);
  for (const [kind, pattern] of Object.entries({ host: '*.test', tool: 'route:api.test' })) {
    const { id } = rule('deny', kind, pattern);
    expect(permits.propose(target, null)).toEqual({ allowed: false, reason: expect.stringContaining('A rule denies') });
    gate.rules.revoke(id, 'cli');
  }
});

test('a later route of the same name inherits no grant, rule or pending approval', async () => {
  const { add, routes, gate, permits, approve } = setUp();
  const { rules } = approve(permits.propose(toNetworkTarget(await add()), null).waitsFor, 'project');
  expect(rules).toMatchObject([{ kind: 'tool', pattern: 'route:api.test' }]);
  await routes.remove('api.test', 'cli');
  const { waitsFor } = permits.propose(toNetworkTarget(await add({ upstream: 'https://api.test/admin' })), null);
  await routes.remove('api.test', 'cli');
  expect([gate.rules.list(), gate.actions.get(waitsFor).state]).toEqual([[], 'cancelled']);
});

test('entering an address again changes only its secret, and in another scope it stays read-only', async () => {
  const { add, routes, rule, gate } = setUp();
  const first = await add({ readOnly: true, auth: { kind: 'basic', user: 'me' }, npm: '@a', pip: '', name: 'own' });
  rule('allow', 'tool', 'route:own');
  const again = await routes.add({ upstream: 'https://API.test:443/v1', secret: 'second-secret' }, 'cli');
  expect(again).toEqual({ ...first, id: again.id, change: 'changed', revoked: [] });
  expect(gate.rules.list()).toHaveLength(1);
  expect(await add({ task: 'a' })).toMatchObject({ project: 'a', readOnly: true });
});

test.each([
  [{ readOnly: false }, false],
  [{ upstream: 'https://api.test' }, false],
  [{ upstream: 'https://api.test:8443/v1', secret: 'second-secret' }, false],
  [{ auth: { kind: 'basic', user: 'root' } }, false],
  [{ auth: { kind: 'header', header: 'X-Key' } }, false],
  [{ task: null }, false],
  [{ name: 'renamed' }, false],
  [{ npm: '' }, true],
  [{ readOnly: true }, true],
])('after the change %j, that a click and a rule still hold is %s', async (changes, holds) => {
  for (const always of [undefined, 'project']) {
    const { add, edit, rule, permits, approve } = setUp();
    approve(permits.propose(toNetworkTarget(await add({ readOnly: true, task: 'a' })), null).waitsFor, always);
    rule('allow', 'tool', 'route:renamed');
    const edited = await edit(changes);
    expect([permits.propose(toNetworkTarget(edited), null).allowed, edited.revoked.length === 0]).toEqual([
      holds,
      holds,
    ]);
  }
});

test('a stored secret follows no edit to another server, and a new name escapes no restriction', async () => {
  const { add, edit, rule, permits } = setUp();
  await add();
  await expect(edit({ upstream: 'https://other.test/v1' })).rejects.toThrow('Enter the secret');
  rule('deny', 'tool', 'route:api*');
  expect(permits.describeAccess(toNetworkTarget(await edit({ name: 'other' }))).state).toBe('refused');
});

test("a project's route that hides another takes over neither its grant nor its pending approval", async () => {
  const { add, gate, permits, approve } = setUp();
  approve(permits.propose(toNetworkTarget(await add()), null).waitsFor);
  const { waitsFor } = permits.propose(toNetworkTarget(await add({ upstream: 'https://api.test/v2' })), null);
  for (const path of ['v1', 'v2']) {
    const own = await add({ upstream: `https://api.test/${path}`, task: 'a' });
    expect(permits.describeAccess(toNetworkTarget(own)).state).toBe('asks');
  }
  expect([gate.grants.list(), gate.actions.get(waitsFor).state]).toEqual([[], 'cancelled']);
});
