import { once } from 'node:events';
import { existsSync, readFileSync, renameSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, onTestFinished, test } from 'vitest';
import WebSocket from 'ws';
import { cacheFolder } from '../electron/client/places.ts';
import { bash, KEY } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { createWorld, isAlive, REBOOTS, until } from './support/world.ts';

const suite = openSuite();

function ownWorld(variables = {}) {
  const world = createWorld({ ...suite.model.env, ...variables });
  onTestFinished(() => world.dispose());
  return world;
}

describe('a sandbox that cannot start', () => {
  test.each([
    ['no QEMU', null, 'qemu_missing', /not found.*npm run setup/s],
    [
      'a QEMU that aborts',
      'echo "cannot set up guest memory" >&2; exit 1',
      'vm_boot_failed',
      /free memory.*cannot set up guest memory/s,
    ],
    [
      'a boot that never ends',
      'case "$*" in *probe*) exit 1;; esac; echo "Loading modules"; exec sleep 600',
      'vm_boot_timeout',
      /GUESTHOUSE_BOOT_SECONDS.*Loading modules/s,
    ],
  ])('%s gets its own message, and nothing runs on the host', async (_name, stub, code, message) => {
    const world = ownWorld({ GUESTHOUSE_BOOT_SECONDS: '2' });
    world.env.GUESTHOUSE_QEMU = join(world.base, 'qemu');
    // The images are shared, and what is learnt about the stand-in is not.
    world.env.GUESTHOUSE_CACHE = world.folder('cache');
    for (const name of ['images', 'recipes'])
      symlinkSync(join(cacheFolder(), name), join(world.env.GUESTHOUSE_CACHE, name));
    if (stub) writeFileSync(world.env.GUESTHOUSE_QEMU, `#!/bin/sh\n${stub}\n`, { mode: 0o755 });
    const marker = join(world.base, 'ran-on-host');
    suite.model.script('Make a marker', bash(`touch ${marker}`));

    const { status, value } = await world.attempt(
      'run',
      '--folder',
      world.folder('work', { 'a.txt': 'a' }),
      ...MODEL,
      'Make a marker',
    );
    expect({ status, ...value }).toMatchObject({
      status: 1,
      state: 'failed',
      error: { code, message: expect.stringMatching(message) },
    });
    expect((await world.start(['exec', value.task, '--', 'touch', marker]).done).status).toBe(125);
    expect(existsSync(marker)).toBe(false);
    expect((await world.cli('show', value.task)).messages.map(({ role }) => role)).toEqual(['user', 'error']);
    expect((await world.cli('engine', 'status')).vms).toEqual([]);
  });
});

describe('a model that cannot be used', () => {
  let task: string;
  async function failure(env, model = 'compatible/mock') {
    task ??= (await suite.world.cli('new', '--folder', suite.world.folder('work', { 'a.txt': 'a' }))).task;
    await suite.world.cli('model', task, model);
    const { status, stdout } = await suite.world.start(['send', task, 'Hello', '--json'], { env }).done;
    expect(status).toBe(1);
    return JSON.parse(stdout).error;
  }

  test.each(['compatible/mock', 'anthropic/claude-mock'])(
    'a wrong key for %s is named, and not repeated',
    async (model) => {
      const error = await failure({ GUESTHOUSE_MODEL_KEY: 'wrong-key-77', ANTHROPIC_API_KEY: 'wrong-key-77' }, model);
      expect(error).toEqual({
        code: 'model_key_rejected',
        message: expect.stringMatching(/rejected the key.*model settings/),
      });
      expect(error.message).not.toContain('wrong-key-77');
    },
  );

  test("a client without a key does not get the use of another's", async () => {
    expect(await failure({ ANTHROPIC_API_KEY: '' }, 'anthropic/claude-mock')).toMatchObject({
      code: 'model_not_configured',
    });
  });

  test('an unreachable server is named with its address', async () => {
    const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const url = `http://127.0.0.1:${server.address().port}/v1`;
    expect(await failure({ GUESTHOUSE_MODEL_URL: url })).toEqual({
      code: 'model_unreachable',
      message: expect.stringContaining(url),
    });
  });

  test('the conversation is kept, and goes on once the model works', async () => {
    expect(await suite.world.cli('send', task, 'Hello again')).toMatchObject({ state: 'idle', reply: 'Done.' });
    expect(JSON.stringify(suite.model.requests.at(-1).messages).match(/Hello/g)).toHaveLength(5);
  });

  test('a folder that has gone is named, and its changes wait for it', async () => {
    const { world } = suite;
    const folder = join(world.base, 'work');
    await world.sh(task, 'echo edited > a.txt');
    renameSync(folder, `${folder}-away`);
    const missing = {
      status: 1,
      value: { error: { code: 'folder_missing', message: expect.stringContaining(folder) } },
    };
    expect(await world.attempt('send', task, 'Hello')).toMatchObject(missing);
    expect(await world.attempt('apply', task)).toMatchObject(missing);
    expect(existsSync(folder)).toBe(false);
    renameSync(`${folder}-away`, folder);
    expect(await world.cli('apply', task)).toEqual({ applied: ['a.txt'], held: [] });
  });
});

