import { createHash, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { generateKeyPair } from '../electron/engine/sandbox/link/keys.ts';
import { copyApp } from './support/app.ts';
import { bash, call } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { createWorld, until } from './support/world.ts';

const suite = openSuite();
const content = randomBytes(300_000);
let app: ReturnType<typeof copyApp>;
let folder: string;
let task: string;

const vms = async () => (await suite.world.cli('engine', 'status')).vms;

beforeAll(async () => {
  app = copyApp(suite.world);
  await app.start();
  folder = suite.world.folder('work', { 'in.bin': content, 'a.txt': 'a' });
  ({ task } = await suite.world.cli('new', '--folder', folder, ...MODEL));
  suite.sharedTask = task;
});

test('the built engine runs a command and moves a file both ways with no add-on but koffi', async () => {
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

test('thirty commands run beside a terminal, one is stopped midway, and no channel is left', async () => {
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

test('a detached writer that ignores TERM is listed after a normal exit, and ended by a timeout and by Stop', async () => {
  await suite.world.sh(task, 'true');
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
});

test("after the host has slept, the guest's clock is right before a command, and an edit made behind time is seen", async () => {
  const { world } = suite;
  const behind = async () => {
    const before = Date.now() / 1000;
    const seen = Number(await world.sh(task, 'date +%s.%N'));
    return Math.max(0, before - seen, seen - Date.now() / 1000);
  };
  const wrong = await world.sh(task, 'sudo date -s "2 hours ago" +%s; echo late >a.txt');
  expect(Date.now() / 1000 - Number(wrong)).toBeGreaterThan(7000);
  const { pid } = await world.cli('engine', 'status');
  process.kill(pid, 'SIGSTOP');
  await sleep(3200).finally(() => process.kill(pid, 'SIGCONT'));
  // A loaded machine takes a while to set it, so this allows more than the second that it usually is.
  expect(await behind()).toBeLessThan(30);
  expect(await world.cli('changes', task)).toMatchObject([{ path: 'a.txt', kind: 'modified' }]);
});

test('a guest with the wrong host key is named, is sent no file, and leaves no disk', async () => {
  await using world = createWorld();
  const altered = copyApp(world);
  const guest = join(altered.root, 'vm-images/guest');
  writeFileSync(join(guest, 'other_key'), generateKeyPair().private);
  const swap = '/usr/bin/cat /run/guesthouse/other_key > /run/guesthouse/host_key\n';
  writeFileSync(join(guest, 'init'), swap + readFileSync(join(guest, 'init'), 'utf8'));
  await altered.start();
  const { task } = await world.cli('new', '--folder', folder);
  const { status, stdout, stderr } = await world.start(['exec', task, '--', 'ls']).done;
  expect([status, stdout, stderr]).toEqual([125, '', expect.stringContaining('wrong host key')]);
  const directory = join(world.home, 'tasks', task);
  expect([existsSync(directory), existsSync(join(directory, 'disk.qcow2'))]).toEqual([true, false]);
  expect((await world.cli('engine', 'status')).vms).toEqual([]);
});
