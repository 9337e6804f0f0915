import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { startCompanyProxy } from './support/company-proxy.ts';
import { bash, call, getMessageText } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { createTcpSites, describeTcpPrograms } from './support/tcp-programs.ts';
import { createWorld, until } from './support/world.ts';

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
/**
 * Returns a command that waits until `giveUp` ends it. With a timeout of its own, it could end before the test sees it
 * waiting.
 */
const client = (url) => `sh -c 'echo $$ >/tmp/client; exec curl -s ${url}'`;
const giveUp = () => sh('kill $(cat /tmp/client)');
const lastSentToModel = () => getMessageText(suite.model.requests.at(-1).messages.at(-1));

/** Begins a turn whose connection gives up on its card, and gives that card once the turn waits in its place. */
async function missHost(prompt, ...steps) {
  expect(await suite.begin(task, prompt, ...steps)).toBe('waiting');
  await giveUp();
  await until(async () => (await suite.actions(task)).some(({ tool, state }) => tool === 'bash' && state === 'failed'));
  expect(await suite.settled(task)).toBe('waiting');
  return (await cards())[0];
}

beforeAll(async () => {
  company = await startCompanyProxy(suite.world.base, suite.model.url, createTcpSites(suite.world.base));
  Object.assign(suite.world.env, company.env, { NODE_EXTRA_CA_CERTS: company.cert });
});
afterAll(() => company.stop());

beforeEach(async () => {
  company.seen.length = 0;
  task = await suite.newTask('--folder', suite.folder('work'), ...FENCE);
});

test('a refusal is named in the result with its reason, and is not asked about again', async () => {
  await suite.begin(task, 'Leak', bash('curl -s https://leak.test; curl -s https://leak.test'));
  await cli('reject', (await cards())[0].id, '--reason', 'Not that one');
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Leak')[0]).toContain(
    '[Network: leak.test:443 was blocked. The user said no. Their reason: Not that one]',
  );
  expect(company.seen.join()).not.toContain('leak.test');
  expect(await cli('network', task)).toMatchObject([
    { host: 'leak.test', verdict: 'blocked', port: 443, connections: 2, sent: 0 },
  ]);
});

test('a task no longer reads as waiting once its client has given up, and Stop withdraws the card', async () => {
  const command = `${client('https://slow.test')}; echo gave-up; sleep 600`;
  expect(await suite.begin(task, 'Give up', bash(command))).toBe('waiting');
  await giveUp();
  await suite.output(task, 'gave-up');
  await until(async () => (await cli('show', task)).state === 'running', 30);
  await cli('stop', task);
  expect(await cards()).toEqual([]);
  expect(await cli('network', task)).toMatchObject([{ host: 'slow.test', now: { state: 'asks' } }]);
});

test("a command's result does not call a host undecided that was decided while it ran", async () => {
  await suite.begin(
    task,
    'Linger',
    bash(`${client('http://late.test')}; echo gave-up; until [ -e go ]; do sleep 0.1; done`),
  );
  await giveUp();
  await until(async () => (await cli('network', task)).length > 0);
  await cli('approve', (await cards())[0].id);
  await sh('touch go');
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Linger')[0]).toContain('until the user had decided. It is allowed now.');
});

test('a subagent waits for the host that it missed, and is the one that hears of the refusal', async () => {
  suite.model.script('Look it up', bash(client('http://far.test')));
  suite.model.script('Access to far.test:80 was refused', 'I could not.');
  const card = await missHost('Hand it over', call('delegate', { prompt: 'Look it up' }));
  expect(suite.model.requests).toHaveLength(2);
  await cli('reject', card.id, '--reason', 'Not there.');
  expect(await suite.settled(task)).toBe('idle');
  expect(getMessageText(suite.model.requests[2].messages.at(-1))).toContain("The user's reason: Not there.");
  expect(lastSentToModel()).toBe('I could not.');
});

test('a turn waits for a host that it missed, across a crash; "always" makes a rule, and revoking that ends open connections', async () => {
  suite.model.script('The user has now allowed plain.test:80. Try again', bash('curl -sS http://plain.test'));
  const card = await missHost('Impatient', bash(client('http://plain.test')));
  await suite.world.crash();
  expect([await cards(), await suite.settled(task), suite.model.requests.length]).toEqual([[card], 'waiting', 1]);
  const [rule] = (await cli('approve', card.id, '--always')).rules;
  expect(rule).toMatchObject({ kind: 'host', pattern: 'plain.test:80', scope: 'project' });
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Impatient')).toEqual([
    expect.stringContaining('plain.test:80 was blocked. The user has not decided yet'),
    'plain.test got 0 bytes\n[Exit status 0]',
  ]);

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

test("model calls use the host's proxy and authorities", async () => {
  const env = { GUESTHOUSE_MODEL_URL: 'https://model.test/v1' };
  await cli('model', task, '--url', env.GUESTHOUSE_MODEL_URL);
  expect(
    JSON.parse((await suite.world.start(['send', task, 'Through the proxy', '--json'], { env }).done).stdout).reply,
  ).toBe('Done.');
  expect(company.seen).toContain('CONNECT model.test:443');
});

test("without shell variables the desktop's proxy is used, and an untrusted authority is named each time", async () => {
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
  expect((await wary.attempt('run', ...FENCE, ...MODEL, 'Hello')).value.error.message).toMatch(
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
});

test('a proxy setting that cannot be read is named, and neither stops the engine nor is gone round', async () => {
  const world = createWorld({
    https_proxy: 'gopher://127.0.0.1:1',
    no_proxy: '',
    NO_PROXY: '',
    GUESTHOUSE_MODEL_URL: 'https://model.test/v1',
  });
  onTestFinished(() => world.dispose());
  expect((await world.attempt('run', ...FENCE, ...MODEL, 'Hello')).value.error.message).toContain(
    'https_proxy cannot be used',
  );
});

describeTcpPrograms('fence', suite, () => ({ task, seen: company.seen }));
