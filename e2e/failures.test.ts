import { once } from 'node:events';
import { accessSync, constants, existsSync, readFileSync, renameSync, statSync } from 'node:fs';
import { get } from 'node:http';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import WebSocket from 'ws';
import { NEVER_ABORTED } from '../electron/engine/base/abort.ts';
import { bootQemu } from '../electron/engine/sandbox/qemu/boot.ts';
import { listProfiles } from '../electron/engine/sandbox/qemu/profiles.ts';
import { FAKE_GUEST_COMMAND } from './support/fake-guest/command.ts';
import { installFakeQemu } from './support/fake-qemu.ts';
import { bash, KEY } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { createWorld, filesIn, until } from './support/world.ts';

const suite = openSuite();

function ownWorld(variables = {}) {
  const world = createWorld({ ...suite.model.env, ...variables });
  onTestFinished(() => world.dispose());
  return world;
}

function mayOpenKvm() {
  try {
    accessSync('/dev/kvm', constants.R_OK | constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

describe('a sandbox that cannot start', () => {
  const REFUSAL = 'echo "qemu: failed to initialize kvm: Device or resource busy" >&2; exit 1';
  const REFUSED = /accelerator \(kvm\) was refused.*--recheck.*resource busy/s;
  // Only a test boot has its disk in one of the engine's scratch folders.
  const onTestBoot = (command) => `case "$*" in */guesthouse-????????-??????/disk*) ${command};; esac`;
  let world: ReturnType<typeof createWorld>;
  let setQemu: (script: string) => void;

  beforeEach(() => {
    // On another file system than the cache's, each engine would copy the image and not link it.
    vi.stubEnv('TMPDIR', '/tmp');
    world = ownWorld();
    setQemu = installFakeQemu(world);
  });

  test.each([
    ['no QEMU', null, 'qemu_missing', /not found.*setup/s],
    [
      'a QEMU that aborts',
      'echo "cannot set up guest memory" >&2; exit 1',
      'vm_boot_failed',
      /free memory.*cannot set up guest memory/s,
    ],
    // Without access to KVM's device, the engine never asks for an accelerator. A later test covers that case.
    ...(mayOpenKvm()
      ? [
          [
            'a refused accelerator',
            `${onTestBoot(`exec ${FAKE_GUEST_COMMAND} "$@"`)}; ${REFUSAL}`,
            'vm_boot_failed',
            REFUSED,
          ],
        ]
      : []),
    [
      'a boot that never ends',
      `${onTestBoot('exit 1')}; case "$*" in *-kernel*) echo "Loading modules"; exec sleep 600;; esac`,
      'vm_boot_timeout',
      /GUESTHOUSE_BOOT_SECONDS.*Loading modules/s,
    ],
  ])(
    '%s gets its own message, nothing runs on the host, and history and undo work',
    async (name, stub, code, message) => {
      if (stub) setQemu(stub);
      // A confined QEMU could not read the fake guest's files.
      if (stub?.includes(FAKE_GUEST_COMMAND)) world.env.GUESTHOUSE_CONFINEMENT = 'off';
      // Only the last case gets a short deadline: on a busy computer, the others would miss it too.
      if (code === 'vm_boot_timeout') world.env.GUESTHOUSE_BOOT_SECONDS = '2';
      const folder = world.folder('work', { 'a.txt': 'old\n' });
      const { task: earlier } = await world.cli('new', '--folder', folder, ...FENCE, ...MODEL);
      await world.sh(earlier, 'echo new > a.txt');
      await world.cli('apply', earlier);
      await world.cli('isolation', earlier, 'vm', '--yes');

      const marker = join(world.base, 'ran-on-host');
      suite.model.script(name, bash(`touch ${marker}`));
      const { status, value } = await world.attempt('run', '--folder', folder, ...MODEL, name);
      expect({ status, ...value }).toMatchObject({
        status: 1,
        state: 'failed',
        error: { code, message: expect.stringMatching(message) },
      });
      const { status: own, stderr } = await world.start(['exec', earlier, '--', 'touch', marker]).done;
      expect([own, stderr, existsSync(marker)]).toEqual([125, expect.stringMatching(message), false]);

      const { peer, close } = await world.connect();
      onTestFinished(close);
      const { task, messages } = await peer.call('task/read', { task: value.task });
      expect([task.sandbox.state, ...messages.map(({ role }) => role)]).toEqual(['off', 'user', 'error']);
      expect((await peer.call('engine/status', {})).vms).toEqual([]);
      await peer.call('changes/undo', { task: earlier });
      expect(filesIn(folder)).toEqual({ 'a.txt': 'old\n' });
      await peer.call('changes/apply', { task: earlier });
      expect(filesIn(folder)).toEqual({ 'a.txt': 'new\n' });
    },
  );

  test('a refused accelerator is told apart on a computer that has none, too', async () => {
    setQemu(REFUSAL);
    const image = { digest: '', kernel: '', initrd: '', root: '', sources: [] };
    const booting = bootQemu({
      qemu: world.env.GUESTHOUSE_QEMU,
      plan: {
        arch: 'amd64',
        accelerator: 'kvm',
        profile: listProfiles('kvm', 'amd64')[0],
        cpus: 1,
        memoryMb: 512,
        image,
      },
      scripts: world.folder('scripts'),
      network: { variables: {}, authorities: '' },
      directory: world.folder('machine'),
      deadlineMs: 60_000,
      signal: NEVER_ABORTED,
      snapshotKey: null,
    });
    await expect(booting).rejects.toThrow(REFUSED);
  });
});

describe('a model that cannot be used', () => {
  const WRONG_KEYS = { GUESTHOUSE_MODEL_KEY: 'wrong-key-77', ANTHROPIC_API_KEY: 'wrong-key-77' };
  let folder: string;
  let task: string;

  beforeEach(async () => {
    folder = suite.folder('work', { 'a.txt': 'a' });
    ({ task } = await suite.world.cli('new', '--folder', folder, ...FENCE));
  });

  async function failure(env, model = 'compatible/mock') {
    await suite.world.start(['model', task, model], { env }).done;
    const { status, stdout } = await suite.world.start(['send', task, 'Hello', '--json'], { env }).done;
    expect(status).toBe(1);
    return JSON.parse(stdout).error;
  }

  test.each(['compatible/mock', 'anthropic/claude-mock'])(
    'a wrong key for %s is named, and not repeated',
    async (model) => {
      const error = await failure(WRONG_KEYS, model);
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

  test('an unreachable server is named, and the conversation outlasts each failure and goes on with a server that works', async () => {
    await failure(WRONG_KEYS, 'anthropic/claude-mock');
    await failure({ ANTHROPIC_API_KEY: '' }, 'anthropic/claude-mock');
    const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const url = `http://127.0.0.1:${server.address().port}/v1`;
    expect(await failure({ GUESTHOUSE_MODEL_URL: url })).toEqual({
      code: 'model_unreachable',
      message: expect.stringMatching(new RegExp(`${url}.*guesthouse model ${task} --server`)),
    });

    await suite.world.cli('model', task, '--url', suite.model.url);
    expect(await suite.world.cli('send', task, 'Hello again')).toMatchObject({ state: 'idle', reply: 'Done.' });
    expect(JSON.stringify(suite.model.requests.at(-1).messages).match(/Hello/g)).toHaveLength(4);
  });

  test('a folder that has gone is named, and its changes wait for it', async () => {
    const { world } = suite;
    await world.cli('model', task, 'compatible/mock');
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
    const { stdout } = await world.start(['run', ...FENCE, 'Hello', '--json'], { env: elsewhere }).done;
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
