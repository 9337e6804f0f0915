import { createHash, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { generateKeyPair } from '../electron/engine/sandbox/link/keys.ts';
import { copyApp } from './support/app.ts';
import { bash, call } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { isAlive, REBOOTS, until } from './support/world.ts';

const suite = openSuite();
const content = randomBytes(300_000);
let app: ReturnType<typeof copyApp>;
let folder: string;
let task: string;

const vms = async () => (await suite.world.cli('engine', 'status')).vms;

beforeAll(async () => {
  app = copyApp(suite.world);
  await app.start();
  folder = suite.world.folder('work', { 'in.bin': content });
  ({ task } = await suite.world.cli('new', '--folder', folder, ...MODEL));
});

test('the built engine runs a command and moves a file both ways with no add-on but koffi', REBOOTS, async () => {
  const { world } = suite;
  const sum = createHash('sha256').update(content).digest('hex');
  expect(await world.sh(task, 'cp in.bin out.bin; sha256sum < in.bin')).toBe(`${sum}  -\n`);
  await world.cli('apply', task);
  expect(readFileSync(join(folder, 'out.bin')).equals(content)).toBe(true);

  const { pid } = await world.cli('engine', 'status');
  const engine = join(app.root, 'dist/engine.js');
  expect(readFileSync(`/proc/${pid}/cmdline`, 'utf8')).toContain(engine);
  expect([...new Set(readFileSync(`/proc/${pid}/maps`, 'utf8').match(/[^/]*\.node$/gm))]).toEqual(['koffi.node']);
  for (const name of ['ssh2', 'cpu-features']) expect(() => createRequire(engine).resolve(name)).toThrow(/Cannot find/);
});

test('thirty commands run beside a terminal, one is stopped midway, and no channel is left', REBOOTS, async () => {
  const { peer, close } = await suite.world.connect();
  const count = () => suite.world.sh(task, 'sudo ls /proc/$(pgrep -n -f "^sshd")/fd | wc -l');
  const statuses = new Map();
  peer.on('process/exit', ({ process, status }) => statuses.set(process, status));
  const open = (process, argv, terminal?) => peer.call('process/open', { task, process, argv, terminal });
  await open('terminal', ['cat'], { cols: 80, rows: 24 });
  const [baseline, machines] = [await count(), await vms()];

  // Closing a connection stops its command. That `cat` gets no end of input, so its channel would otherwise stay open.
  const other = await suite.world.connect();
  const first = other.peer.call('process/open', { task, process: 'stopped', argv: ['cat'] });
  const ids = Array.from({ length: 29 }, (_, index) => `p${index}`);
  const opening = ids.map((id) => open(id, ['cat']));
  await first;
  other.close();
  await Promise.all(opening);
  expect(Number(await count())).toBeGreaterThan(Number(baseline) + 29);
  await Promise.all(ids.map((process) => peer.call('process/write', { process, data: null })));
  await until(() => ids.every((id) => statuses.has(id)));
  expect(ids.map((id) => statuses.get(id))).toEqual(Array(29).fill(0));
  await until(async () => (await count()) === baseline);
  expect([statuses.has('terminal'), await vms()]).toEqual([false, machines]);
  close();
});

/** A grandchild in a session of its own, with no input, that ignores TERM and HUP and keeps writing. */
const stubborn = (name) =>
  `(setsid bash -c 'trap "" TERM HUP; while :; do echo x >> /tmp/${name}; sleep 0.2; done' ${name} <&- &); ` +
  `until [ -s /tmp/${name} ]; do sleep 0.1; done; echo ${name}-writes`;
const survivors = (name) => suite.world.sh(task, `ps -eo args | grep -c '[d]one ${name}$' || true`);

test(
  'a detached writer that ignores TERM is listed after a normal exit, and ended by a timeout and by Stop',
  REBOOTS,
  async () => {
    const machines = await vms();
    suite.model.script(
      'Three ways',
      bash(stubborn('first')),
      call('bash', { command: `${stubborn('second')}; sleep 600`, timeout_seconds: 3 }),
      bash(`${stubborn('third')}; sleep 600`),
    );
    await suite.world.cli('send', task, 'Three ways', '--detach');
    await suite.output(task, 'third-writes');
    const [exited, timedOut] = suite.model.resultsAfter('Three ways');
    expect(exited).toMatch(/\[Exit status 0\]\n\[Still running in the background: .*bash \(pid \d+\)/);
    expect(timedOut).toContain('Timed out');
    expect([await survivors('first'), await survivors('second')]).toEqual([expect.not.stringMatching(/^0/), '0\n']);

    await suite.world.cli('stop', task);
    expect(await survivors('third')).toBe('0\n');
    await until(async () => (await survivors('first')) === '0\n');
    expect(await vms()).toEqual(machines);
  },
);

test(
  'a guest that falls silent is given up, the turn goes on in a new one, and nothing runs twice',
  REBOOTS,
  async () => {
    const { world, model } = suite;
    model.script('Go silent', bash('echo once >> log; sync; echo under-way; sleep 600'), bash('cat log'));
    await world.cli('send', task, 'Go silent', '--detach');
    await suite.output(task, 'under-way');
    const [{ pid }] = await vms();
    process.kill(pid, 'SIGSTOP');
    const late = await world.start(['exec', task, '--', 'sh', '-c', 'echo late >> log']).done;
    expect([late.status, late.stderr]).toEqual([125, expect.stringMatching(/sandbox (stopped|broke)/)]);
    expect(await suite.settled(task)).toBe('idle');
    expect(model.resultsAfter('Go silent')).toEqual([
      expect.stringContaining('Outcome unknown'),
      'once\n[Exit status 0]',
    ]);
    expect(isAlive(pid)).toBe(false);
  },
);

test('a guest with the wrong host key is named, is sent no file, and leaves no disk', REBOOTS, async () => {
  const guest = join(app.root, 'vm-images/guest');
  writeFileSync(join(guest, 'other_key'), generateKeyPair().private);
  const swap = '/usr/bin/cat /run/guesthouse/other_key > /run/guesthouse/host_key\n';
  writeFileSync(join(guest, 'init'), swap + readFileSync(join(guest, 'init'), 'utf8'));
  await suite.world.cli('rm', task, '--yes');
  const other = (await suite.world.cli('new', '--folder', folder)).task;
  const { status, stdout, stderr } = await suite.world.start(['exec', other, '--', 'ls']).done;
  expect([status, stdout, stderr]).toEqual([125, '', expect.stringContaining('wrong host key')]);
  const directory = join(suite.world.home, 'tasks', other);
  expect([existsSync(directory), existsSync(join(directory, 'disk.qcow2')), await vms()]).toEqual([true, false, []]);
});
