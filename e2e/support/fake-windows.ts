import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { installFakeQemu } from './fake-qemu.ts';
import { writeFiles } from './world.ts';

const POWERSHELL = 'System32/WindowsPowerShell/v1.0/powershell.exe';

/**
 * Makes a world's next engine behave as on Windows, with shell scripts in place of QEMU and PowerShell. `answer` sets the
 * shell command that runs for each kind of PowerShell script, and `listBoots` returns the arguments of each boot so far.
 */
export function installFakeWindows(world) {
  const setQemu = installFakeQemu(world);
  const root = world.folder('Windows', {
    boots: '',
    [POWERSHELL]: [
      '#!/bin/sh',
      'case "$4" in *Win32_OptionalFeature*) kind=query ;; *winget*) kind=winget ;; *dism.exe*) kind=dism ;; esac',
      '. "$SystemRoot/$kind"',
    ].join('\n'),
  });
  chmodSync(join(root, POWERSHELL), 0o755);
  Object.assign(world.env, { GUESTHOUSE_WINDOWS_WAYS: '1', SystemRoot: root });
  return {
    answer: (commands) => void writeFiles(root, commands),
    setQemu: (script) =>
      setQemu(
        `[ "$1" != --version ] || exec echo QEMU emulator version 10.1.2\necho "$*" >>'${root}/boots'\n${script}`,
      ),
    listBoots: () => readFileSync(join(root, 'boots'), 'utf8').match(/.+/g) ?? [],
  };
}
