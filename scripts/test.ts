import { globSync } from 'node:fs';
import { mkdtempDisposable, open, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundle } from './steps/bundle.ts';
import { ELECTRON_LIBRARIES, findElectron } from './steps/electron.ts';
import { PYTHON_VENV, testSkills } from './steps/python.ts';
import { log, ROOT, run, runScript } from './steps/run.ts';
import { DOCKER_PACKAGE, PODMAN_PACKAGES } from './steps/runtimes.ts';
import { packageForFile, packageForProgram } from './steps/system.ts';
import { BUBBLEWRAP, CHROMIUM, ensureVmPackages, prepareVm } from './steps/vm.ts';

/** Words on the command line choose the test files whose paths contain one of them. */
const filters = process.argv.slice(2);

/** A stage's files are given as patterns, so that it can be left out when the filters match none of them. */
interface Stage {
  name: string;
  files: string[];
  run(files: string[]): Promise<number>;
}

/** Like `run`, but holds the output back until the end, for a program that shares the terminal with another. */
async function runThenPrint(program: string, args: readonly string[]): Promise<number> {
  await using folder = await mkdtempDisposable(join(tmpdir(), 'guesthouse-output-'));
  const path = join(folder.path, 'output');
  await using output = await open(path, 'a');
  const status = await run(program, args, { stdio: ['ignore', output.fd, output.fd] });
  process.stdout.write(await readFile(path));
  return status;
}

function vitest(project: string, workers: number, runProgram: typeof runThenPrint = run): Stage['run'] {
  return (files) => runProgram('vitest', ['run', '--project', project, '--maxWorkers', String(workers), ...files]);
}

function filesOf({ files }: Stage): string[] {
  return globSync(files, { cwd: ROOT }).filter((path) => filters.some((filter) => path.includes(filter)));
}

await runScript(async () => {
  await bundle();
  const electron = await findElectron();
  await ensureVmPackages([
    CHROMIUM,
    packageForProgram('xvfb-run', 'xvfb', 'gives the window tests a display'),
    packageForProgram('xdotool', 'xdotool', "answers the system's file dialogs there"),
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
    ...PODMAN_PACKAGES,
    DOCKER_PACKAGE,
    packageForProgram('sshd', 'openssh-server', "is the tests' other machine, on loopback"),
    packageForProgram('ssh', 'openssh-client', 'logs in to it'),
    packageForProgram('rg', 'ripgrep', "is the agent's search tool in a fence"),
    packageForProgram('curl', 'curl', 'asks for the network from a fence'),
    packageForFile('/usr/bin/python3', 'python3', 'runs the commands of a fence'),
    packageForProgram('unsquashfs', 'squashfs-tools', "unpacks the VM's programs, which some tests run in a fence"),
    PYTHON_VENV,
    packageForProgram('xauth', 'xauth', 'needed by xvfb'),
    packageForProgram('mkfs.exfat', 'exfatprogs', 'makes a case-blind disk for the folder tests'),
    packageForProgram('mount.exfat-fuse', 'exfat-fuse', 'mounts that disk'),
    ...(electron ? ELECTRON_LIBRARIES : []),
  ]);

  await prepareVm();
  // The tests keep every processor busy, so V8's four helper threads in each process would only cost wake-ups.
  process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} --v8-pool-size=1`.trim();
  // Likewise, under this policy a process that wakes does not interrupt the one that runs. Children inherit it.
  await run('chrt', ['--batch', '--pid', '0', String(process.pid)]);

  const display = ['--auto-servernum', '-s', '-screen 0 1600x1000x24'];
  const env = { ...process.env, GUESTHOUSE_TEST_ELECTRON: electron ?? '' };
  const unit: Stage = {
    name: 'unit',
    files: ['{electron,renderer,scripts}/**/*.test.{ts,tsx}'],
    run: vitest('unit', 1, runThenPrint),
  };
  const vm: Stage = { name: 'vm', files: ['e2e/*.vm.test.ts'], run: vitest('vm', 2) };
  const skills: Stage = { name: 'skills', files: ['e2e/skills/test_*.py'], run: testSkills };
  const fence: Stage = {
    name: 'fence',
    files: ['e2e/!(*.vm).test.ts'],
    run: vitest('fence', 3, runThenPrint),
  };
  const window: Stage = {
    name: 'window',
    files: ['e2e/ui/*.spec.ts'],
    run: (files) => run('xvfb-run', [...display, 'playwright', 'test', ...files], { env }),
  };
  const chosen = [vm, unit, skills, fence, window].filter((stage) => filters.length === 0 || filesOf(stage).length > 0);
  if (chosen.length === 0) {
    log(`No test file has ${filters.map((filter) => `"${filter}"`).join(' or ')} in its path.`);
    return 2;
  }

  const results: { name: string; status: number; seconds: number }[] = [];
  const runInOrder = async (...stages: Stage[]): Promise<void> => {
    for (const stage of stages.filter((each) => chosen.includes(each))) {
      const started = performance.now();
      const status = await stage.run(filesOf(stage));
      results.push({ name: stage.name, status, seconds: Math.round((performance.now() - started) / 1000) });
    }
  };
  // Tests often wait for a disk or a deadline, so two series run side by side. Only the first boots VMs.
  await Promise.all([runInOrder(vm, window), runInOrder(fence, unit, skills)]);
  log('');
  for (const { name, status, seconds } of results)
    log(`${name}: ${status === 0 ? 'passed' : 'FAILED'} in ${seconds} s`);
  if (!electron) {
    log('\nThe Electron window was NOT tested: Electron could not be had. Name a copy in ELECTRON_OVERRIDE_DIST_PATH.');
  }
  return results.some(({ status }) => status !== 0) ? 1 : 0;
});
