import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { startCompanyProxy } from './support/company-proxy.ts';
import { bundleTrackerServer } from './support/mcp.ts';
import { bash, call } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { addRoute, createPrivateSites, SECRET } from './support/upstreams.ts';
import { until } from './support/world.ts';

const suite = openSuite({
  npm_config_registry: 'http://npm.test/',
  PIP_INDEX_URL: 'http://pip.test/x7k2m9q4z1/simple',
});
let company: Awaited<ReturnType<typeof startCompanyProxy>>;
let upstreams: ReturnType<typeof createPrivateSites>;
let folder: string;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);
const read = (method) => suite.world.call(method, { task });
const card = () => until(async () => (await read('approval/list')).find(({ kind }) => kind === 'network'));
const listed = async () => (await read('permission/list')).map(({ effect, target }) => `${effect} ${target}`);
const now = async (host) => (await read('network/list')).findLast((entry) => entry.host === host).now.state;
const notices = async () =>
  (await read('task/read')).messages.filter(({ role }) => role === 'notice').map(({ text }) => text);

/** Starts a download that never ends by itself, and decides its card. */
async function stream(url, decision, always?) {
  const flow = suite.world.start(['exec', task, '--', 'curl', '-sN', url]);
  const { id, fingerprint } = await card();
  await suite.world.call('approval/decide', { id, fingerprint, decision, always });
  if (decision === 'approve') await until(() => flow.output.stdout);
  return { done: flow.done };
}

beforeAll(async () => {
  const { world, model } = suite;
  upstreams = createPrivateSites(world.base);
  company = await startCompanyProxy(world.base, model.url, upstreams.sites);
  Object.assign(world.env, company.env, { NODE_EXTRA_CA_CERTS: company.cert });
});
afterAll(() => company.stop());

beforeEach(async () => {
  upstreams.seen.length = 0;
  folder = suite.folder('work');
  task = await suite.newTask(...FENCE, '--folder', folder);
});

test('a click, an "always" and a refusal are listed, and revoking each ends it at once', async () => {
  const url = 'https://secure.test/endless';
  for (const always of [undefined, 'project']) {
    const { done } = await stream(url, 'approve', always);
    const [permission, ...others] = await cli('permissions', task);
    expect([permission.target, others, await now('secure.test')]).toEqual(['secure.test:443', [], 'allowed']);
    await cli('permissions', 'revoke', permission.id);
    expect([(await done).status === 0, await now('secure.test')]).toEqual([false, 'asks']);
  }
  await (await stream(url, 'reject')).done;
  expect([await listed(), await now('secure.test')]).toEqual([['deny secure.test:443'], 'refused']);
  await cli('permissions', 'revoke', (await cli('permissions'))[0].id);

  const revocations = await cli('audit', task, '--text', 'revoked');
  expect(revocations.map(({ event, actor }) => `${event} ${actor}`)).toEqual([
    'permission cli',
    'rule cli',
    'permission cli',
  ]);
  expect(await notices()).toEqual([
    expect.stringMatching(/^Your pip setting for pip.test is not used/),
    'Your approval of secure.test:443 is revoked.',
    'The rule that allowed the host "secure.test:443" is revoked.',
    'Your refusal of secure.test:443 is taken back.',
  ]);
  expect(await sh('env')).not.toContain('x7k2m9q4z1');
});

test('another site behind an allowed host is refused by name, and leaving full autonomy ends a download', async () => {
  await cli('rules', 'add', 'allow', 'host', 'secure.test');
  const fronted = 'curl -s --connect-to api.test:443:secure.test:443 https://api.test/v1';
  const tunnelled = "curl -s --proxytunnel -H 'Host: api.test' http://secure.test/v1";
  const [result] = await suite.turn(
    task,
    'Name another site',
    bash(`${fronted}; ${tunnelled}; curl -s https://secure.test`),
  );
  expect(result).toContain('secure.test got 0 bytes');
  expect(result).toContain('[Network: secure.test:443 was blocked. Its TLS greeting names "api.test", and only');
  expect(result).toContain('[Network: secure.test:80 was blocked. Its HTTP request names "api.test", and only');
  const blocked = (await cli('network', task)).filter(({ reason }) => reason?.includes('names "api.test"'));
  expect([blocked.map(({ port }) => port).sort(), upstreams.seen]).toEqual([[443, 80], []]);

  await cli('mode', task, 'auto');
  const flow = suite.world.start(['exec', task, '--', 'curl', '-sN', 'http://npm.test/endless']);
  await until(() => flow.output.stdout);
  await cli('permissions', 'revoke', `mode:${task}`);
  expect([(await flow.done).status, (await cli('show', task)).mode]).toEqual([18, 'sandbox']);
});

