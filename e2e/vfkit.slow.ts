import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { measureDiskUsage } from '../electron/engine/base/disk-usage.ts';
import { VmBackend } from '../electron/engine/sandbox/vm/backend.ts';
import { startSandbox } from './support/sandbox.ts';
import { standInVfkit } from './support/vfkit/stand-in.ts';
import { createWorld, filesIn, isAlive, ROOT, until } from './support/world.ts';

const MB = 1024 * 1024;
let world = null;
let vfkit = null;
beforeAll(() => {
  world = createWorld();
  vfkit = standInVfkit(world.base);
  for (const env of [world.env, process.env]) Object.assign(env, vfkit.variables);
});
afterAll(() => world.dispose());

const settings = { sources: join(ROOT, 'vm-images'), cache: getCacheFolder(), bootSeconds: 600 };
const onMac = new VmBackend(settings, () => ['vfkit', 'qemu']);
const place = (name) => join(world.base, 'Application Support', name);
const eventsOf = (pid) => vfkit.calls().flatMap((call) => (call.pid === pid ? [call.event] : []));

const start = (name, backend = onMac) => startSandbox(backend, place(name));

test('a task does its job, doctor names the mechanism, and the machine dies with the engine', async () => {
  const folder = world.folder('shop', { 'a.txt': 'one\n' });
  const { task } = await world.cli('new', '--folder', folder);
  expect(await world.sh(task, 'echo two >>a.txt; ls /sys/class/net; cat /sys/class/tty/console/active')).toBe(
    'lo\nhvc0\n',
  );
  await world.cli('apply', task);
  expect(filesIn(folder)).toEqual({ 'a.txt': 'one\ntwo\n' });

  const { machine, mode, pid } = vfkit.calls().findLast(({ event }) => event === 'start');
  expect([mode, machine.disks.map(({ readonly }) => Boolean(readonly))]).toEqual([0o700, [true, false, true]]);
  expect((await world.cli('engine', 'status')).vms.map((vm) => vm.pid)).toEqual([pid]);
  // Its self-test starts a machine of its own.
  const { value } = await world.attempt('doctor');
  expect(value).toMatchObject({ accelerator: 'vz' });
  expect(value.isolation[0]).toMatchObject({ mechanism: expect.stringContaining('vfkit'), available: true });

  await world.crash();
  rmSync(dirname(machine.control), { recursive: true });
  expect(await world.sh(task, 'cat a.txt')).toBe('one\ntwo\n');
  await world.cli('engine', 'stop');
});

test("the guest's listener takes one connection, and only the host's", async () => {
  const { sh } = await start('listener');
  const script = `
import errno, socket, sys, threading, time
sys.path.insert(0, '/run/guesthouse')
import vsock

LOOPBACK = 1

def dial(port):
    connection = socket.socket(socket.AF_VSOCK, socket.SOCK_STREAM)
    try:
        connection.connect((LOOPBACK, port))
        return connection.recv(9).decode() or 'dropped'
    except OSError as error:
        return 'closed' if error.errno == errno.ECONNRESET else repr(error)

def listen(line):
    threading.Thread(target=lambda: vsock.accept_host(*vsock.parse(line)).send(b'taken'), daemon=True).start()

def first_answer(port):
    while (answer := dial(port)) == 'closed':
        time.sleep(0.1)
    return answer

listen('quiet guesthouse.vsock=5000')
listen('guesthouse.vsock=5001,1')
print(dial(22), first_answer(5000), dial(5000), first_answer(5001), dial(5001))`;
  expect(await sh(`sudo python3 -B <<'END'${script}\nEND`)).toBe('closed dropped dropped taken closed');
});

test('suspending pauses it, and it resumes with its memory and the right time', async () => {
  const first = await start('paused');
  await first.sh('echo memory >/dev/shm/kept; setsid sleep 1000 >/dev/null 2>&1 &');
  await first.sh('sudo date -s "-1 day"');
  await first.sandbox.suspend();
  await first.sandbox.ended;
  await first.sandbox.kill();
  const { pid } = first.sandbox;
  expect([eventsOf(pid), isAlive(pid)]).toEqual([['start', 'Pause'], true]);

  const second = await start('paused');
  expect(second.sandbox).toMatchObject({ pid, newDisk: false });
  expect(await second.sh('cat /dev/shm/kept; ! grep -sx sleep /proc/*/comm')).toBe('memory');
  expect(Math.abs(Number(await second.sh('date +%s')) - Date.now() / 1000)).toBeLessThan(600);
  await second.sh('echo disk >kept');
  await second.sandbox.suspend();

  // One that died while it was paused boots from its disk.
  process.kill(-pid, 'SIGKILL');
  const third = await start('paused');
  expect(await third.sh('cat kept; ls /dev/shm')).toBe('disk');
  await third.sandbox.suspend();
  rmSync(place('paused'), { recursive: true });
  await until(() => !isAlive(third.sandbox.pid));
  expect(eventsOf(third.sandbox.pid)).toEqual(['start', 'Pause', 'HardStop']);
});

test('a clone has a disk of its own, stays with vfkit, gives deleted files back, and can be repaired', async () => {
  const first = await start('one');
  expect(first.sandbox.newDisk).toBe(true);
  expect(readdirSync(place('one'))).toEqual(['disk.raw', 'image']);
  await first.sh('echo one >kept');
  await first.sandbox.suspend();
  await onMac.clone(place('one'), place('two'));
  expect(isAlive(first.sandbox.pid)).toBe(false);
  const { size, blocks } = statSync(join(place('two'), 'disk.raw'));
  expect(blocks * 512).toBeLessThan(size / 100);

  const second = await start('two', new VmBackend(settings, () => ['qemu']));
  expect(second.sandbox).toMatchObject({ mechanism: expect.stringContaining('vfkit'), newDisk: false });
  await second.sh('echo two >>kept; yes | head -c 100M >big; sync');
  const full = await measureDiskUsage(place('two'));
  await second.sh('rm big');
  expect(await second.sandbox.reclaim()).toBeNull();
  expect(await measureDiskUsage(place('two'))).toBeLessThan(full - 80 * MB);
  await second.sandbox.shutDown();
  expect(eventsOf(second.sandbox.pid)).toEqual(['start']);
  const { machine } = vfkit.calls().find(({ pid }) => pid === second.sandbox.pid);
  expect(existsSync(dirname(machine.control))).toBe(false);
  const again = await start('one');
  expect(await again.sh('cat kept; sudo sh -c "echo work >/work/kept"')).toBe('one');

  // A repair boots even a machine that was only paused.
  await again.sandbox.suspend();
  await onMac.repair(place('one'), 'system');
  expect(await (await start('one')).sh('ls; cat /work/kept')).toBe('work');
  expect(readdirSync(place('one'))).toEqual(['disk.raw', 'image']);
});

test('a guest that prints without end fills no disk, and one that panics is stopped', async () => {
  const { sandbox, sh } = await start('noisy');
  const { machine } = vfkit.calls().find(({ pid }) => pid === sandbox.pid);
  await sh('yes $(seq -s, 300) | head -c 1200K | sudo tee /dev/console >/dev/null');
  await until(() => statSync(machine.console).blocks * 512 <= MB);
  await sandbox.runScript('echo c | sudo tee /proc/sysrq-trigger', '/', () => {});
  await sandbox.ended;
  expect(eventsOf(sandbox.pid)).toEqual(['start', 'HardStop']);
});
