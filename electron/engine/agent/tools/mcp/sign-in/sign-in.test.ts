import { expect, onTestFinished, test, vi } from 'vitest';
import { startRecordingServer } from '../../../../../../e2e/support/mcp.ts';
import { startProtectedServer, visitSignInPage } from '../../../../../../e2e/support/mcp-sign-in.ts';
import { MODELS } from '../../../../../../e2e/support/strict/server.ts';
import { NEVER_ABORTED } from '../../../../base/abort.ts';
import { call, openHarness, resultsIn } from '../../../testing/harness.ts';

const NEXT_STEP = 'guesthouse mcp login s';

async function setUp(more = {}) {
  const [harness, fixture] = [await openHarness(MODELS[0]), await startProtectedServer()];
  const stored = () => harness.servers.registry.all()[0];
  const world = {
    ...{ harness, fixture, stored },
    view: () => harness.servers.registry.view(stored()),
    tokens: () => harness.servers.registry.signIns.getTokens(stored().revision),
    ports: () => [...harness.servers.registry.signIns.ownPorts],
    async add(url) {
      const definition = { type: 'http', url, headers: { 'X-Team': 'only-for-the-server' }, ...more };
      await harness.servers.registry.save(
        [{ name: 's', enabled: true, stored: { definition, filled: [] } }],
        undefined,
        true,
        'cli',
      );
      harness.gate.addRule(
        { effect: 'allow', kind: 'tool', pattern: 'mcp__s__*', origin: '', scope: 'everywhere' },
        'cli',
      );
    },
    start: (options = {}, signal = NEVER_ABORTED) => harness.servers.signIns.start(stored().id, options, 'cli', signal),
    async signIn(options?) {
      const { signIn, url } = await world.start(options);
      await fetch(await visitSignInPage(url));
      return harness.servers.signIns.wait(signIn);
    },
    async use(tool = 'read') {
      harness.strict.next({ calls: [call(`mcp__s__${tool}`, {})] }, { text: 'Done' });
      await harness.send('Use it');
      return resultsIn(harness.last()).at(-1);
    },
    /** Makes one bare request with the server's tokens. */
    request: () =>
      world.tokens().authorize('s', (token) => fetch(fixture.url, { headers: { authorization: `Bearer ${token}` } })),
  };
  await world.add(fixture.url);
  onTestFinished(async () => {
    await harness.servers.closeIdleSessions('t');
    fixture.stop();
  });
  return world;
}

test('the user and the model learn of a needed sign-in, and its tokens go nowhere but to the server', async () => {
  const { harness, fixture, view, signIn, use } = await setUp();
  harness.strict.next({ text: 'Hello' });
  await harness.send('Hello');
  expect(view().signIn).toBe('needed');
  expect(harness.shown('notice')).toEqual([expect.stringContaining(NEXT_STEP)]);
  expect(JSON.stringify(harness.last().body.system)).toContain(NEXT_STEP);
  expect(fixture.service.seen).toEqual([]);

  expect(await signIn()).toMatchObject({ signIn: 'active', problem: null, instructions: 'You sent Bearer [hidden]' });
  harness.restart();
  expect(await use()).toBe('You sent Bearer [hidden]');
  fixture.access.clear();
  expect([await use(), fixture.refreshes(), fixture.calls]).toEqual(['You sent Bearer [hidden]', 1, 2]);

  const tables = harness.db.all("SELECT name FROM sqlite_schema WHERE type = 'table'");
  const everything = JSON.stringify([
    tables.map(({ name }) => harness.db.all(`SELECT * FROM "${name}"`)),
    harness.strict.requests.map(({ body }) => body),
  ]);
  expect(everything).toContain('signed in');
  expect(fixture.issued.filter((token) => everything.includes(token))).toEqual([]);
  expect(JSON.stringify(fixture.service.seen)).not.toMatch(/only-for-the-server|access-/);
  expect(JSON.stringify(fixture.server.seen)).not.toContain('refresh-');
});

test('requests that race share one refresh, whether the token was refused or is about to expire', async () => {
  const { fixture, signIn, request } = await setUp();
  await signIn();
  const race = async () =>
    new Set((await Promise.all(Array.from({ length: 12 }, request))).map(({ status }) => status));
  fixture.access.clear();
  expect([await race(), fixture.refreshes()]).toEqual([new Set([405]), 1]);

  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_570_000 });
  onTestFinished(() => vi.useRealTimers());
  fixture.server.seen.length = 0;
  expect([await race(), fixture.refreshes(), fixture.server.seen.length]).toEqual([new Set([405]), 2, 12]);
});

