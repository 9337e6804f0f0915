import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { SUGGESTED_MODELS } from '../electron/protocol/local-models.ts';
import { startCompanyProxy } from './support/company-proxy.ts';
import { createFakeGguf, stallAfter, startModelHub, writeLlamaServer } from './support/local-model.ts';
import { call, KEY, startModel } from './support/model.ts';
import { FENCE } from './support/suite.ts';
import { createWorld, isAlive, until } from './support/world.ts';

const NAME = 'Qwen3.5-4B-Q4_K_M';
let model: Awaited<ReturnType<typeof startModel>>;
let hub: Awaited<ReturnType<typeof startModelHub>>;
let world: ReturnType<typeof createWorld>;

beforeEach(async () => {
  model = await startModel();
  hub = await startModelHub({ [SUGGESTED_MODELS[0].source]: createFakeGguf({ upstream: model.url, key: KEY }) });
  world = createWorld(hub.env);
  writeLlamaServer(join(world.base, 'bin'));
  world.env.PATH = `${join(world.base, 'bin')}${delimiter}${world.env.PATH}`;
});
afterEach(async () => {
  await world.dispose();
  hub.stop();
  await model.stop();
});

test('with no key, the default is offered, and its download survives Ctrl-C and a crash', async () => {
  expect((await world.start(['local']).done).stdout).toContain('"guesthouse local download" gets Qwen3.5 4B');
  const received = (count) => until(async () => (await world.cli('local')).models[0]?.received === count);
  hub.faults.push(stallAfter(30_000), stallAfter(30_000));
  const first = world.start(['local', 'download', '--force']);
  await until(() => first.output.stderr.includes('downloading, 29.3 KB of'));
  first.child.kill('SIGINT');
  expect(await first.done).toMatchObject({ status: 1, stderr: expect.stringContaining(`local download ${NAME}`) });

  await world.cli('local', 'download', NAME, '--detach');
  await received(60_000);
  await world.crash();
  expect(await world.cli('local', 'download')).toEqual({ model: `local/${NAME}` });
  expect(hub.ranges()).toEqual([undefined, 'bytes=30000-', 'bytes=60000-']);
});

test('a task then uses it unasked, and the server does not outlive the engine', async () => {
  await world.cli('local', 'download', '--force');
  const folder = world.folder('notes', { 'a.txt': 'a\n' });
  model.script('Greet', call('write_file', { path: 'hello.txt', content: 'hello\n' }), 'Written.');
  const { task, reply } = await world.cli('run', '--folder', folder, ...FENCE, 'Greet');
  await world.cli('apply', task);
  expect([reply, readFileSync(join(folder, 'hello.txt'), 'utf8')]).toEqual(['Written.', 'hello\n']);

  // A real llama-server refuses a request whose tool schemas have `pattern` or `maxLength`.
  expect(JSON.stringify(model.requests.at(-1).tools)).not.toMatch(/"(pattern":"|maxLength")/);

  const { running } = await world.cli('local');
  expect([running.name, isAlive(running.pid)]).toEqual([NAME, true]);
  await world.crash();
  await until(() => !isAlive(running.pid));

  await world.cli('local', 'remove', `local/${NAME}`);
  expect((await world.attempt('send', task, 'Again')).value.error.message).toContain('There is no local model named');
});

test("a download uses the host's proxy and authorities, and an untrusted certificate is named", async () => {
  const proxy = await startCompanyProxy(world.base, model.url);
  onTestFinished(proxy.stop);
  async function failureWith(variables) {
    const other = createWorld({ ...proxy.env, HF_ENDPOINT: 'https://secure.test', HF_TOKEN: '', ...variables });
    onTestFinished(() => other.dispose());
    return (await other.attempt('local', 'download')).value.error.message;
  }
  // The proxy answers for any file, though not as a hub would.
  expect(await failureWith({ NODE_EXTRA_CA_CERTS: proxy.cert })).toContain('gives no size or SHA-256');
  expect(await failureWith({})).toContain('The certificate of secure.test is not trusted');
  expect(new Set(proxy.seen)).toEqual(new Set(['CONNECT secure.test:443']));
});
