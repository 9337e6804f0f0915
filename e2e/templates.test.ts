import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startCompanyProxy } from './support/company-proxy.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { until, writeFiles } from './support/world.ts';

const suite = openSuite();
let company: Awaited<ReturnType<typeof startCompanyProxy>>;

const cli = (...args) => suite.world.cli(...args);
const sh = (task, script) => suite.world.sh(task, script);
const refusal = async (...args) => (await suite.world.attempt(...args)).value.error;
const newTask = (...folders) => suite.newTask(...FENCE, ...folders.flatMap((each) => ['--folder', each]));
const notices = async (task) =>
  (await cli('show', task)).messages.flatMap(({ role, text }) => (role === 'notice' ? text : [])).join('\n');
const points = () => readdirSync(join(suite.world.home, 'starting-points'));
const scriptFile = (text) => join(suite.world.folder('scripts', { 'set-up.sh': text }), 'set-up.sh');
const outputOf = async (project) => (await cli('prepare', 'show', project)).output;

beforeAll(async () => {
  company = await startCompanyProxy(suite.world.base, suite.model.url);
  Object.assign(suite.world.env, company.env, { NODE_EXTRA_CA_CERTS: company.cert });
});
afterAll(() => company.stop());
afterEach(async () => {
  for (const { id, points } of await suite.world.call('project/list', {}))
    for (const { isolation } of points)
      await suite.world.call('project/forget', { project: id, isolation, what: 'point' });
});

test('a script that cannot be one is refused, and nothing is saved', async () => {
  const [task, alone] = [await newTask(suite.world.folder('empty')), await newTask()];
  const refused = async (project, ...args) => (await refusal('prepare', 'run', project, ...args)).message;
  expect(await refused(task)).toContain('no set-up script');
  expect(await refused(task, '--script', scriptFile(' \n'))).toContain('empty');
  expect(await refused(task, '--script', scriptFile('a\0b'))).toContain('not text');
  expect(await refused(alone, '--script', scriptFile('true'))).toContain('no folder');
  expect((await cli('prepare', 'show', task)).script).toBeNull();
});

test('a set-up script runs once for all tasks, and its network passes the gate', async () => {
  const folder = suite.world.folder('site', { 'lock.json': '1\n', 'notes.txt': 'Plain.\n' });
  const [first, second] = [await newTask(folder), await newTask(folder)];
  const script = scriptFile(
    'mkdir .venv\r\ncurl -sS https://secure.test/a | tee .venv/fetched; date +%N >~/stamp; echo 2 >lock.json; echo A=1 >.env\r\n',
  );
  const running = suite.world.attempt('prepare', 'run', first, '--script', script);
  const card = await until(async () => (await cli('approvals')).find(({ kind }) => kind === 'network'));
  expect([card.arguments.host, company.seen]).toEqual(['secure.test', []]);
  expect((await refusal('send', card.task, 'Hello')).message).toContain('only runs the set-up script');
  const waiting = sh(first, 'cat ~/stamp .venv/fetched .env lock.json');
  await until(async () => (await cli('show', first)).sandbox.progress?.includes(card.id));
  await cli('approve', card.id);

  expect(await running).toMatchObject({
    status: 0,
    value: { state: 'done', detail: expect.stringContaining('lock.json') },
  });
  const seen = await waiting;
  expect(seen).toMatch(/^\d+\nsecure.test got 0 bytes\nA=1\n1\n$/);
  expect(await sh(second, 'cat ~/stamp .venv/fetched .env lock.json')).toBe(seen);
  expect([await suite.changes(second), await outputOf(first)]).toEqual([[], 'secure.test got 0 bytes\n']);
  expect((await cli('tasks')).map(({ id }) => id)).not.toContain(card.task);

  // A file that the template has seen is now private, so the set-up script runs again without that file.
  await cli('rules', 'add', 'allow', 'host', 'secure.test', '--task', first);
  writeFiles(folder, { '.guesthouseignore': 'notes.txt\n' });
  await cli('reset', second, '--yes');
  const anew = await sh(second, 'test ! -e notes.txt; cat ~/stamp .venv/fetched .env lock.json');
  expect([anew === seen, anew.replace(/^\d+/, ''), points().length]).toEqual([false, seen.replace(/^\d+/, ''), 1]);

  await cli('prepare', 'remove', first, '--script');
  await cli('prepare', 'remove', first);
  expect([points(), await sh(first, 'cat ~/stamp .venv/fetched .env lock.json')]).toEqual([[], seen]);
});

test('a script that fails, is stopped or is cut off is named, and leaves nothing behind', async () => {
  const task = await newTask(suite.world.folder('broken', { 'set-up.sh': 'touch ~/from-the-folder\n' }));
  const count = (await cli('tasks')).length;
  const failed = await suite.world.attempt(
    'prepare',
    'run',
    task,
    '--script',
    scriptFile('touch ~/half\nno-such-tool\necho after'),
  );
  expect(failed).toMatchObject({
    status: 1,
    value: { error: { message: expect.stringMatching(/status 127.*run it again/) } },
  });
  expect(await outputOf(task)).toMatch(/line 2: no-such-tool: command not found\n$/);
  expect(await sh(task, 'ls ~')).toBe('');
  expect(await notices(task)).toContain('status 127');

  const begin = async () => {
    const run = await cli('prepare', 'run', task, '--script', scriptFile('echo begun; sleep 1000'), '--detach');
    await until(async () => (await outputOf(task)) === 'begun\n');
    return run.task;
  };
  await cli('stop', await begin());
  expect((await cli('prepare', 'show', task)).runs).toMatchObject([{ state: 'stopped' }]);
  const cutOff = await begin();
  await suite.world.crash();
  expect((await cli('prepare', 'show', task)).runs).toMatchObject([
    { state: 'failed', detail: expect.stringContaining('cut off') },
  ]);
  // A new engine answers while it is still deleting.
  await until(() => !existsSync(join(suite.world.home, 'tasks', cutOff)), 30);
  expect([(await cli('tasks')).length, points()]).toEqual([count, []]);
});

test('a kept machine is not used while a file that it has seen is kept out', async () => {
  const folder = suite.world.folder('keys', { 'seen.txt': 'Secret.\n' });
  const source = await newTask(folder);
  await sh(source, 'cp seen.txt ~/copy');
  expect((await refusal('prepare', 'keep', source, '--without', 'keys/none', '--yes')).code).toBe('not_found');
  await cli('prepare', 'keep', source, '--yes');
  writeFiles(folder, { '.guesthouseignore': 'seen.txt\n' });
  const task = await newTask(folder);
  expect(await sh(task, 'ls . ~')).toBe('.:\n\n/home/agent:\n');
  expect(await notices(task)).toContain(`it has seen ${join(folder, 'seen.txt')}`);
  expect((await refusal('prepare', 'keep', source, '--yes')).message).toContain(`has seen ${join(folder, 'seen.txt')}`);
});
