import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { openTinyAgent } from '../electron/engine/agent/acp/programs/testing/registry.ts';
import { VmBackend } from '../electron/engine/sandbox/vm/backend.ts';
import { startSandbox } from './support/sandbox.ts';
import { ROOT } from './support/world.ts';

const backend = new VmBackend({ sources: join(ROOT, 'vm-images'), cache: getCacheFolder(), bootSeconds: 600 });

// vfkit.vm.test.ts has the machine that cannot take a drive while it runs.
test('a running QEMU is given the agent as a drive that root cannot write, again after a sleep and in a fork', async () => {
  const { run, home, directory, requests } = await openTinyAgent();
  const first = await startSandbox(backend, join(home, 'one'));
  expect(await Promise.all([run(first), run(first)])).toEqual(['hello\n/dev/vdi', 'hello\n/dev/vdi']);
  await first.sh(
    'echo memory >/dev/shm/kept; sudo blockdev --setrw /dev/vdi; ! echo x | sudo dd of=/dev/vdi conv=fsync',
  );
  await first.sandbox.suspend();

  await backend.clone(join(home, 'one'), join(home, 'two'));
  const fork = await startSandbox(backend, join(home, 'two'));
  expect(await fork.sh('cat /dev/shm/kept; ls /opt/agents/codex')).toBe('memory');
  expect([await run(fork), requests.length]).toEqual(['hello\n/dev/vdi', 1]);

  // A machine that has the drive does not notice a cleared cache.
  rmSync(directory, { recursive: true });
  await fork.sh('echo 3 | sudo tee /proc/sys/vm/drop_caches');
  expect([await run(fork), requests.length]).toEqual(['hello\n/dev/vdi', 1]);
});
