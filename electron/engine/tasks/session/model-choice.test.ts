import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, onTestFinished, test } from 'vitest';
import { KEY, MODELS, startStrictProvider } from '../../../../e2e/support/strict/server.ts';
import { DEFAULT_PROVIDER_URLS } from '../../../protocol/models.ts';
import { Chat } from '../../agent/history/chat.ts';
import { Models, parseModelId } from '../../agent/llm/models.ts';
import { getTurnLimits } from '../../agent/loop/limits.ts';
import { openHarness } from '../../agent/testing/harness.ts';
import { Database } from '../../store/database.ts';
import { MIGRATIONS } from '../../store/migrations.ts';
import { Secrets } from '../../store/secrets/secrets.ts';
import { openTestDatabase } from '../../store/testing/database.ts';
import { forkRows } from '../operations/fork-rows.ts';
import { changeModel, chooseFirstModel } from './model-choice.ts';

const [A, B] = ['http://127.0.0.1:1/a/v1', 'http://127.0.0.1:1/b/v1'];
const MODEL = 'compatible/m';

/** A provider with the real one's addresses, which reaches none of them. */
const offline = (defaultUrl, urlVariable, keyVariable) => ({
  label: 'it',
  address: { defaultUrl, urlVariable, keyVariable },
  connect: async ({ endpoint }) => ({
    client: { provider: 'none' },
    ...endpoint,
    context: null,
  }),
});
const PROVIDERS = {
  compatible: offline(null, 'GUESTHOUSE_MODEL_URL', 'GUESTHOUSE_MODEL_KEY'),
  anthropic: offline(DEFAULT_PROVIDER_URLS.anthropic, 'ANTHROPIC_BASE_URL', 'ANTHROPIC_API_KEY'),
};

/** `before` fills the data folder as an earlier version would have. */
async function open(before = async (_path, _secrets) => {}) {
  const folder = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  const [path, secrets] = [join(folder, 'test.db'), new Secrets(join(folder, 'secrets.json'))];
  await before(path, secrets);
  const db = openTestDatabase(path);
  db.run('PRAGMA synchronous = OFF');
  db.run("INSERT OR IGNORE INTO projects VALUES ('p', '[]')");
  onTestFinished(() => {
    db.close();
    rmSync(folder, { recursive: true });
  });
  const parts = { db, chat: new Chat(db), models: new Models(db, secrets, PROVIDERS) };
  const { models, chat } = parts;
  return {
    ...parts,
    folder,
    use: (access) => models.save({ provider: 'compatible', name: 'm', ...access }, {}),
    create(id, choice = {}, variables = {}) {
      const { model, place } = chooseFirstModel(parts, choice, variables);
      db.run(
        "INSERT INTO tasks (id, project, mode, model, isolation, created_at) VALUES (?, 'p', 'ask', ?, 'vm', 0)",
        id,
        model,
      );
      models.destinations.set(id, place);
      chat.addPrompt(id, 'main', 'Hello', 'complete');
    },
    change: (id, choice, variables = {}) => changeModel(parts, id, choice, variables),
    /** The address and the key of the task's next request. */
    async next(id, variables = {}) {
      const { url, key } = await models.resolve(
        id,
        db.get('SELECT model FROM tasks WHERE id = ?', id).model,
        variables,
      );
      return [url, key];
    },
  };
}

test.each(MODELS)(
  '%s: a task and its subagents stay with their server, whatever a later client or setting says',
  async (model) => {
    const harness = await openHarness(model);
    const other = await startStrictProvider();
    onTestFinished(other.stop);
    const access = (server) => ({
      ...parseModelId(model),
      url: `${server.url}/${model.startsWith('google') ? 'v1beta' : 'v1'}`,
      key: KEY,
    });
    await harness.send('First');
    await harness.models.save(access(harness.strict), {});
    await harness.models.save(access(other), {});
    for (const variables of [other.env, {}]) {
      harness.restart();
      harness.variables = variables;
      harness.strict.next({ calls: [{ name: 'delegate', arguments: '{"prompt":"Help"}' }] });
      await harness.send('Again');
    }
    expect([harness.strict.requests.length, other.requests]).toEqual([7, []]);
  },
);

