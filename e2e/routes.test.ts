import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { startCompanyProxy } from './support/company-proxy.ts';
import { imageFenceVariables } from './support/image-fence.ts';
import { startKeychain } from './support/keychain.ts';
import { bash, getMessageText, KEY } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { addRoute, createPrivateSites, SECRET } from './support/upstreams.ts';
import { until } from './support/world.ts';

const suite = openSuite(await imageFenceVariables());
let company: Awaited<ReturnType<typeof startCompanyProxy>>;
let keychain: Awaited<ReturnType<typeof startKeychain>>;
let upstreams: ReturnType<typeof createPrivateSites>;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);
const cards = () => suite.cards(task, 'network');

beforeAll(async () => {
  const { world, model } = suite;
  upstreams = createPrivateSites(world.base);
  company = await startCompanyProxy(world.base, model.url, upstreams.sites);
  keychain = await startKeychain();
  Object.assign(world.env, company.env, keychain.variables, { NODE_EXTRA_CA_CERTS: company.cert });
  await cli('tasks');
  await world.call('model/save', { provider: 'compatible', name: 'mock', url: model.url, key: KEY });
});
afterAll(async () => {
  company.stop();
  await keychain.stop();
});

beforeEach(async () => {
  company.seen.length = 0;
  upstreams.seen.length = 0;
  task = await suite.newTask('--folder', suite.folder('work'), ...FENCE);
});

test('the model is told of a route, its first use asks, and the upstream alone gets the secret', async () => {
  const { address, said } = await addRoute(suite.world, 'https://api.test/v1', '--task', task);
  // The other entry is the provider's key.
  expect([said, keychain.entries()]).toEqual(["Keys are stored in your system's keychain.\n", 2]);
  expect((await suite.world.attempt('doctor')).value.checks).toContainEqual({
    name: 'secrets',
    ok: true,
    detail: said.trim(),
  });

  const command = `curl -sS -d note ${address}/notes?private=1`;
  expect(await suite.begin(task, 'Post a note', bash(command))).toBe('waiting');
  expect(getMessageText(suite.model.requests.at(-1).messages[0])).toContain(
    `${address} stands for https://api.test/v1`,
  );
  const [card] = await cards();
  expect([card.arguments, company.seen]).toEqual([
    { host: 'api.test', port: 443, route: 'api.test', upstream: 'https://api.test/v1', command },
    [],
  ]);
  await cli('approve', card.id);
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Post a note')[0]).toContain(`You sent Bearer ${'*'.repeat(SECRET.length)}`);
  expect(upstreams.seen).toEqual(['POST api.test/v1/notes?private=1 with the secret']);

  expect(await cli('network', task)).toMatchObject([{ host: 'api.test', route: 'api.test', verdict: 'allowed' }]);
  expect((await cli('audit', '--event', 'route')).slice(-2)).toMatchObject([
    { actor: 'cli', detail: { change: 'added', upstream: 'https://api.test/v1' } },
    { task, detail: { change: 'used', request: 'POST /v1/notes' } },
  ]);
});

test('a deny rule and a removal take effect at once, on open connections too', async () => {
  const { address } = await addRoute(suite.world, 'https://api.test/v1');
  await cli('rules', 'add', 'allow', 'tool', 'route:api.test');
  async function endedBy(...command) {
    const flow = suite.world.start(['exec', task, '--', 'curl', '-sN', `${address}/endless`]);
    await until(() => flow.output.stdout);
    const result = await cli(...command);
    expect(await flow.done).toMatchObject({ stdout: 'flowing\n', status: 18 });
    return result;
  }
  const rule = await endedBy('rules', 'add', 'deny', 'host', 'api.test');
  const [result] = await suite.turn(task, 'Try again', bash(`curl -s ${address}`));
  expect(result).toContain('[Network: the route api.test was blocked. A rule denies the host "api.test".]');
  await cli('rules', 'revoke', rule.id);
  await endedBy('routes', 'remove', 'api.test');
  expect(await sh(`curl -s ${address} || echo $?; git ls-remote --get-url https://api.test/v1/app`)).toBe(
    '7\nhttps://api.test/v1/app\n',
  );
  // The provider key remains.
  expect(keychain.entries()).toBe(1);
});

// The host's own package settings, which every world has, must give way to a route.
describe('private packages', () => {
  beforeEach(async () => void (await cli('rules', 'add', 'deny', 'host', 'npm.test')));

  async function allowRoute(...args) {
    const route = await addRoute(suite.world, ...args);
    await cli('rules', 'add', 'allow', 'tool', `route:${route.name}`);
    return route;
  }

  async function expectOnlyRoutes() {
    expect(await cli('approvals')).toEqual([]);
    expect(upstreams.seen.filter((line) => line.includes('without'))).toEqual([]);
  }

  test("npm installs from a private registry, and its lock file keeps the registry's real address", async () => {
    await allowRoute('https://packages.test/npm', '--npm');
    const script = `mkdir main; cd main; echo {} > package.json; npm install --silent --no-audit inhouse
    grep -o 'http.*tgz' package-lock.json; npm ci --silent --no-audit --cache /tmp/empty; node node_modules/inhouse`;
    expect(await sh(script)).toBe('https://packages.test/npm/inhouse/-/file.tgz\ninhouse runs\n');
    expect(upstreams.seen.filter((line) => line.includes('file.tgz'))).toHaveLength(2);
    await expectOnlyRoutes();
  });

  test("npm installs a private scope, also where the project's .npmrc names the real address", async () => {
    const { address } = await allowRoute('https://packages.test/npm', '--npm', '@company');
    await sh(
      'mkdir scoped; cd scoped; echo {} > package.json; echo @company:registry=https://packages.test/npm/ > .npmrc',
    );
    const script = 'cd scoped && npm install --silent --no-audit @company/tool && node node_modules/@company/tool';
    expect((await suite.world.start(['exec', task, '--', 'bash', '-c', script]).done).stdout).toBe(
      '@company/tool runs\n',
    );
    expect(await sh('npm config get @company:registry')).toBe(`${address}/\n`);
    await expectOnlyRoutes();
  });

  test('pip installs from a private index whose links are absolute', async () => {
    await allowRoute('https://packages.test/python', '--user', 'me', '--pip');
    expect(await sh('/opt/venv/bin/pip install -q --target . inhouse && python3 -m inhouse')).toBe('inhouse runs\n');
    await expectOnlyRoutes();
  });
});
