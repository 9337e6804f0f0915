import { afterAll, beforeAll, expect, test } from 'vitest';
import { startCompanyProxy } from './support/company.ts';
import { addRoute, privateSites } from './support/upstreams.ts';
import { createWorld } from './support/world.ts';

// The host's own settings must give way to a route.
const world = createWorld({ npm_config_registry: 'http://npm.test/', PIP_INDEX_URL: 'http://pip.test/simple' });
const { sites, seen } = privateSites(world.base);
let company: Awaited<ReturnType<typeof startCompanyProxy>>;
let task: string;

beforeAll(async () => {
  company = await startCompanyProxy(world.base, '', sites);
  Object.assign(world.env, company.env, { NODE_EXTRA_CA_CERTS: company.cert });
  ({ task } = await world.cli('new'));
  for (const name of ['packages.test', 'packages.test-2'])
    await world.cli('rules', 'add', 'allow', 'tool', `route:${name}`);
  await world.cli('rules', 'add', 'deny', 'host', 'npm.test');
});
afterAll(async () => {
  await world.dispose();
  company.stop();
});

async function expectOnlyRoutes() {
  expect(await world.cli('approvals')).toEqual([]);
  expect(seen.filter((line) => line.includes('without'))).toEqual([]);
}

test("npm installs from a private registry, and its lock file keeps the registry's real address", async () => {
  await addRoute(world, 'https://packages.test/npm', '--npm');
  const script = `mkdir main; cd main; echo {} > package.json; npm install --silent --no-audit inhouse
    grep -o 'http.*tgz' package-lock.json; npm ci --silent --no-audit --cache /tmp/empty; node node_modules/inhouse`;
  expect(await world.sh(task, script)).toBe('https://packages.test/npm/inhouse/-/file.tgz\ninhouse runs\n');
  expect(seen.filter((line) => line.includes('file.tgz'))).toHaveLength(2);
  await expectOnlyRoutes();
});

test("npm installs a private scope, also where the project's .npmrc names the real address", async () => {
  await addRoute(world, 'https://packages.test/npm', '--npm', '@company');
  await world.sh(
    task,
    'mkdir scoped; cd scoped; echo {} > package.json; echo @company:registry=https://packages.test/npm/ > .npmrc',
  );
  const script = 'cd scoped && npm install --silent --no-audit @company/tool && node node_modules/@company/tool';
  expect((await world.start(['exec', task, '--', 'bash', '-c', script]).done).stdout).toBe('@company/tool runs\n');
  expect(await world.sh(task, 'npm config get @company:registry')).toBe('http://127.0.0.1:29001/npm/\n');
  await expectOnlyRoutes();
});

test('pip installs from a private index whose links are absolute', async () => {
  await addRoute(world, 'https://packages.test/python', '--user', 'me', '--pip');
  expect(await world.sh(task, 'pip install -q inhouse && python -m inhouse')).toBe('inhouse runs\n');
  await expectOnlyRoutes();
});
