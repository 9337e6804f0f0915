import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { openTinyAgent } from '../electron/engine/agent/acp/programs/testing/registry.ts';
import { measureDiskUsage } from '../electron/engine/base/disk-usage.ts';
import { VmBackend } from '../electron/engine/sandbox/vm/backend.ts';
import { startSandbox } from './support/sandbox.ts';
import { installVfkitStandIn } from './support/vfkit/stand-in.ts';
import { createWorld, isAlive, ROOT, until } from './support/world.ts';

const MB = 1024 * 1024;
let world = null;
let vfkit = null;
beforeAll(() => {
  world = createWorld();
  vfkit = installVfkitStandIn(world.base, { savesKernel: true });
});
beforeEach(() => {
  for (const [name, value] of Object.entries(vfkit.variables)) vi.stubEnv(name, value);
  vi.stubEnv('GUESTHOUSE_ACCELERATOR', '');
});
afterAll(() => world.dispose());

// Choosing the accelerator spares these tests the test boot, which the contract's tests make.
const settings = {
  sources: join(ROOT, 'vm-images'),
  cache: getCacheFolder(),
  bootSeconds: 600,
  accelerator: () => 'vz',
};
const onMac = new VmBackend(settings, () => ['vfkit', 'qemu']);
const place = (name) => join(world.base, 'Application Support', name);
const eventsOf = (pid) => vfkit.calls().flatMap((call) => (call.pid === pid ? [call.event] : []));

const start = (name, backend = onMac) => startSandbox(backend, place(name));

test('suspending pauses it, and it resumes with its memory and the right time, and an agent is a drive or else a copy', async () => {
  const agent = await openTinyAgent();
  // A draft starts with the drive of each installed agent, and its task may need none of them.
  const image = await agent.programs.install('claude', { packageSources: [] }, agent.listeners);
  const first = await startSandbox(onMac, place('paused'), { listLaterDrives: () => [image] });
  expect(await agent.run(first, 'claude')).toBe('hello\n/dev/vdd');
  expect([await agent.run(first), await first.sh('ls /var/tmp')]).toEqual(['hello\n/dev/loop0', '']);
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
  expect(await agent.run(second, 'claude')).toBe('hello\n/dev/vdd');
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

test('a clone has a disk of its own, stays with vfkit, gives deleted files back and can be repaired, and a noisy guest that panics is stopped', async () => {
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
  const { sandbox, sh } = await start('one');
  expect(await sh('ls; cat /work/kept')).toBe('work');
  expect(readdirSync(place('one'))).toEqual(['disk.raw', 'image']);

  // A guest that prints without end must not fill the disk.
  const log = vfkit.calls().find(({ pid }) => pid === sandbox.pid).machine.console;
  await sh('yes $(seq -s, 300) | head -c 1200K | sudo tee /dev/console >/dev/null');
  await until(() => statSync(log).blocks * 512 <= MB);
  await sandbox.runScript('echo c | sudo tee /proc/sysrq-trigger', '/', () => {});
  await sandbox.ended;
  expect(eventsOf(sandbox.pid)).toEqual(['start', 'HardStop']);
});
