// Takes a package apart, so it runs last, and only on a copy that was installed for the test.
import { readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from '@playwright/test';
import { createUser, partsOf } from '../support/installed.ts';

const PROGRAM = process.env.GUESTHOUSE_TEST_APP;

test('a task keeps what it installed when the app moves, and when its image leaves the app', async () => {
  const user = createUser(partsOf(PROGRAM).command);
  try {
    const { task } = await user.cli('new', '--folder', user.repository('shop'));
    await user.exec(task, 'sudo', 'sh', '-c', 'echo installed >/opt/mine');
    const expectToRunFrom = async (place) => {
      expect(await user.exec(task, 'cat', '/opt/mine')).toBe('installed\n');
      const { vms } = await user.cli('engine', 'status');
      expect(readFileSync(`/proc/${vms[0].pid}/cmdline`, 'utf8')).toContain(join(place, 'images'));
      await user.cli('engine', 'stop');
    };
    await expectToRunFrom(join(partsOf(PROGRAM).root, 'vm-images'));

    // As an AppImage does at each start.
    const moved = `${dirname(PROGRAM)}, moved`;
    renameSync(dirname(PROGRAM), moved);
    const { root, command } = partsOf(join(moved, basename(PROGRAM)));
    user.command = command;
    await expectToRunFrom(join(root, 'vm-images'));

    rmSync(join(root, 'vm-images', 'images'), { recursive: true });
    await expectToRunFrom(user.env.GUESTHOUSE_CACHE);
  } finally {
    await user.dispose();
  }
});
