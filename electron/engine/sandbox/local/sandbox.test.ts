import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, lstatSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { measureTree, removeTree } from '../../base/trees.ts';
import { createBubblewrapEnclosure } from '../fence/bubblewrap.ts';
import { PROXY_PORT } from '../sandbox.ts';
import { createFenceHost, makeTestFolder, SOURCES, startLocalSandbox } from '../testing/local.ts';
import { createFullAccessEnclosure } from './full-access.ts';
import { findHostPrograms } from './programs.ts';
import { cloneSandboxRoot } from './sandbox-root.ts';

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });
const digest = (data) => createHash('sha256').update(data).digest('hex');
const open = () => createFullAccessEnclosure(SOURCES, 'linux');

describe.each([
  ['a fence', () => createBubblewrapEnclosure(createFenceHost())],
  ['full access', open],
])('in %s', (_name, enclosure) => {
  test('megabytes pass both ways whole, and output outlasts input that nobody read', async () => {
    const { sandbox } = await startLocalSandbox(enclosure());
    const data = randomBytes(8 << 20);
    const cat = await sandbox.spawn(['cat'], '/');
    cat.stdin.end(data);
    expect([digest(await buffer(cat.stdout)), await cat.exit]).toEqual([digest(data), 0]);
    const head = await sandbox.spawn(['sh', '-c', 'head -c 5 >/dev/null; echo done; exit 3'], '/');
    head.stdin.end(data);
    expect([await text(head.stdout), await head.exit]).toEqual(['done\n', 3]);
  });

  test('each command has the zone that the user has then', async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    const { sh } = await startLocalSandbox(enclosure());
    const seen = [];
    for (const zone of ['Asia/Calcutta', ':/usr/share/zoneinfo/Europe/Berlin', 'JST-9']) {
      vi.stubEnv('TZ', zone);
      seen.push(await sh('date -d 2027-07-01 +%z'));
    }
    expect(seen).toEqual(['+0530\n', '+0200\n', '+0900\n']);
  });

  test('what cannot be started says why', async () => {
    const { sandbox } = await startLocalSandbox(enclosure());
    const ending = async (argv, cwd) => {
      const { stderr, exit } = await sandbox.spawn(argv, cwd);
      return [await text(stderr), await exit];
    };
    expect(await ending(['true'], '/no/such')).toEqual(['/no/such: No such file or directory\n', 125]);
    expect(await ending(['/dev/null'], '/')).toEqual(['/dev/null: Permission denied\n', 126]);
    expect(await ending(['sh', '-c', 'echo bye >/dev/stderr; kill -TERM $$'], '/')).toEqual(['bye\n', 143]);
    await expect(sandbox.spawn(['a\0b'], '/')).rejects.toMatchObject({ code: 'usage' });
  });

  test('a script ends before what it left running, which goes on printing until it is stopped', async () => {
    const { sandbox } = await startLocalSandbox(enclosure());
    const seen = { now: '', later: '' };
    const add = (key) => (data) => {
      seen[key] += data;
    };
    const left = 'mkfifo go; (setsid sh -c "cat go; exec sleep 600" &); echo first >&2; exit 4';
    const script = await sandbox.runScript(left, sandbox.layout.work, add('now'), add('later'));
    expect(await script.outcome).toMatchObject({
      status: 4,
      stillRunning: expect.arrayContaining([expect.stringMatching(/\(pid \d+\)/)]),
    });
    await sandbox.runScript('echo second >go', sandbox.layout.work, () => {});
    await eventually(async () =>
      expect([seen, (await sandbox.listRunning()).get(script.id)]).toEqual([
        { now: 'first\n', later: 'second\n' },
        ['sleep'],
      ]),
    );
    await script.stop();
    expect([(await sandbox.listRunning()).size, sandbox.isAlive]).toEqual([0, true]);
  });

  test('Stop gets through a flood that nobody reads, and leaves other commands alone', async () => {
    const { sandbox } = await startLocalSandbox(enclosure());
    const [flood, other] = [await sandbox.spawn(['yes'], '/'), await sandbox.spawn(['sleep', '600'], '/')];
    await eventually(() => expect(flood.stdout.readableLength).toBeGreaterThan(60_000));
    await flood.stop();
    expect([await flood.exit, [...(await sandbox.listRunning()).keys()]]).toEqual([137, [other.id]]);
    await sandbox.stopAll();
    expect([await other.exit, sandbox.isAlive]).toEqual([137, true]);
  });

  test('a command that signals its own group loses nothing, and one that kills it leaves nothing', async () => {
    const { sandbox, sh } = await startLocalSandbox(enclosure());
    expect(await sh("trap 'echo caught' TERM; kill 0; echo after")).toBe('caught\nafter\n');
    const holder =
      'exec 9>lock; flock 9; setsid sh -c ": >begun; exec sleep 600" & until [ -e begun ]; do sleep 0.01; done';
    const script = await sandbox.runScript(`${holder}; kill -9 0`, sandbox.layout.work, () => {});
    expect([(await script.outcome).status, await sh('flock lock echo free')]).toEqual([137, 'free\n']);
  });

  test('when the warden is killed, its commands end and are told to be lost', async () => {
    const { sandbox, directory } = await startLocalSandbox(enclosure());
    const { stdout, exit } = await sandbox.spawn(
      ['flock', 'lock', 'sh', '-c', 'echo held; sleep 600'],
      sandbox.layout.work,
    );
    await once(stdout, 'data');
    process.kill(sandbox.pid, 'SIGKILL');
    await sandbox.ended;
    await exit.catch((error) => expect(error.code).toBe('sandbox_lost'));
    await expect(sandbox.spawn(['true'], '/')).rejects.toMatchObject({ code: 'sandbox_lost' });
    const next = await startLocalSandbox(enclosure(), directory);
    expect([await next.sh('flock lock echo free'), sandbox.newDisk, next.sandbox.newDisk]).toEqual([
      'free\n',
      true,
      false,
    ]);
  });

  test('many connections reach a listener at once, each with its command', async () => {
    const { sandbox, sh } = await startLocalSandbox(enclosure());
    await sandbox.listen(PROXY_PORT, async (stream, from) => {
      const body = (await sandbox.findCommandByPort(from)).slice(0, 4);
      stream.resume().end(`HTTP/1.0 200 OK\r\n\r\n${body}`);
    });
    expect(await sh('curl -sS --no-progress-meter --parallel --parallel-immediate "http://site.invalid/[1-12]"')).toBe(
      'curl'.repeat(12),
    );
    expect(await sandbox.dial(1)).toBeNull();
  });
});

