import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, cpSync, existsSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { captureOutputTail, findProgram } from '../../../base/child-process.ts';
import { GUEST_ARCH } from '../../image/arch.ts';
import { makeTestFolder } from '../../testing/local.ts';
import { describeVmExit } from '../../vm/exit-reason.ts';
import { trialArguments } from '../arguments.ts';
import { findQemu } from '../backend.ts';
import { QemuMonitor } from '../monitor.ts';
import { chooseConfinement, listConfinementLevels } from './choose.ts';
import { checkConfinement } from './describe.ts';
import { listAllowedPaths } from './files.ts';
import { launchQemu } from './launch.ts';
import { bubblewrapArguments, seatbeltArguments } from './wrappers.ts';

const QEMU = findQemu() as string;
const WRAPPERS = {
  bubblewrap: { name: 'bubblewrap', program: findProgram('bwrap') },
  landlock: { name: 'landlock', program: process.execPath },
};
const ALL = { filter: true, files: true, network: true, processes: true };

afterEach(() => void vi.unstubAllEnvs());

const script = (text: string): string => join(makeTestFolder({ program: `#!/bin/sh\n${text}\n` }), 'program');

async function examine(qemu = QEMU, deadlineMs?: number) {
  const confinement = await chooseConfinement(qemu, 'tcg', deadlineMs);
  return { ...confinement, ...checkConfinement(confinement), wrapper: confinement.launcher.wrapper?.name };
}

describe('what is said of QEMU is what a trial saw', () => {
  test('under bubblewrap every limit holds', async () => {
    expect(await examine()).toMatchObject({ wrapper: 'bubblewrap', observed: ALL, reasons: [] });
    expect((await examine()).warning).toBeUndefined();
  });

  test('where namespaces are refused, Landlock takes over and the refusal is told', async () => {
    vi.stubEnv('GUESTHOUSE_BWRAP', script('echo "bwrap: setting up uid map: Permission denied" >&2; exit 1'));
    expect(await examine()).toMatchObject({
      observed: { ...ALL, processes: false },
      warning: true,
      detail: expect.stringMatching(/^QEMU is confined by Landlock.*which files and processes exist.*uid map/),
    });
  });

  test('with the filter alone, and with nothing, the same attempts get through', async () => {
    const open = { files: false, network: false, processes: false };
    vi.stubEnv('GUESTHOUSE_CONFINEMENT', 'filter');
    expect(await examine()).toMatchObject({
      observed: { ...open, filter: true },
      detail: expect.stringContaining('It can open your files and use the network. GUESTHOUSE_CONFINEMENT is filter.'),
    });
    vi.stubEnv('GUESTHOUSE_CONFINEMENT', 'off');
    expect(await examine()).toMatchObject({
      observed: { ...open, filter: false },
      detail: expect.stringMatching(/^Nothing/),
    });
  });

  test('a bubblewrap that confines nothing is not believed', async () => {
    vi.stubEnv(
      'GUESTHOUSE_BWRAP',
      script(`echo '"child-pid": '$$, >&8; until [ "$1" = -- ]; do shift; done; shift; exec "$@"`),
    );
    const { detail, warning } = await examine();
    expect([warning, detail]).toEqual([
      true,
      expect.stringMatching(/^QEMU is confined by its system call filter\. It can open/),
    ]);
  });

  test('a QEMU that was built without a filter still gets the rest', async () => {
    const qemu = script(
      `case "$*" in *-sandbox*) echo "-sandbox support is not enabled" >&2; exit 1;; esac; exec ${QEMU} "$@"`,
    );
    expect(await examine(qemu)).toMatchObject({
      observed: { ...ALL, filter: false },
      detail: expect.stringMatching(/^QEMU is confined by bubblewrap\. .*cannot filter its own/),
    });
  });

  test.each([
    ['fails by itself', 'echo "no memory" >&2; exit 1', 'no memory', undefined],
    ['is slow', 'case "$*" in *-S*) exec sleep 60;; esac', 'did not answer', 300],
  ])('a QEMU that %s is not confined less for that, and nothing is claimed', async (_, text, said, deadlineMs) => {
    expect(await examine(script(text), deadlineMs)).toMatchObject({
      wrapper: 'bubblewrap',
      launcher: { filtered: true },
      warning: true,
      detail: expect.stringMatching(`could not be checked.*${said}`),
    });
  });

  test('a setting that names nothing is refused', () => {
    expect(() => listConfinementLevels('linux', 'seatbelt')).toThrow(/one of bubblewrap, landlock, filter, off/);
    expect([listConfinementLevels('darwin', undefined), listConfinementLevels('win32', '')]).toEqual([
      ['seatbelt', 'off'],
      ['off'],
    ]);
  });
});

