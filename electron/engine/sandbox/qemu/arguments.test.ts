import { expect, test } from 'vitest';
import { monitorArguments, taskArguments } from './arguments.ts';
import { listProfiles } from './profiles.ts';

/** Returns the arguments of a machine with four processors, once for each of the accelerator's profiles. */
function listCommandLines(accelerator, arch) {
  const image = { kernel: 'kernel', bzImage: 'bzImage', initrd: 'initrd', root: 'root' };
  return listProfiles(accelerator, arch).map((profile) =>
    taskArguments({ arch, accelerator, profile, cpus: 4, memoryMb: 2048, image }, { disk: 'disk', seed: 'seed' }).join(
      ' ',
    ),
  );
}

test.each([
  ['kvm', 'amd64', ['-accel kvm -cpu host -smp 4']],
  ['hvf', 'amd64', ['-accel hvf -cpu host,-pdpe1gb,-avx512vl -smp 4']],
  ['hvf', 'arm64', ['-accel hvf -cpu host -smp 4']],
  ['tcg', 'arm64', ['-accel tcg -cpu cortex-a72 -smp 1']],
  ['whpx', 'arm64', ['-accel whpx -cpu host -smp 4']],
  [
    'whpx',
    'amd64',
    [
      '-accel whpx,kernel-irqchip=off -cpu qemu64,+… -smp 4',
      '-accel whpx -cpu qemu64,+… -smp 4',
      '-accel whpx,kernel-irqchip=off -cpu qemu64,+… -smp 1',
      '-accel whpx -cpu qemu64 -smp 1',
    ],
  ],
])('%s on %s gets the options that it takes', (accelerator, arch, expected) => {
  const options = listCommandLines(accelerator, arch).map((line) => /-accel .* -smp \d+/.exec(line)[0]);
  expect(options.map((each) => each.replace(/\+\S+/, '+…'))).toEqual(expected);
});

test('an x64 guest boots the ELF kernel, and skips the timer check that a busy host fails', () => {
  for (const line of ['tcg', 'hvf', 'whpx'].flatMap((accelerator) => listCommandLines(accelerator, 'amd64')))
    expect(line).toMatch(/-kernel kernel .* no_timer_check/);
  expect(listCommandLines('hvf', 'arm64')[0]).not.toContain('no_timer_check');
});

test('the monitor and a saved state use descriptors, and no option that QEMU 11 deprecates', () => {
  expect(monitorArguments(true).join(' ')).toBe(
    '-chardev socket,id=monitor,fd=5 -qmp chardev:monitor -S -incoming fd:6',
  );
});
