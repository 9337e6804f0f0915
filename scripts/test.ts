import { bundle } from './steps/bundle.ts';
import { ELECTRON_LIBRARIES, findElectron } from './steps/electron.ts';
import { PYTHON_VENV, testSkills } from './steps/python.ts';
import { log, run, runScript } from './steps/run.ts';
import { packageForFile, packageForProgram } from './steps/system.ts';
import { BUBBLEWRAP, CHROMIUM, ensureVmPackages, prepareVm } from './steps/vm.ts';

await runScript(async () => {
  await bundle();
  const electron = await findElectron();
  await ensureVmPackages([
    CHROMIUM,
    packageForProgram('xvfb-run', 'xvfb', 'gives the window tests a display'),
    packageForProgram('gpg', 'gpg', 'signs the Debian mirror of the tests'),
    packageForProgram('gpg-agent', 'gpg-agent', "makes that mirror's key"),
    packageForProgram('git-lfs', 'git-lfs', 'is a filter in the tests of branches'),
    packageForProgram('git-crypt', 'git-crypt', 'is another'),
    packageForProgram('xz', 'xz-utils', 'packs its index'),
    packageForProgram('openssl', 'openssl', 'makes a certificate for the network tests'),
    packageForProgram('gnome-keyring-daemon', 'gnome-keyring', 'is the keychain of the tests, on a bus of their own'),
    packageForProgram('dbus-daemon', 'dbus-daemon', 'runs that bus'),
    packageForProgram('dbus-send', 'dbus-bin', 'locks that keychain'),
    packageForProgram('gsettings', 'libglib2.0-bin', "reads the desktop's proxy settings"),
    packageForFile(
      '/usr/share/glib-2.0/schemas/org.gnome.system.proxy.gschema.xml',
      'gsettings-desktop-schemas',
      'has them',
    ),
    BUBBLEWRAP,
    packageForProgram('rg', 'ripgrep', "is the agent's search tool in a fence"),
    packageForProgram('curl', 'curl', 'asks for the network from a fence'),
    packageForFile('/usr/bin/python3', 'python3', 'runs the commands of a fence'),
    PYTHON_VENV,
    packageForProgram('xauth', 'xauth', 'needed by xvfb'),
    packageForProgram('mkfs.exfat', 'exfatprogs', 'makes a case-blind disk for the folder tests'),
    packageForProgram('mount.exfat-fuse', 'exfat-fuse', 'mounts that disk'),
    ...(electron ? ELECTRON_LIBRARIES : []),
  ]);

  // These need no VM, and often wait for a disk or a timer. The later stages keep two processors busy with two workers.
  const unitTests = run('vitest', ['run', '--project', 'unit', '--maxWorkers', '3']);
  const [unit, skills] = await Promise.all([unitTests, testSkills(), prepareVm()]);

  const all = process.argv.includes('--all');
  const chosen = all ? [] : ['--tagsFilter', '!reboots'];
  const engine = await run('vitest', ['run', '--project', 'fence', '--project', 'vm', ...chosen]);
  const specs = ['playwright', 'test', ...(all ? [] : ['--grep-invert', '@reboots'])];
  const window = await run('xvfb-run', ['--auto-servernum', '-s', '-screen 0 1600x1000x24', ...specs], {
    env: { ...process.env, GUESTHOUSE_TEST_ELECTRON: electron ?? '' },
  });
  if (!electron) {
    log('\nThe Electron window was NOT tested: Electron could not be had. Name a copy in ELECTRON_OVERRIDE_DIST_PATH.');
  }
  const failed = Object.entries({ unit, skills, engine, window }).filter(([, status]) => status !== 0);
  if (failed.length > 0) log(`\nThese stages failed: ${failed.map(([name]) => name).join(', ')}.`);
  return failed.length > 0 ? 1 : 0;
});
