import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { makePackage, openRegistry } from '../electron/engine/agent/acp/programs/testing/registry.ts';
import { VmBackend } from '../electron/engine/sandbox/vm/backend.ts';
import { startSandbox } from './support/sandbox.ts';
import { installVfkitStandIn } from './support/vfkit/stand-in.ts';
import { ROOT } from './support/world.ts';

const settings = { sources: join(ROOT, 'vm-images'), cache: getCacheFolder(), bootSeconds: 600 };

async function open(hypervisor) {
  const agent = await makePackage('agent', { 'bin/run': '#!/bin/sh\necho hello' });
  const world = await openRegistry([agent], { '.bin/agent': 'agent/bin/run' });
  const backend = new VmBackend(settings, () => [hypervisor]);
  async function start(name) {
    const listLaterDrives = () => world.programs.listImages(['codex']);
    const { sandbox, sh } = await startSandbox(backend, join(world.home, name), { listLaterDrives });
    /** Resolves to what the agent prints, and the device that it is mounted from. */
    async function run() {
      const folder = await world.programs.provide('codex', sandbox, world.listeners);
      return sh(`${folder}/node_modules/.bin/agent; findmnt -no SOURCE ${folder}`);
    }
    return { sandbox, sh, run };
  }
  return { ...world, backend, start };
}

test('a running QEMU is given the agent as a drive that root cannot write, again after a sleep and in a fork', async () => {
  const { backend, start, home, directory, requests } = await open('qemu');
  const first = await start('one');
  expect(await Promise.all([first.run(), first.run()])).toEqual(['hello\n/dev/vdi', 'hello\n/dev/vdi']);
  await first.sh(
    'echo memory >/dev/shm/kept; sudo blockdev --setrw /dev/vdi; ! echo x | sudo dd of=/dev/vdi conv=fsync',
  );
  await first.sandbox.suspend();

  await backend.clone(join(home, 'one'), join(home, 'two'));
  const fork = await start('two');
  expect(await fork.sh('cat /dev/shm/kept; ls /opt/agents/codex')).toBe('memory');
  expect([await fork.run(), requests.length]).toEqual(['hello\n/dev/vdi', 1]);

  // A machine that has the drive does not notice a cleared cache.
  rmSync(directory, { recursive: true });
  await fork.sh('echo 3 | sudo tee /proc/sys/vm/drop_caches');
  expect([await fork.run(), requests.length]).toEqual(['hello\n/dev/vdi', 1]);
});

test('a machine that cannot take a drive while it runs is sent a copy, and has the drive from its next start', async () => {
  const { start, home } = await open('vfkit');
  for (const [name, value] of Object.entries(installVfkitStandIn(home).variables)) vi.stubEnv(name, value);
  const first = await start('one');
  expect(await first.run()).toBe('hello\n/dev/loop0');
  expect(await first.sh('ls /var/tmp')).toBe('');
  await first.sandbox.suspend();
  expect(await (await start('one')).run()).toBe('hello\n/dev/vdd');
});
