// These tests run the engine's code for Windows on Linux, with shell scripts in place of QEMU and PowerShell.
import { readdirSync, utimesSync } from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { FAKE_GUEST_COMMAND } from './support/fake-guest/command.ts';
import { installFakeWindows } from './support/fake-windows.ts';
import { createWorld } from './support/world.ts';

const BOOT = `exec ${FAKE_GUEST_COMMAND} "$@"`;

function createWindowsWorld() {
  // On another file system than the cache's, each engine would copy the image and not link it.
  vi.stubEnv('TMPDIR', '/tmp');
  const world = createWorld();
  onTestFinished(() => world.dispose());
  const windows = installFakeWindows(world);
  windows.answer({ query: 'echo 2' });
  return { world, ...windows, diagnose: (recheck = false) => world.call('doctor/run', { recheck }) };
}

const describeAccelerator = ({ checks }) => checks.find(({ name }) => name === 'accelerator').detail;
const listOpenSteps = ({ setupSteps }) => setupSteps.filter(({ done }) => !done).map(({ name }) => name);

test('the first profile whose guest answers on the link is kept, and a task boots with exactly that', async () => {
  const { world, setQemu, listBoots, diagnose } = createWindowsWorld();
  // With kernel-irqchip=off, this QEMU runs and ends without an error, but its guest never opens the link.
  setQemu(`case "$*" in */data/*) exit 1 ;; *kernel-irqchip=off*) exit 0 ;; esac; ${BOOT}`);
  const [diagnosis] = await Promise.all([diagnose(), diagnose()]);
  expect([diagnosis.accelerator, diagnosis.setupSteps]).toEqual(['whpx', undefined]);
  expect(describeAccelerator(diagnosis)).toContain("with QEMU's default irqchip, proved by a test boot");
  expect(listBoots()).toHaveLength(2);

  await world.cli('engine', 'stop');
  const { task } = await world.cli('new');
  await expect(world.sh(task, 'true')).rejects.toThrow('stopped while starting');
  // Only the folder of the machine's files and the link's port may differ.
  const [, passed, real, ...more] = listBoots().map((line) =>
    line.replace(/[^=]+\/(disk\.qcow2|seed\.tar)/g, '$1').replace(/port=\d+/, ''),
  );
  expect([real, more]).toEqual([passed, []]);
  expect(passed).toMatch(/-accel whpx -cpu .*if=virtio,format=qcow2.*virtserialport/);
});

test('a refusal is remembered until the computer restarts', async () => {
  const { world, setQemu, answer, listBoots, diagnose } = createWindowsWorld();
  setQemu(`[ -e '${world.base}/restarted' ] && ${BOOT}; echo 'WHPX: No accelerator found' >&2; exit 1`);
  const refused = await diagnose();
  expect(describeAccelerator(refused)).toContain('whpx was refused: WHPX: No accelerator found');
  expect([refused.accelerator, listOpenSteps(refused)]).toEqual(['tcg', ['hypervisor', 'restart']]);
  answer({ dism: 'echo result=3010' });
  await world.call('sandbox/setUp', { action: 'hypervisor' });
  expect([listOpenSteps(await diagnose()), listBoots().length]).toEqual([['restart'], 4]);

  world.folder('restarted');
  const beforeRestart = Date.now() / 1000 - uptime() - 1;
  const cache = world.env.GUESTHOUSE_CACHE;
  for (const name of readdirSync(cache).filter((each) => each.startsWith('accelerator-')))
    utimesSync(join(cache, name), beforeRestart, beforeRestart);
  expect(await diagnose()).toMatchObject({ accelerator: 'whpx' });
});

test('a test boot that found no memory is not held against the accelerator', async () => {
  const { world, setQemu, diagnose } = createWindowsWorld();
  setQemu(`[ -e '${world.base}/freed' ] && ${BOOT}; echo "cannot set up guest memory 'pc.ram'" >&2; exit 1`);
  expect(await diagnose()).toMatchObject({ accelerator: 'tcg' });
  world.folder('freed');
  expect(await diagnose()).toMatchObject({ accelerator: 'whpx' });
});

test('a step that fails says why, and how to do it by hand', async () => {
  const { world, answer, diagnose } = createWindowsWorld();
  for (const [action, command, message] of [
    ['qemu', 'echo result=missing', /not installed.*does not have winget.*qemu\.org/],
    ['qemu', String.raw`printf '5%%\r9%%\rNo connection.\r\nresult=-7\r\n'`, /status was -7\. No connection\. You can/],
    ['hypervisor', 'echo result=declined', /not switched on.*permission.*Turn Windows features/],
    ['hypervisor', 'echo Blocked by policy. >&2; exit 1', /not switched on\. Blocked by policy\. You can/],
  ]) {
    answer({ winget: command, dism: command });
    await expect(world.call('sandbox/setUp', { action })).rejects.toThrow(message);
  }
  expect(listOpenSteps(await diagnose())).toEqual(['qemu', 'hypervisor', 'restart']);
  answer({ query: 'echo 1' });
  expect(listOpenSteps(await diagnose())).toEqual(['qemu']);
});
