import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startCompanyProxy } from './support/company.ts';
import { bash } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { createWorld, REBOOTS, until } from './support/world.ts';

const suite = openSuite({
  npm_config_registry: 'http://me:registry-password@npm.test/',
  PIP_INDEX_URL: 'http://pip.test/simple',
});
let company: Awaited<ReturnType<typeof startCompanyProxy>>;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);
const cards = () => suite.cards(task, 'network');
const status = (url, flags = '') =>
  sh(`curl -s -m 30 --noproxy '' -o /dev/null -w '%{http_code}' ${flags} ${url} || true`);
/** A client that waits until `giveUp`. With a time limit of its own, it could be gone before anyone sees it wait. */
const client = (url) => `sh -c 'echo $$ >/tmp/client; exec curl -s ${url}'`;
const giveUp = () => sh('kill $(cat /tmp/client)');

beforeAll(async () => {
  company = await startCompanyProxy(suite.world.base, suite.model.url);
  Object.assign(suite.world.env, company.env, { NODE_EXTRA_CA_CERTS: company.cert });
  ({ task } = await cli('new', '--folder', suite.world.folder('work'), ...MODEL));
});
afterAll(() => company.stop());

test('a new host raises one card that names its command, and approving lets the waiting connections through', async () => {
  const command = 'curl -sS https://secure.test/a & curl -sS -d four https://secure.test/b; wait';
  expect(await suite.begin(task, 'Fetch', bash(command))).toBe('waiting');
  const [card, ...others] = await cards();
  expect([card.arguments, others, company.seen]).toEqual([{ host: 'secure.test', port: 443, command }, [], []]);

  await cli('approve', card.id);
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Fetch')[0].split('\n').sort()).toEqual([
    '[Exit status 0]',
    'secure.test got 0 bytes',
    'secure.test got 4 bytes',
  ]);
  const clients = `node -e "fetch('https://secure.test').then((r) => r.text()).then(console.log)"; sudo curl -sS https://secure.test`;
  expect((await sh(clients)).match(/secure.test got/g)).toHaveLength(2);
  expect([await cards(), await cli('rules')]).toEqual([[], []]);
});

test('connections that the other side ends are not counted for ever, and no proxy is asked to echo a request', async () => {
  const rule = await cli('rules', 'add', 'allow', 'host', 'brief.test');
  const many = await sh(`curl -s -H 'Connection: close' 'http://brief.test/[1-280]' | grep -c 'brief.test got'`);
  expect([many, await status('http://brief.test', '-X TRACE')]).toEqual(['280\n', '403']);
  await cli('rules', 'revoke', rule.id);
});

test('a refusal is named in the result with its reason, and is not asked about again', async () => {
  await suite.begin(task, 'Leak', bash('curl -s https://leak.test; curl -s https://leak.test'));
  await cli('reject', (await cards())[0].id, '--reason', 'Not that one');
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Leak')[0]).toContain(
    '[Network: leak.test:443 was blocked. The user said no. Their reason: Not that one]',
  );
  expect(company.seen.join()).not.toContain('leak.test');
});

test('a task no longer reads as waiting once its client has given up', async () => {
  const command = `${client('https://slow.test')}; echo gave-up; sleep 600`;
  expect(await suite.begin(task, 'Give up', bash(command))).toBe('waiting');
  await giveUp();
  await suite.output(task, 'gave-up');
  await until(async () => (await cli('show', task)).state === 'running', 30);
  await cli('stop', task);
  await cli('reject', (await until(async () => (await cards())[0])).id);
});

test('a card outlives its command and a crash; "always" makes a rule, and revoking that ends open connections', async () => {
  expect(await suite.begin(task, 'Impatient', bash(client('http://plain.test')))).toBe('waiting');
  await giveUp();
  await until(async () => (await suite.settled(task)) === 'idle', 30);
  const [result] = suite.model.resultsAfter('Impatient');
  expect(result).toContain('plain.test:80 was blocked. The user has not decided yet');
  const card = await until(async () => (await cards())[0]);
  // A crash may lose the last second of the log of hosts, which a later test needs. Reading it saves it.
  await cli('network', task);
  await suite.world.crash();
  expect(await cards()).toEqual([card]);
  const [rule] = (await cli('approve', card.id, '--always')).rules;
  expect(rule).toMatchObject({ kind: 'host', pattern: 'plain.test:80', scope: 'project' });
  expect(
    await sh(
      'head -c 3000000 /dev/zero | curl -sS -H "Host: other.test" --data-binary @- http://plain.test; curl -sS http://plain.test/large | wc -c',
    ),
  ).toBe('plain.test got 3000000 bytes\n5000000\n');

  const wildcard = await cli('rules', 'add', 'allow', 'host', '*.stream.test');
  const flow = suite.world.start(['exec', task, '--', 'curl', '-sN', 'http://a.stream.test/endless']);
  await until(() => flow.output.stdout);
  await cli('rules', 'revoke', wildcard.id);
  expect((await flow.done).status).not.toBe(0);
});

test("package sources are one choice, follow the host's settings without its passwords, and run by themselves in full autonomy", async () => {
  expect(await sh('echo $npm_config_registry $PIP_INDEX_URL; env | grep -c password || true')).toBe(
    'http://npm.test/ http://pip.test/simple\n0\n',
  );
  await cli('mode', task, 'auto');
  expect(await status('http://npm.test')).toBe('200');
  await cli('mode', task, 'sandbox');

  const fetching = status('http://npm.test');
  const [card] = await until(async () => (await cards()).length > 0 && cards());
  expect(card.arguments.packageSources).toEqual(expect.arrayContaining(['npm.test:80', 'pip.test:80']));
  expect(card.arguments.command).toContain('your own command');
  await cli('approve', card.id);
  expect([await fetching, await status('http://pip.test'), await cards()]).toEqual(['200', '200', []]);
});