test('a second address adds a server, and earlier tasks and their forks keep the first with its key', async () => {
  const { use, create, next, models, db } = await open();
  await use({ url: A, key: 'key-a' });
  create('first');
  await use({ url: B, key: 'key-b' });
  await use({ name: 'other', url: `${B}/` });
  create('second');
  create('third', { server: '127.0.0.1:1' });
  forkRows(db, 'first', 'fork');
  await models.editServer({ server: '127.0.0.1:1', name: 'Home' });
  for (const task of ['first', 'third', 'fork']) expect(await next(task)).toEqual([A, 'key-a']);
  expect(await next('second')).toEqual([B, 'key-b']);
  expect((await models.settings({})).servers).toMatchObject([
    { name: 'Home', url: A, key: 'stored', model: MODEL, isDefault: false, tasks: 3 },
    { name: '127.0.0.1:1-2', url: B, key: 'stored', model: 'compatible/other', isDefault: true, tasks: 1 },
  ]);
  await models.forgetKeys('compatible', 'home');
  expect([await next('first'), await next('second')]).toEqual([
    [A, null],
    [B, 'key-b'],
  ]);
});

test('two accounts at one address keep their own keys', async () => {
  const { use, create, change, next } = await open();
  for (const server of ['work', 'home']) {
    await use({ provider: 'anthropic', server, url: '', key: `key-${server}` });
    create(server);
  }
  change('work', { model: 'anthropic/larger' });
  expect([(await next('work'))[1], (await next('home'))[1]]).toEqual(['key-work', 'key-home']);
});

test("a key in a variable goes to its companion's address, and without one only where it was entered or used", async () => {
  const { create, next, models } = await open();
  const [a, b] = [{ GUESTHOUSE_MODEL_KEY: 'key-a' }, { GUESTHOUSE_MODEL_KEY: 'key-b' }];
  const use = (url, variables) => models.save({ provider: 'compatible', name: 'm', url }, variables);
  await use(A, {});
  create(A);
  expect(await next(A, a)).toEqual([A, 'key-a']);
  await use(B, a);
  create(B);
  const keys = async (variables) => [(await next(A, variables))[1], (await next(B, variables))[1]];
  expect(await keys(a)).toEqual(['key-a', null]);
  expect(await keys(b)).toEqual([null, null]);
  await use(B, b);
  expect(await keys(b)).toEqual([null, 'key-b']);
  expect(await keys({ GUESTHOUSE_MODEL_KEY: 'k', GUESTHOUSE_MODEL_URL: B })).toEqual([null, 'k']);
  await models.editServer({ server: '127.0.0.1:1', url: `${A}/moved` });
  create('moved', { server: '127.0.0.1:1' });
  expect(await next('moved', a)).toEqual([`${A}/moved`, null]);
});

test("a task at the provider's own address is not sent to a gateway, and is not given the gateway's key", async () => {
  const { create, next } = await open();
  create('t', { model: 'anthropic/m' }, { ANTHROPIC_API_KEY: 'own' });
  await expect(next('t', { ANTHROPIC_API_KEY: 'theirs', ANTHROPIC_BASE_URL: A })).rejects.toThrow('no key');
  create('unset', { model: 'anthropic/m' });
  await expect(next('unset')).rejects.toThrow('no key');
  expect(await next('unset', { ANTHROPIC_API_KEY: 'theirs', ANTHROPIC_BASE_URL: A })).toEqual([A, 'theirs']);
});

test.each([
  ['removed', (models) => models.servers.remove('a')],
  ['changed', (models) => models.editServer({ server: 'a', url: `${A}/new` })],
])('a task whose server is %s sends nothing until it is moved, and the key is gone', async (state, act) => {
  const { use, create, change, next, models, chat, folder } = await open();
  await use({ server: 'a', url: A, key: 'key-a' });
  create('t');
  await use({ server: 'b', url: B, key: 'key-b' });
  await act(models);
  expect(models.destinations.view('t')).toMatchObject({ url: A, state });
  expect(readFileSync(join(folder, 'secrets.json'), 'utf8')).not.toContain('key-a');
  await expect(next('t', { GUESTHOUSE_MODEL_URL: B })).rejects.toThrow('"guesthouse model t --server NAME"');
  change('t', { server: 'b' });
  expect(await next('t')).toEqual([B, 'key-b']);
  expect(chat.list('t').at(-1).text).toBe(`This conversation, with all its history, now goes to b (${B}).`);
});