test('an outage of the service costs no sign-in, and a refused refresh is a lapse that says what to do', async () => {
  const { harness, fixture, view, signIn, use } = await setUp();
  await signIn();
  fixture.access.clear();
  fixture.onRefresh = () => [503, `Down, and you sent ${fixture.issued[1]}`];
  expect(await use()).toMatch(/^Not run: .*could not be renewed.*"server_error"/);
  fixture.onRefresh = () => {};
  expect(await use()).toContain('You sent');

  fixture.access.clear();
  fixture.refresh.clear();
  const before = fixture.refreshes();
  for (const _ of [1, 2]) expect(await use()).toMatch(new RegExp(`^Not run: .*has lapsed.*${NEXT_STEP}`));
  expect([view().signIn, fixture.refreshes() - before]).toEqual(['lapsed', 1]);
  expect(harness.shown('notice')).toEqual([expect.stringContaining('has lapsed')]);
  await signIn();
  expect(await use()).toContain('You sent');
});

test('a call that needs a wider scope says so, and the next sign-in asks for it', async () => {
  const { view, signIn, use } = await setUp();
  await signIn();
  expect(await use('write')).toMatch(new RegExp(`lacks a permission.*${NEXT_STEP}`));
  expect(view().signIn).toBe('lapsed');
  await signIn();
  expect(await use('write')).toContain('You sent');
});

test('a server with the older transport says that it needs a sign-in too', async () => {
  const { harness, stored, view } = await setUp({ type: 'sse' });
  await harness.servers.test(null, stored(), null, NEVER_ABORTED);
  expect(view().signIn).toBe('needed');
});

test('signing out revokes and forgets the tokens, also those of a refresh that is under way', async () => {
  const { harness, fixture, stored, view, signIn, request, tokens } = await setUp();
  await signIn();
  const [arrived, released] = [Promise.withResolvers(), Promise.withResolvers()];
  fixture.onRefresh = () => arrived.resolve() ?? released.promise;
  fixture.access.clear();
  const requesting = request().catch(() => {});
  await arrived.promise;
  const signingOut = harness.servers.signIns.signOut(stored().id, 'cli');
  released.resolve();
  expect(await signingOut).toEqual({ wasSignedIn: true, revoked: true });
  await requesting;
  expect([tokens().exist, fixture.access.size, fixture.refresh.size]).toEqual([false, 0, 0]);
  expect(view()).toMatchObject({ signIn: 'needed', tools: null, instructions: '' });

  fixture.metadata.revocation_endpoint = undefined;
  await signIn();
  expect(await harness.servers.signIns.signOut(stored().id, 'cli')).toEqual({ wasSignedIn: true, revoked: false });
});

test.each(['removed', 'moved'])('a server that is %s loses its tokens and its waiting sign-in', async (change) => {
  const { harness, fixture, stored, signIn, start, add, tokens, ports } = await setUp();
  await signIn();
  const [old, waiting] = [tokens(), await start()];
  if (change === 'moved') await add(`${fixture.url}/other`);
  else await harness.servers.registry.remove(stored().id, 'cli');
  await expect(harness.servers.signIns.wait(waiting.signIn)).rejects.toThrow('changed or removed');
  expect([old.exist, change === 'moved' && tokens().exist, ports()]).toEqual([false, false, []]);
});

test('the listener takes only its own sign-in, is closed to sandboxes, and ends with the sign-in', async () => {
  const { harness, start, ports, tokens } = await setUp();
  const { signIns } = harness.servers;
  const first = await start();
  expect(ports()).toEqual([Number(new URL(first.redirect).port)]);
  const back = await visitSignInPage(first.url);
  expect((await fetch(back.replace(/state=.*/, 'state=other'))).status).toBe(400);
  expect(() => signIns.returnFrom(first.signIn, `${first.redirect}?code=1`)).toThrow('not from this sign-in');

  const leaving = new AbortController();
  const second = await start({}, leaving.signal);
  await expect(signIns.wait(first.signIn)).rejects.toThrow('Another sign-in');
  expect(() => signIns.returnFrom(second.signIn, back)).toThrow('not from this sign-in');
  leaving.abort(new Error('The client left'));
  await expect(signIns.wait(second.signIn)).rejects.toThrow('The client left');
  expect([ports(), tokens().exist]).toEqual([[], false]);

  const third = await start({ redirect: second.redirect });
  signIns.returnFrom(third.signIn, ` ${await visitSignInPage(third.url)}\n`);
  expect([(await signIns.wait(third.signIn)).signIn, ports()]).toEqual(['active', []]);
  await expect(start({ redirect: 'http://elsewhere.test:1/' })).rejects.toThrow('must name this computer');
});