test.each(['bubblewrap', 'landlock'])(
  'under %s, a QEMU in a home folder finds its libraries and firmware, and is shown nothing else there',
  async (level) => {
    const home = makeTestFolder({ 'notes.txt': '', 'lib/other.txt': '', 'share/other.txt': '' });
    const qemu = join(home, 'bin', basename(QEMU));
    cpSync(realpathSync(QEMU), qemu);
    const firmware = execFileSync(QEMU, ['-L', 'help'], { encoding: 'utf8' }).trim().split('\n');
    const modules = execFileSync('sh', ['-c', 'ls -d /usr/lib*/qemu /usr/lib/*/qemu 2>/dev/null || :'], {
      encoding: 'utf8',
    });
    for (const folder of [...firmware, ...modules.trim().split('\n')].filter((path) => existsSync(path)))
      cpSync(realpathSync(folder), realpathSync(folder).replace('/usr', home), { recursive: true });
    vi.stubEnv('GUESTHOUSE_CONFINEMENT', level);
    const { wrapper, observed, launcher } = await examine(qemu);
    expect([wrapper, observed.files]).toEqual([level, true]);
    const shown = listAllowedPaths(launcher.installation, { read: [], write: [] }, 'tcg').read.filter((path) =>
      path.startsWith(home),
    );
    expect(shown).toContain(join(home, 'share', 'qemu'));
    expect(shown.filter((path) => !/qemu|bios/.test(path.slice(home.length)))).toEqual([]);
  },
);

describe.each(Object.entries(WRAPPERS))('under %s', (_, wrapper) => {
  const launcherOf = (qemu) => ({ qemu, accelerator: 'tcg', installation: [], wrapper, filtered: false });

  test('a program in the place of QEMU can write its disk, read its image, and do nothing to the files beside them', async () => {
    const folder = makeTestFolder({ disk: '', image: 'image', other: 'secret' });
    const attempts = {
      "open('disk', 'w').write('written')": true,
      "open('image').read()": true,
      "open('image', 'a')": false,
      "open('other').read()": false,
      "open('new', 'w')": false,
      "os.chmod('other', 0)": false,
      "os.truncate('other', 0)": false,
      "os.utime('other')": false,
      "os.rename('disk', 'other')": false,
      "os.unlink('other')": false,
      'socket.socket(socket.AF_UNIX)': false,
      'socket.socket()': false,
      [`os.kill(${process.pid}, 0)`]: false,
      [`open('/proc/${process.pid}/environ').read()`]: false,
      "os.environ['PLANTED']": false,
    };
    vi.stubEnv('PLANTED', 'canary');
    const code = `import json, os, socket, sys
def works(attempt):
    try:
        eval(attempt)
    except (OSError, KeyError):
        return False
    return True
print(json.dumps({each: works(each) for each in sys.argv[1:]}))`;
    const files = { read: [join(folder, 'image')], write: [join(folder, 'disk')] };
    const { child, ended } = launchQemu(
      launcherOf('/usr/bin/python3'),
      ['-ISc', code, ...Object.keys(attempts)],
      files,
      folder,
    );
    const said = captureOutputTail(child);
    await ended;
    expect(JSON.parse(said())).toEqual(attempts);
    expect(['disk', 'other'].map((name) => readFileSync(join(folder, name), 'utf8'))).toEqual(['written', 'secret']);
  });

  test('the process that is named is QEMU, and its being killed is told as that', async () => {
    const launched = launchQemu(
      launcherOf(QEMU),
      trialArguments(GUEST_ARCH, 'tcg'),
      { read: [], write: [] },
      makeTestFolder(),
    );
    captureOutputTail(launched.child);
    await new QemuMonitor(launched.child.stdio[5]).execute('query-status');
    const pid = await launched.pid;
    expect(readFileSync(`/proc/${pid}/comm`, 'utf8')).toMatch(/^qemu-system/);
    process.kill(pid, 'SIGKILL');
    await launched.ended;
    expect(describeVmExit(launched.status(), '')).toMatch(/^QEMU was killed/);
  });
});

test('the device of KVM is shown only to a QEMU that uses it', () => {
  const devices = (accelerator) => listAllowedPaths([], { read: [], write: [] }, accelerator).devices;
  expect([devices('tcg').includes('/dev/kvm'), devices('kvm').includes('/dev/kvm')]).toEqual([
    false,
    existsSync('/dev/kvm'),
  ]);
});

test.runIf(process.getuid() === 0)('a device that an account may open through a group stays open to it', () => {
  const folder = makeTestFolder();
  const device = join(folder, 'device');
  writeFileSync(device, 'opened');
  chownSync(device, 0, 54_322);
  chmodSync(device, 0o660);
  chmodSync(folder, 0o755);
  const view = { ...listAllowedPaths([], { read: [], write: [] }, 'tcg'), devices: [device] };
  const args = bubblewrapArguments(view, '/bin/sh', '/');
  // No filter is sent here.
  args.splice(args.indexOf('--seccomp'), 4);
  const openedWith = (groups: string): string => {
    const account = ['--reuid=54321', '--regid=54321', groups];
    const command = ['/bin/sh', '-c', `(cat <>${device}) 2>&- || echo refused`];
    return execFileSync('setpriv', [...account, WRAPPERS.bubblewrap.program, ...args, ...command], {
      encoding: 'utf8',
    });
  };
  expect([openedWith('--groups=54322'), openedWith('--clear-groups')]).toEqual(['opened', 'refused\n']);
});

test('a Seatbelt profile takes paths as parameters, and lets only the disk be written', () => {
  const [, profile, ...values] = seatbeltArguments({ read: ['/a "b")'], write: ['/disk'], devices: [] });
  expect(profile).toMatch(
    /\(deny network\* .*file-write\*\).*\(allow file-read\* \(subpath \(param "P0"\)\)\)\n.*file-write-data.*"P1"/s,
  );
  expect(values).toEqual(['-D', 'P0=/a "b")', '-D', 'P1=/disk', '--']);
});
