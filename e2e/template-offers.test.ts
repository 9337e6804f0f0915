import { afterAll, beforeAll, expect, test } from 'vitest';
import { makeSignIns, writeHomeFile } from '../electron/engine/folders/testing/sign-ins.ts';
import { startCompanyProxy } from './support/company-proxy.ts';
import { bash } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';

// Every command that succeeds is long enough here.
const suite = openSuite({ GUESTHOUSE_LONG_INSTALL_SECONDS: '0.001' });
const INSTALL = 'curl -fsS http://npm.test/a';
let company: Awaited<ReturnType<typeof startCompanyProxy>>;

const cli = (...args) => suite.world.cli(...args);
const newTask = (folder, flags = FENCE) => suite.newTask(...flags, '--mode', 'auto', '--folder', folder);
const offered = async (task) => (await cli('prepare', 'show', task)).offeredTask;

async function install(task) {
  await suite.world.sh(task, INSTALL);
  return offered(task);
}

beforeAll(async () => {
  company = await startCompanyProxy(suite.world.base, suite.model.url);
  Object.assign(suite.world.env, company.env);
});
afterAll(() => company.stop());

test('the first long install leads to one offer, which outlasts the engine, until it is declined', async () => {
  const folder = suite.folder('shop');
  suite.model.script('Install', bash(INSTALL), 'Installed.');
  const { stderr } = await suite.world.start([
    'run',
    ...MODEL,
    ...FENCE,
    '--mode',
    'auto',
    '--folder',
    folder,
    'Install',
  ]).done;
  const [{ id: first }] = await cli('tasks');
  expect(stderr).toContain(`"guesthouse prepare keep ${first}"`);

  await suite.world.crash();
  const second = await newTask(folder);
  expect(await install(second)).toBe(first);
  await cli('prepare', 'dismiss', second);
  expect(await install(second)).toBeNull();
});

test('an offer needs packages that are still there, and ends when it is taken', async () => {
  const task = await newTask(suite.folder('site'));
  await suite.world.sh(task, 'sleep 0.1');
  expect(await offered(task)).toBeNull();
  expect(await install(task)).toBe(task);
  await cli('reset', task, '--yes');
  expect(await offered(task)).toBeNull();
  expect(await install(task)).toBe(task);
  expect((await cli('prepare', 'keep', task, '--yes')).offeredTask).toBeNull();
  await cli('prepare', 'remove', task);
  expect(await install(task)).toBeNull();
});

test('tasks that cannot have a starting point get no offer', async () => {
  expect(await install(await suite.newTask(...FENCE, '--mode', 'auto'))).toBeNull();
  expect(await install(await newTask(suite.folder('open'), ['--isolation', 'none']))).toBeNull();
});

test("an offer ends with an agent's sign-in, and none follows it", async () => {
  const task = await newTask(suite.folder('blog'));
  expect(await install(task)).toBe(task);
  await suite.world.sh(task, writeHomeFile('.codex/auth.json', makeSignIns().files['.codex/auth.json']));
  expect(await offered(task)).toBeNull();
  expect(await install(task)).toBeNull();
});
