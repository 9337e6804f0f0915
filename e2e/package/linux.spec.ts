// These tests cover what is particular to Linux packages. The last test takes the package apart, so it needs a
// disposable installation.
import { readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from '@playwright/test';
import { connectToWindow, createUser, getPackagePaths } from '../support/installed.ts';

const PROGRAM = process.env.GUESTHOUSE_TEST_APP;

test("an AppImage that has lost Chromium's sandbox opens no preview", async () => {
  const user = createUser(getPackagePaths(PROGRAM).command);
  const app = user.start(PROGRAM, ['--remote-debugging-port=0', '--no-sandbox'], { APPIMAGE: PROGRAM });
  try {
    const page = await connectToWindow(app);
    await page.getByRole('listitem', { name: 'This computer' }).waitFor();
    expect(await page.evaluate(() => window.guesthouse.openPreview('task', 3000))).toContain('cannot isolate');
  } finally {
    app.child.kill();
    await app.done;
    await user.dispose();
  }
});

test('a task keeps what it installed when the app moves, and when its image leaves the app', async () => {
  const user = createUser(getPackagePaths(PROGRAM).command);
  try {
    const { task } = await user.cli('new', '--folder', user.repository('shop'));
    await user.exec(task, 'sudo', 'sh', '-c', 'echo installed >/opt/mine');
    const expectToRunFrom = async (place) => {
      expect(await user.exec(task, 'cat', '/opt/mine')).toBe('installed\n');
      const { vms } = await user.cli('engine', 'status');
      expect(readFileSync(`/proc/${vms[0].pid}/cmdline`, 'utf8')).toContain(join(place, 'images'));
      await user.cli('engine', 'stop');
    };
    await expectToRunFrom(join(getPackagePaths(PROGRAM).root, 'vm-images'));

    // The app moves to another folder, as an AppImage does at each start.
    const moved = `${dirname(PROGRAM)}, moved`;
    renameSync(dirname(PROGRAM), moved);
    const { root, command } = getPackagePaths(join(moved, basename(PROGRAM)));
    user.command = command;
    await expectToRunFrom(join(root, 'vm-images'));

    rmSync(join(root, 'vm-images', 'images'), { recursive: true });
    await expectToRunFrom(user.env.GUESTHOUSE_HOME);
  } finally {
    await user.dispose();
  }
});