test.each([
  ['is denied', (back) => back.replace(/code=[^&]*/, 'error=access_denied'), /not granted \("access_denied"\)/],
  ['comes from another issuer', (back) => `${back}&iss=https://other.test`, /issuer/i],
  ['has a wrong code', (back) => back.replace('code=', 'code=x'), /"invalid_grant"/],
])('a sign-in that %s stores nothing', async (_, change, message) => {
  const { harness, start, tokens } = await setUp();
  const { signIn, url } = await start();
  await fetch(change(await visitSignInPage(url)));
  await expect(harness.servers.signIns.wait(signIn)).rejects.toThrow(message);
  expect(tokens().exist).toBe(false);
});

test("without registration the user's own app is used, remembered, and shown to no other service", async () => {
  const { fixture, signIn, use } = await setUp();
  fixture.metadata.registration_endpoint = undefined;
  await expect(signIn()).rejects.toMatchObject({ code: 'client_id_needed' });
  fixture.clients.set('mine', { secret: 'secret-of-my-app' });
  await expect(signIn({ clientId: 'mine', clientSecret: 'wrong' })).rejects.toThrow('"invalid_client"');
  await signIn({ clientId: 'mine', clientSecret: 'secret-of-my-app' });
  expect((await signIn()).signIn).toBe('active');

  const other = await startProtectedServer();
  onTestFinished(other.stop);
  other.metadata.registration_endpoint = undefined;
  fixture.resourceMetadata.authorization_servers = [other.service.origin];
  fixture.access.clear();
  expect(await use()).toContain('You sent');
  expect(other.service.seen).toEqual([]);
  await expect(signIn()).rejects.toMatchObject({ code: 'client_id_needed' });
});

test.each([
  ['a page that is no web address', { metadata: { authorization_endpoint: 'other-app://run' } }, /not a web address/],
  ['a script as its page', { metadata: { authorization_endpoint: 'javascript:void(0)' } }, /not valid/],
  ['another issuer', { metadata: { issuer: 'https://other.test' } }, /issuer/i],
  ['no PKCE', { metadata: { code_challenge_methods_supported: ['plain'] } }, /S256/],
  ['endless metadata', { metadata: { padding: 'x'.repeat(2e6) } }, /more than 1 MB/],
  ["another server's tokens", { resourceMetadata: { resource: 'https://other.test/mcp' } }, /does not match/],
  ['a token that no header can hold', { tokenFields: { access_token: 'two\nlines' } }, /not valid\.$/],
])('a server that names %s is refused', async (_, fields, message) => {
  const { fixture, signIn, ports, tokens } = await setUp();
  Object.assign(fixture, fields);
  await expect(signIn()).rejects.toThrow(message);
  expect([ports(), tokens().exist]).toEqual([[], false]);
});

test('no address in the metadata leads to a port of the engine', async () => {
  const { harness, fixture, start } = await setUp();
  const own = await startRecordingServer((_request, response) => response.end());
  onTestFinished(own.stop);
  harness.servers.registry.signIns.ownPorts.add(Number(new URL(own.origin).port));
  for (const name of ['authorization', 'token', 'registration']) {
    fixture.metadata = { [`${name}_endpoint`]: own.origin };
    await expect(start()).rejects.toThrow('own port');
  }
  fixture.resourceMetadata.authorization_servers = [own.origin];
  await expect(start()).rejects.toThrow('own port');
  expect(own.seen).toEqual([]);
});

test('a server that wants a key, and has no sign-in, says so', async () => {
  const { harness, stored, view, add, start } = await setUp();
  const plain = await startRecordingServer(({ url }, response) => response.writeHead(url === '/' ? 401 : 404).end());
  onTestFinished(plain.stop);
  await add(plain.origin);
  await harness.servers.test(null, stored(), null, NEVER_ABORTED);
  expect(view()).toMatchObject({ signIn: null, problem: expect.stringContaining('token in a header') });
  await expect(start()).rejects.toThrow('offers no sign-in');
});