test('a sandbox that has ended leaves no socket open, also of a stream that nobody closed', async () => {
  const listSockets = () =>
    readdirSync('/proc/self/fd')
      .map((fd) => statSync(`/proc/self/fd/${fd}`, { throwIfNoEntry: false }))
      .flatMap((stats) => (stats?.isSocket() ? stats.ino : []));
  const before = listSockets();
  const { sandbox } = await startLocalSandbox(open());
  (await sandbox.openFileService()).resume();
  await sandbox.shutDown();
  await eventually(() => expect(listSockets().filter((inode) => !before.includes(inode))).toEqual([]));
});

test('output that is not read holds its command up, however eagerly the errors are read', async () => {
  const { sandbox } = await startLocalSandbox();
  const code = 'import os\nfor _ in range(400): os.write(1, bytes(65536)); os.write(2, b".")';
  const { stdout, stderr, exit } = await sandbox.spawn(['python3', '-c', code], '/');
  stderr.resume();
  await eventually(() => expect(stdout.readableLength).toBeGreaterThan(60_000));
  for (let round = 0; round < 20; round++) await sandbox.listRunning();
  expect(stdout.readableLength).toBeLessThan(300_000);
  expect([(await buffer(stdout)).length, await exit]).toEqual([400 * 65_536, 0]);
});