test('neither going forward after a rewind nor the trash brings an approval back', async () => {
  await cli('rules', 'add', 'allow', 'host', 'secure.test');
  await suite.begin(task, 'Fetch', bash('curl -s http://plain.test'));
  await cli('approve', (await card()).id);
  await suite.settled(task);
  const checkpoints = await cli('checkpoints', task);
  for (const { number } of checkpoints.slice(-2)) await cli('rewind', task, String(number));
  expect(await now('plain.test')).toBe('asks');

  const { done } = await stream('http://plain.test/endless', 'approve');
  await cli('rm', task, '--yes');
  await done;
  await cli('trash', 'restore', task);
  expect([await listed(), await now('plain.test')]).toEqual([['allow secure.test'], 'asks']);
});

test('a route keeps its terms with a new secret, and loses its rule and its connections when it is widened', async () => {
  const { address } = await addRoute(suite.world, 'https://api.test/v1', '--read-only');
  expect((await cli('rules', 'add', 'allow', 'tool', 'route:*')).note).toContain('opens no credential route');
  expect((await cli('rules', 'add', 'deny', 'tool', 'route:ap.test')).note).toBe('No route has this name now.');
  expect((await suite.world.attempt('rules', 'add', 'deny', 'tool', 'rout:api.test')).value.error.code).toBe(
    'rule_invalid',
  );
  const first = await stream(`${address}/endless`, 'approve', 'project');
  expect(await addRoute(suite.world, 'https://api.test/v1')).toMatchObject({ readOnly: true, revoked: [] });
  expect((await first.done).status).toBe(18);
  expect((await cli('routes', 'edit', 'api.test', '--writable')).revoked).toEqual([
    expect.stringContaining('route:api.test'),
  ]);
  expect(await now('api.test')).toBe('asks');
  await cli('routes', 'remove', 'api.test');
  expect(await now('api.test')).toBe('removed');
});

test("an MCP server's call works, and its token is nowhere in the sandbox", async () => {
  await bundleTrackerServer(folder);
  const add = ['mcp', 'add', 'tracker', '--env', 'TRACKER_URL=https://api.test/v1', '--env', `TRACKER_TOKEN=${SECRET}`];
  const rest = ['--env', 'PGPASSWORD=control-password', '--', 'node', 'tracker.mjs', `--api-key=${SECRET}`];
  const attempt = (...flags) => suite.world.start(['--json', ...add, ...flags, ...rest]).done;
  expect(await attempt()).toMatchObject({ status: 2, stdout: expect.stringContaining('--expose=PGPASSWORD') });
  expect((await attempt('--expose', 'PGPASSWORD')).status).toBe(0);

  expect(await suite.begin(task, 'Ask the tracker', call('mcp__tracker__whoami', {}))).toBe('waiting');
  const asking = await card();
  expect(asking.arguments).toMatchObject({ route: 'mcp.tracker', upstream: 'https://api.test/v1', server: 'tracker' });
  await cli('approve', asking.id);
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Ask the tracker')).toEqual([
    expect.stringContaining(`You sent Bearer ${'*'.repeat(SECRET.length)}`),
  ]);
  expect(upstreams.seen).toEqual(['GET api.test/v1/me with the secret']);

  // The server still runs, and has saved its environment and arguments to a file. Finding the password shows that the
  // search works.
  for (const place of ['/proc/[0-9]*/environ /proc/[0-9]*/cmdline', '$(find . /tmp ~ -type f)']) {
    const found = await sh(
      `cat ${place} 2>/dev/null | grep -aoE 'planted-route-[a-z0-9-]+|control-password' | sort -u`,
    );
    expect(found).toBe('control-password\n');
  }
  expect(JSON.stringify(suite.model.requests)).not.toContain(SECRET);

  const exposure = (await cli('permissions', task)).find(({ kind }) => kind === 'secret');
  await cli('permissions', 'revoke', exposure.id);
  expect(await sh('cat /proc/[0-9]*/cmdline')).not.toContain('tracker.mjs');
  expect((await cli('mcp', 'list'))[0].problem).toContain('No route can carry PGPASSWORD');
});
