// These tests run an installed package on any system. GUESTHOUSE_TEST_APP names the program that opens its window.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { FuseV1Options, getCurrentFuseWire } from '@electron/fuses';
import { expect, test } from '@playwright/test';
import { FIXED, REQUEST, scriptFix, testsPass } from '../support/failing-test.ts';
import { connectToWindow, createUser, fixFailingTestByCli, getPackagePaths, isRunning } from '../support/installed.ts';
import { bash, startModel } from '../support/model.ts';
import { filesIn, until } from '../support/world.ts';
import { button, captureScreenshots, region, sendChatMessage } from '../ui/screen.ts';

const PROGRAM = process.env.GUESTHOUSE_TEST_APP;
const parts = getPackagePaths(PROGRAM);
let model: Awaited<ReturnType<typeof startModel>>;
let user: ReturnType<typeof createUser>;

test.beforeAll(async () => {
  model = await startModel();
  scriptFix(model);
  user = createUser(parts.command, model.env);
});
test.afterAll(async () => {
  await user.dispose();
  await model.stop();
});

test('the fuses are set, the only add-ons are for the keychain and system calls, and the licences are there', async () => {
  const wire = await getCurrentFuseWire(PROGRAM);
  const fuses = ['RunAsNode', 'EnableNodeOptionsEnvironmentVariable', 'EnableNodeCliInspectArguments'];
  expect([...fuses, 'OnlyLoadAppFromAsar'].map((name) => String.fromCharCode(wire[FuseV1Options[name]]))).toEqual([
    ...'0001',
  ]);

  const addOns = readdirSync(parts.root, { recursive: true }).filter((path) => path.endsWith('.node'));
  expect([...new Set(addOns.map((path) => basename(path).split('.')[0]))].sort()).toEqual(['keyring', 'koffi']);
  const load = "typeof module.constructor.createRequire(process.argv[1])('@napi-rs/keyring').AsyncEntry";
  const loaded = await user.start(parts.node, ['-p', load, join(parts.root, 'dist', 'keychain-main.js')]).done;
  expect(loaded.stdout.trim(), loaded.stderr).toBe('function');
  const callable = "typeof module.constructor.createRequire(process.argv[1])('koffi').errno()";
  const called = await user.start(parts.node, ['-p', callable, join(parts.root, 'dist', 'engine.js')]).done;
  expect(called.stdout.trim(), called.stderr).toBe('number');

  const notices = readFileSync(join(parts.root, 'THIRD-PARTY-NOTICES.txt'), 'utf8');
  for (const name of ['Node.js', 'ssh2', 'react', '@napi-rs/keyring', 'koffi'])
    expect(notices).toContain(`=\n${name} `);
  expect(notices).toContain(`=\n@koromix/koffi-${process.platform}-${process.arch} `);
});

test('in the window, the agent fixes a failing test and the user applies the fix', async () => {
  // If the RunAsNode fuse were left on, Electron would run as plain Node here.
  const app = user.start(PROGRAM, ['--remote-debugging-port=0'], { ELECTRON_RUN_AS_NODE: '1' });
  try {
    const page = await connectToWindow(app);
    await expect(page.getByRole('listitem', { name: 'This computer' })).toContainText('This computer is ready');

    // The folder picker is the system's, which a test cannot reach.
    const folder = user.repository('window');
    const before = filesIn(folder);
    const { task } = await user.cli('new', '--folder', folder, '--model', 'compatible/mock');
    await page.getByRole('navigation').getByRole('listitem').getByRole('button').first().click();
    await sendChatMessage(page, REQUEST);
    await expect(region(page, 'Chat').locator('strong', { hasText: 'the test passes' })).toBeVisible();
    const changes = region(page, 'Changes');
    await expect(changes).toContainText('Review 1 change.');
    await captureScreenshots(page, 'packaged');
    expect(filesIn(folder)).toEqual(before);
    await button(changes, 'Apply all').click();
    await expect(changes).toContainText('Applied 1 change to your folder.');
    expect(filesIn(folder)).toEqual({ ...before, 'src/total.js': FIXED });
    expect(testsPass(folder)).toBe(true);

    const { pid, vms } = await user.cli('engine', 'status');
    // Windows has no signal that asks an app to end, and closing the window would leave it in the tray.
    if (process.platform === 'win32') {
      app.child.kill();
      await user.cli('engine', 'stop');
    } else {
      // On a signal the app quits without asking, even in the middle of a turn.
      model.script('Take your time', bash('sleep 600'));
      await user.cli('send', task, 'Take your time', '--detach');
      app.child.kill('SIGTERM');
    }
    await until(() => ![app.child.pid, pid, vms[0].pid].some(isRunning));
  } finally {
    app.child.kill('SIGKILL');
  }
});

test('its command does the same job on the image that came with it, and its VM cannot outlive the engine', async () => {
  expect(await user.cli('setup')).toEqual({ ready: true });
  await fixFailingTestByCli(user);
  await expect
    .poll(() => readdirSync(join(user.env.GUESTHOUSE_HOME, 'images')), { timeout: 60_000 })
    .toEqual(readdirSync(join(parts.root, 'vm-images', 'images')));

  const { pid, vms } = await user.cli('engine', 'status');
  expect(vms).toHaveLength(1);
  process.kill(pid, 'SIGKILL');
  await until(() => !isRunning(vms[0].pid));
});