test('with full access, the proxy serves only commands, and a preview reaches only their ports', async () => {
  const [one, two] = await Promise.all([startLocalSandbox(open()), startLocalSandbox(open())]);
  await one.sandbox.listen(PROXY_PORT, (stream) => stream.end('served'));
  const port = Number(await one.sh('echo $http_proxy | cut -d: -f3'));
  const ask = `cat </dev/tcp/127.0.0.1/${port}`;
  expect([await one.sh(ask), await two.sh(ask), await text(connect(port, '127.0.0.1'))]).toEqual(['served', '', '']);
  expect(await two.sandbox.dial(port)).toBeNull();
});

test("on the host's loopback, no other program can take the model's port while the sandbox lives", async () => {
  const { sandbox, sh } = await startLocalSandbox(open());
  const { modelPort } = sandbox;
  const tryToTake = () =>
    new Promise((resolve) => {
      const server = createServer().on('error', ({ code }) => resolve(code));
      server.listen(modelPort, '127.0.0.1', () => server.close(() => resolve('taken')));
    });
  expect(await tryToTake()).toBe('EADDRINUSE');
  for (const word of ['first', 'second']) {
    const listener = await sandbox.listen(modelPort, (stream) => stream.resume().end(word));
    expect(await sh(`cat </dev/tcp/127.0.0.1/${modelPort}`)).toBe(word);
    listener[Symbol.dispose]();
    await sh('true');
    expect(await tryToTake()).toBe('EADDRINUSE');
  }
});

test("with full access, git never finds a repository above the copy, nor the engine's", async () => {
  const base = makeTestFolder();
  vi.stubEnv('GIT_DIR', join(base, '.git'));
  const { sh } = await startLocalSandbox(open(), join(base, 'task')).finally(() => vi.unstubAllEnvs());
  expect(await sh(`git init -q ${base}; mkdir copy; cd copy; git rev-parse --git-dir`)).toContain(
    'not a git repository',
  );
});

test('a room is measured, cloned and removed without following a link, however deep it is', async () => {
  const outside = makeTestFolder();
  writeFileSync(join(outside, 'large'), randomBytes(8 << 20));
  const { sandbox, sh, directory } = await startLocalSandbox();
  await sh(`ln -s ${outside} tree; ln -s ${outside}/large ~/file; echo kept >plain`);
  await sandbox.shutDown();
  const twin = join(makeTestFolder(), 'twin');
  await cloneSandboxRoot(directory, twin);
  expect([
    lstatSync(join(twin, 'room/work/tree')).isSymbolicLink(),
    lstatSync(join(twin, 'room/home/file')).isSymbolicLink(),
  ]).toEqual([true, true]);
  expect(await measureTree(twin)).toSatisfy((bytes) => bytes > 0 && bytes < 4 << 20);

  const second = await startLocalSandbox(undefined, twin);
  const deep = `python3 -c 'import os\nfor _ in range(30): os.mkdir("d" * 200); os.chdir("d" * 200)'`;
  expect(await second.sh(`${deep}; cat plain`)).toBe('kept\n');
  await second.sandbox.shutDown();
  await removeTree(twin);
  expect([existsSync(twin), readFileSync(join(outside, 'large')).length]).toEqual([false, 8 << 20]);
});

test('a host without Python is told what to install, and one without other programs what it loses', async () => {
  const old = makeTestFolder({ python3: '#!/bin/sh\nexit 1\n' });
  await expect(findHostPrograms([old], () => true)).rejects.toThrow(/needs Python 3.9.*Install the package python3/);
  const bare = makeTestFolder({ python3: '#!/bin/sh\nexec /usr/bin/python3 "$@"\n' });
  expect(await findHostPrograms([old, bare], () => true)).toMatchObject({
    found: { python3: join(bare, 'python3'), rg: null, find: null },
    limits: [/ripgrep/, /GNU find/, /git/].map((name) => expect.stringMatching(name)),
  });
});
