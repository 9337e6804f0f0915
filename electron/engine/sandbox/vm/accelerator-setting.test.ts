import { expect, test } from 'vitest';
import { chooseAccelerator } from '../qemu/accelerator.ts';
import { parseAccelerator, parseStoredAccelerator } from './accelerator-setting.ts';
import { listHypervisors } from './backend.ts';

test.each([
  ['tcg', 'linux', 'tcg'],
  [' Emulation ', 'win32', 'tcg'],
  ['KVM', 'linux', 'kvm'],
  ['vz', 'darwin', 'vz'],
])('%j is understood on %s', (text, platform, choice) => {
  expect(parseAccelerator(text, 'It', platform)).toBe(choice);
});

test('an accelerator that this system lacks is refused with the choices, and a stored one is passed over', () => {
  expect(() => parseAccelerator('hvf', 'It', 'linux')).toThrow(/auto, kvm, tcg.*"hvf"/);
  expect(parseStoredAccelerator(process.platform === 'win32' ? 'kvm' : 'whpx')).toBe('auto');
});

test.each(['tcg', 'kvm'])('%s is taken without a test boot, even on a recheck', async (wanted) => {
  const request = { qemu: process.execPath, cache: '/no/such/cache', size: {}, testBoot: expect.fail };
  expect(await chooseAccelerator({ ...request, recheck: true, wanted })).toMatchObject({
    accelerator: wanted,
    detail: expect.stringMatching(/you chose/),
  });
});

test.each([
  ['tcg', ['qemu']],
  ['hvf', ['qemu']],
  ['vz', ['vfkit']],
])('on a Mac, %s leaves only its own hypervisor', (accelerator, hypervisors) => {
  expect(listHypervisors('darwin', '', true, accelerator)).toEqual(hypervisors);
});