test("the host's loopback needs a rule that names it, and the engine's port stays closed", async () => {
  let hits = 0;
  const server = createServer((_request, response) => response.end(String(++hits))).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const { port } = server.address();
  for (const host of ['127.0.0.1', 'localhost', '2130706433', '[::ffff:127.0.0.1]'])
    expect(await status(`http://${host}:${port}`)).toBe('403');
  expect(await sh(`curl -s http://127.0.0.1:${port} || echo refused`)).toBe('refused\n');
  expect([hits, await cards()]).toEqual([0, []]);

  await cli('rules', 'add', 'allow', 'host', '127.0.0.1');
  expect([
    await status(`http://127.0.0.1:${port}`),
    await status(`http://127.0.0.1:${port}`, '--proxytunnel'),
    hits,
  ]).toEqual(['200', '200', 2]);
  const { url, stop } = await suite.world.serve();
  onTestFinished(stop);
  expect(await status(new URL(url).origin)).toBe('403');
});

test('revoking the rule for a private address ends a connection that reached it by name', async () => {
  const server = createServer((_request, response) => response.write('flowing\n')).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const { port } = server.address();
  await cli('rules', 'add', 'allow', 'host', `app.localhost:${port}`);
  const address = await cli('rules', 'add', 'allow', 'host', '127.0.0.1');
  const flow = suite.world.start(['exec', task, '--', 'curl', '-sN', '--noproxy', '', `http://app.localhost:${port}`]);
  await until(() => flow.output.stdout);
  await cli('rules', 'revoke', address.id);
  expect([flow.output.stdout, (await flow.done).status]).toEqual(['flowing\n', 18]);
});

test('the log has each host with its verdict and bytes', async () => {
  const log = await cli('network', task);
  const entry = (host, verdict) => log.find((each) => each.host === host && each.verdict === verdict);
  expect(entry('leak.test', 'blocked')).toMatchObject({ port: 443, connections: 2, sent: 0 });
  expect(Math.round(entry('plain.test', 'allowed').sent / 1e5)).toBe(30);
  expect(Math.round(entry('plain.test', 'allowed').received / 1e5)).toBe(50);
  expect(readFileSync(join(suite.world.home, 'engine.log'), 'utf8')).toBe('');
});

test("model calls use the host's proxy and authorities", async () => {
  const env = { GUESTHOUSE_MODEL_URL: 'https://model.test/v1' };
  await cli('model', task, '--url', env.GUESTHOUSE_MODEL_URL);
  onTestFinished(() => cli('model', task, '--url', suite.model.url));
  expect(
    JSON.parse((await suite.world.start(['send', task, 'Through the proxy', '--json'], { env }).done).stdout).reply,
  ).toBe('Done.');
  expect(company.seen).toContain('CONNECT model.test:443');
});

test(
  "without shell variables the desktop's proxy is used, and an untrusted authority is named each time",
  REBOOTS,
  async () => {
    const unset = ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy'].flatMap((name) => [name, name.toUpperCase()]);
    const wary = createWorld({
      ...Object.fromEntries(unset.map((name) => [name, undefined])),
      GUESTHOUSE_MODEL_URL: 'https://model.test/v1',
      GSETTINGS_BACKEND: 'keyfile',
    });
    onTestFinished(() => wary.dispose());
    wary.env.XDG_CONFIG_HOME = wary.folder('config', {
      'glib-2.0/settings/keyfile': `[system/proxy]\nmode='manual'\n[system/proxy/http]\nhost='127.0.0.1'\nport=${company.port}
use-authentication=true\nauthentication-user='me'\nauthentication-password='proxy-password'\n`,
    });
    expect((await wary.attempt('doctor')).value.checks).toContainEqual({
      name: 'proxy',
      ok: true,
      detail: `127.0.0.1:${company.port}, from your desktop's settings.`,
    });
    expect((await wary.attempt('run', ...MODEL, 'Hello')).value.error.message).toMatch(
      /certificate of https:\/\/model.test\/v1 is not trusted/,
    );

    const [{ id }] = await wary.cli('tasks');
    await wary.start(['routes', 'add', 'https://secure.test'], { input: 'a-secret-token' }).done;
    await wary.cli('rules', 'add', 'allow', 'host', 'secure.test');
    await wary.cli('rules', 'add', 'allow', 'tool', 'route:secure.test');
    const [{ address }] = await wary.cli('routes');
    expect(await wary.sh(id, `curl -sS ${address}; curl -sS https://secure.test 2>&1 || true`)).toMatch(
      /^Guesthouse: its certificate is not trusted.*SSL certificate problem/s,
    );
  },
);

test("chat, commands and sync work with the guest's network down", async () => {
  await sh('sudo ip link set lo down');
  onTestFinished(() => sh('sudo ip link set lo up'));
  const [result] = await suite.turn(
    task,
    'Offline',
    bash('curl -s -m 5 http://plain.test || echo cut off | tee off.txt'),
  );
  expect([result, await suite.changes(task)]).toEqual([expect.stringContaining('cut off'), ['added off.txt']]);
});

test('a proxy setting that cannot be read is named, and neither stops the engine nor is gone round', async () => {
  const world = createWorld({
    https_proxy: 'gopher://127.0.0.1:1',
    no_proxy: '',
    NO_PROXY: '',
    GUESTHOUSE_MODEL_URL: 'https://model.test/v1',
  });
  onTestFinished(() => world.dispose());
  expect((await world.attempt('run', ...MODEL, 'Hello')).value.error.message).toContain('https_proxy cannot be used');
});