test.each([
  [['new', '--folder', 'absent'], 1, 'folder_missing'],
  [['new', '--folder', 'data'], 1, 'folder_refused'],
  [['new', '--mode', 'wild'], 2, 'usage'],
  [['new', '--model', 'gpt'], 2, 'usage'],
  [['run', 'Hello'], 1, 'model_not_chosen'],
  [['run', ' '], 2, 'usage'],
  [['frobnicate'], 2, 'usage'],
  [['show', 't_none'], 1, 'not_found'],
  [['approve', 'a_none'], 1, 'not_found'],
  [['rules', 'add', 'allow', 'command', 'a && b'], 2, 'rule_invalid'],
])('%j exits with %i and the code %s', async (args, status, code) => {
  expect(await suite.world.attempt(...args)).toMatchObject({
    status,
    value: { error: { code, message: expect.any(String) } },
  });
});

describe('the engine', () => {
  test('is not started by status or stop, and clients that start together share one', async () => {
    const world = ownWorld();
    expect(await world.cli('engine', 'status')).toEqual({ pid: null, vms: [] });
    expect(await world.cli('engine', 'stop')).toEqual({ pid: null, vms: [] });
    expect(existsSync(world.home)).toBe(false);
    const made = await Promise.all([1, 2, 3, 4].map(() => world.cli('new')));
    expect((await world.cli('tasks')).map(({ id }) => id).sort()).toEqual(made.map(({ task }) => task).sort());
    const { socket } = JSON.parse(readFileSync(join(world.home, 'engine.json'), 'utf8'));
    expect([statSync(socket).mode & 0o777, statSync(dirname(socket)).mode & 0o777]).toEqual([0o600, 0o700]);
  });

  test(
    'stops an idle machine but never a busy one, then leaves, from a data folder with an odd, long path',
    REBOOTS,
    async () => {
      const world = ownWorld({ GUESTHOUSE_IDLE_SECONDS: '2' });
      world.env.GUESTHOUSE_HOME = join(world.base, `dätä, with: spaces=${'x'.repeat(120)}`);
      const { task } = await world.cli('new', '--folder', world.folder('work'));
      const command = world.start(['exec', task, '--', 'sh', '-c', 'echo up; sleep 4; echo kept > a.txt']);
      await until(() => command.output.stdout);
      const { pid, vms } = await world.cli('engine', 'status');
      expect((await command.done).status).toBe(0);
      await until(() => !isAlive(vms[0].pid) && !isAlive(pid));
      expect(await world.cli('apply', task)).toEqual({ applied: ['a.txt'], held: [] });
      expect((await world.cli('engine', 'status')).vms).toEqual([]);
    },
  );

  test('refuses data from a newer version without touching it', async () => {
    const world = ownWorld();
    await world.cli('new');
    await world.cli('engine', 'stop');
    const path = join(world.home, 'guesthouse.db');
    const database = new DatabaseSync(path);
    database.exec('PRAGMA user_version = 999');
    database.close();
    const before = readFileSync(path);
    expect(await world.attempt('tasks')).toMatchObject({ status: 1, value: { error: { code: 'data_too_new' } } });
    expect(readFileSync(path).equals(before)).toBe(true);
  });

  test('keeps a stored key from clients, from the database and from any other address', async () => {
    const world = ownWorld({ GUESTHOUSE_MODEL_URL: '', GUESTHOUSE_MODEL_KEY: '' });
    await world.cli('tasks');
    const { peer, close } = await world.connect();
    onTestFinished(close);
    const saved = await peer.call('model/save', {
      provider: 'compatible',
      name: 'mock',
      url: suite.model.url,
      key: KEY,
    });
    expect(saved.providers.compatible).toEqual({ url: suite.model.url, key: 'stored' });
    expect(statSync(join(world.home, 'secrets.json')).mode & 0o777).toBe(0o600);
    for (const name of ['guesthouse.db', 'guesthouse.db-wal'])
      expect(readFileSync(join(world.home, name)).includes(KEY)).toBe(false);

    const elsewhere = { GUESTHOUSE_MODEL_URL: suite.model.url.replace('127.0.0.1', 'localhost') };
    const { stdout } = await world.start(['run', 'Hello', '--json'], { env: elsewhere }).done;
    expect(JSON.parse(stdout).error.message).toContain('needs a key');
  });
});

test('the browser entrance wants its token, its own Host and its own Origin', async () => {
  const { url, stop } = await suite.world.serve();
  const { host, origin, port, hash } = new URL(url);
  const token = hash.replace('#token=', '');
  const status = (path, headers = {}) =>
    new Promise((settle) =>
      get({ host: '127.0.0.1', port, path, headers }, (response) => settle(response.resume().statusCode)).on(
        'error',
        () => settle('closed'),
      ),
    );
  const opens = (given, options) =>
    new Promise((settle) => {
      const socket = new WebSocket(`ws://${host}/rpc?token=${given}`, options);
      socket.on('open', () => settle(socket.close() ?? true)).on('error', () => settle(false));
    });

  expect([
    await status('/'),
    await status('/', { host: `rebound.example:${port}` }),
    await status('/../engine.js'),
    await status('/assets/../../engine.js'),
  ]).toEqual([200, 403, 404, 404]);
  expect(await opens(token, { origin })).toBe(true);
  expect(await opens('x'.repeat(token.length), { origin })).toBe(false);
  expect(await opens(token, { origin: 'https://other.example' })).toBe(false);
  expect(await opens(token, {})).toBe(false);
  expect(
    await opens(token, { origin: `http://rebound.example:${port}`, headers: { host: `rebound.example:${port}` } }),
  ).toBe(false);
  stop();
  await until(async () => (await status('/')) === 'closed');
});