test("another model's name alone moves no task, and a server that is added again has its tasks back", async () => {
  const { use, create, change, next, models, chat } = await open();
  await use({ server: 'a', url: A });
  create('t');
  await use({ url: B });
  change('t', { model: 'compatible/larger' });
  await models.servers.remove('a');
  await models.addServer({ provider: 'compatible', server: 'again', url: A, key: 'new' });
  expect([await next('t'), chat.list('t').length]).toEqual([[A, 'new'], 1]);
});

test.each([
  [{ server: 'A' }, 'name_taken'],
  [{ server: ' ' }, 'usage'],
  [{ server: 'a\nb' }, 'usage'],
  [{ server: 'x'.repeat(61) }, 'usage'],
  [{ url: '' }, 'usage'],
  [{ url: 'ftp://x' }, 'model_not_configured'],
])('adding a server with %j is refused', async (change, code) => {
  const { use, models } = await open();
  await use({ server: 'a', url: A });
  await expect(models.addServer({ provider: 'compatible', server: 'b', url: B, ...change })).rejects.toMatchObject({
    code,
  });
  expect(models.servers.all()).toHaveLength(1);
});

describe.each([1, 2])('data of format %i', (format) => {
  const OLD = 't_8aa5fb22d3ac';
  const DUMP = readFileSync(join(import.meta.dirname, '../../../../e2e/support/format-1.sql'), 'utf8');
  const upgrade = (model, settings, keys = {}) =>
    open(async (path, secrets) => {
      const old = new DatabaseSync(path, { enableForeignKeyConstraints: false });
      old.exec(`PRAGMA synchronous = OFF; ${DUMP}`);
      old.prepare('UPDATE tasks SET model = ?').run(model);
      for (const row of Object.entries(settings))
        old.prepare('INSERT OR REPLACE INTO settings VALUES (?, ?)').run(...row);
      old.close();
      new Database(path, MIGRATIONS.slice(0, format)).close();
      for (const [name, value] of Object.entries(keys)) await secrets.set(name, value);
    });

  test('keeps its stored server, key and limits, and asks where a variable may have been used instead', async () => {
    const settings = { model: MODEL, 'url/compatible': A, 'url/local': '', limits: '{"steps":7,"tokens":null}' };
    const { use, next, models, db } = await upgrade(MODEL, settings, { compatible: `key-a ${A}` });
    expect((await models.settings({})).servers).toEqual([
      { name: 'compatible', provider: 'compatible', url: A, key: 'stored', model: MODEL, isDefault: true, tasks: 1 },
    ]);
    expect(getTurnLimits(db, OLD)).toEqual({ steps: 7, tokens: 20e6, cost: null, defaults: ['tokens'] });
    await use({ url: B, key: 'key-b' });
    await expect(next(OLD, { GUESTHOUSE_MODEL_URL: B })).rejects.toThrow(`It may be ${A} or ${B}`);
    expect(await next(OLD)).toEqual([A, 'key-a']);
    expect(await next(OLD, { GUESTHOUSE_MODEL_URL: B })).toEqual([A, 'key-a']);
  });

  test("keeps the key of a provider's own address", async () => {
    const { next } = await upgrade(
      'anthropic/m',
      { 'url/anthropic': '' },
      { anthropic: `k ${DEFAULT_PROVIDER_URLS.anthropic}` },
    );
    expect(await next(OLD)).toEqual([DEFAULT_PROVIDER_URLS.anthropic, 'k']);
  });

  test('gives a task that had only a variable that address once, and never a server that is stored later', async () => {
    const { use, next } = await upgrade(MODEL, { 'url/compatible': '' });
    await use({ url: B });
    await expect(next(OLD)).rejects.toThrow('kept no record');
    for (const url of [A, B]) expect(await next(OLD, { GUESTHOUSE_MODEL_URL: url })).toEqual([A, null]);
    const gateway = await upgrade('anthropic/m', { 'url/anthropic': '' });
    expect(await gateway.next(OLD, { ANTHROPIC_BASE_URL: A, ANTHROPIC_API_KEY: 'k' })).toEqual([A, 'k']);
  });
});
