import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listProgramCandidates } from '../base/child-process.ts';
import {
  describeSetupCommand,
  getMissingImageAdvice,
  getQemuInstallAdvice,
  getVfkitInstallAdvice,
} from './install-advice.ts';

test('each kind of install is told a set-up command that it has', () => {
  const root = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(root, { recursive: true });
  });
  vi.stubEnv('PATH', root);
  expect(describeSetupCommand()).toContain('"npm run setup"');
  expect(describeSetupCommand(root)).toBe('"guesthouse setup"');

  expect(getMissingImageAdvice(root)).toContain('run "guesthouse setup"');
  expect(getVfkitInstallAdvice(root)).toBe('Run "guesthouse setup" to download it');

  mkdirSync(join(root, 'vm-images', 'recipes'), { recursive: true });
  expect(getMissingImageAdvice(root)).toBe('Install Guesthouse again.');
  expect(getVfkitInstallAdvice(root)).toBe('Install Guesthouse again');
  const launcher = join(root, 'bin', 'guesthouse');
  mkdirSync(join(root, 'bin'));
  writeFileSync(launcher, '', { mode: 0o755 });
  expect(describeSetupCommand(root)).toBe(`"${launcher}" setup in a terminal`);
  symlinkSync(launcher, join(root, 'guesthouse'));
  expect(describeSetupCommand(root)).toBe('"guesthouse setup"');
});

test.each([
  ['darwin', 'arm64', /"brew install qemu"/],
  ['darwin', 'x64', /^(?!.*brew).*"sudo port install qemu"/],
  ['win32', 'x64', /"Install QEMU".*"winget install/],
  ['linux', 'x64', /the package qemu-system-x86$/],
])('QEMU is advised from a source that serves %s on %s', (platform, arch, advice) => {
  expect(getQemuInstallAdvice('qemu-system-x86', platform, arch)).toMatch(advice);
});

test('a program is looked for on PATH and in the usual places, and never in the current folder', () => {
  const windows = { PATH: String.raw`.;"D:\My Tools";;bin`, ProgramFiles: String.raw`E:\Programs` };
  expect(listProgramCandidates('qemu', 'win32', windows)).toEqual([
    String.raw`D:\My Tools\qemu.exe`,
    String.raw`E:\Programs\qemu\qemu.exe`,
  ]);
  expect(listProgramCandidates('C:/q/QEMU.EXE', 'win32', windows)).toEqual([String.raw`C:\q\QEMU.EXE`]);
  expect(listProgramCandidates('npm.cmd', 'win32', windows)[0]).toBe(String.raw`D:\My Tools\npm.cmd`);
  expect(listProgramCandidates('qemu', 'linux', { PATH: '.:/usr/bin:' })).toEqual(['/usr/bin/qemu']);
  expect(listProgramCandidates('qemu', 'darwin', {})).toContain('/opt/homebrew/bin/qemu');
});
