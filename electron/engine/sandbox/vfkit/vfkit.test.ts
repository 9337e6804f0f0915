import {
  appendFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { FAKE_GUEST_COMMAND } from '../../../../e2e/support/fake-guest/command.ts';
import { parseVfkitArguments } from '../../../../e2e/support/vfkit/grammar.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { GUEST_ARCH } from '../image/arch.ts';
import { listHypervisors, VmBackend } from '../vm/backend.ts';
import { chooseRunFolderParent, taskArguments } from './arguments.ts';
import { ConsoleFile } from './console.ts';
import { cloneArguments, cloneDisk, createDisk } from './disk.ts';
import { findVfkit } from './probe.ts';
import { filterVfkitErrors } from './process.ts';

const MAC_TEMPORARY = '/var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T';
const SUPPORT = '/Users/é/Library/Application Support/Guesthouse';
const image = { kernel: `${SUPPORT}/kernel`, initrd: `${SUPPORT}/initrd`, root: `${SUPPORT}/root.squashfs` };
const plan = { cpus: 4, memoryMb: 2048, image };

const argumentsFor = (machine, runFolder) => taskArguments(machine, runFolder, '/disk', '/seed');

function folder() {
  const base = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => {
    rmSync(base, { recursive: true });
    vi.unstubAllEnvs();
  });
  return base;
}

function script(path, body) {
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

describe("vfkit's arguments", () => {
  const place = `${chooseRunFolderParent(MAC_TEMPORARY)}/guesthouse-a1B2c3`;

  test('give three disks in order, a link that only the host can dial, and nothing else', () => {
    expect(parseVfkitArguments(taskArguments(plan, place, `${SUPPORT}/disk.raw`, `${SUPPORT}/a=b`))).toEqual({
      cpus: 4,
      memory: 2048,
      kernel: image.kernel,
      initrd: image.initrd,
      cmdline: `console=hvc0 panic=0 quiet cryptomgr.notests${GUEST_ARCH === 'amd64' ? ' no_timer_check' : ''} guesthouse.vsock=22`,
      control: `${MAC_TEMPORARY}/guesthouse-a1B2c3/control`,
      console: `${place}/console`,
      hasRandom: true,
      disks: [
        { type: 'virtio-blk', path: image.root, readonly: true },
        { type: 'virtio-blk', path: `${SUPPORT}/disk.raw` },
        { type: 'virtio-blk', path: `${SUPPORT}/a=b`, readonly: true },
      ],
      vsock: { port: 22, socket: `${place}/link` },
    });
  });

  test("name the bzImage of an image that has one, since Apple's boot loader takes no ELF file", () => {
    const x64 = { ...plan, image: { ...image, bzImage: `${SUPPORT}/bzImage` } };
    expect(parseVfkitArguments(argumentsFor(x64, place)).kernel).toBe(`${SUPPORT}/bzImage`);
  });

  test('refuse a path that vfkit would read as more options', () => {
    expect(() => taskArguments(plan, place, '/a,readonly', '/seed')).toThrow('has a comma');
    expect(() => argumentsFor({ ...plan, image: { ...image, kernel: '/a"b' } }, place)).toThrow('quotation mark');
  });

  test('keep sockets out of a temporary folder whose path is long, or would be escaped', () => {
    const unfit = [`/${'x'.repeat(77)}`, '/my tmp', '/tmp/a,b', '/tmp/é', '/tmp/a%20b', 'tmp'];
    expect(new Set(unfit.map(chooseRunFolderParent))).toEqual(new Set(['/tmp']));
    const longest = `/${'x'.repeat(76)}`;
    expect(
      parseVfkitArguments(argumentsFor(plan, `${chooseRunFolderParent(longest)}/guesthouse-a1B2c3`)).control,
    ).toHaveLength(103);
  });

  test.each([
    ['virtio-net,nat', 'unknown device'],
    ['virtio-blk,path=/a,ro', 'unknown option'],
    ['virtio-blk,path=/a,readonly=on', 'unexpected value'],
    ['virtio-vsock,port=22,socketURL=/a', 'could dial the host'],
    ['virtio-vsock,port=22,socketURL=/a b,connect', 'escaped'],
  ])('are checked by a stand-in that refuses %s', (device, complaint) => {
    expect(() => parseVfkitArguments(['--device', device, ...argumentsFor(plan, place)])).toThrow(complaint);
  });
});

test("vfkit is the one that is named, else the one beside Node, else PATH's", () => {
  const base = folder();
  const [named, beside, onPath] = ['named', 'app', 'path'].map((name) => {
    mkdirSync(join(base, name));
    return script(join(base, name, 'vfkit'), '');
  });
  vi.stubEnv('PATH', join(base, 'path'));
  const node = join(base, 'app', 'node');
  expect([findVfkit(named, node), findVfkit('', node), findVfkit('', join(base, 'node'))]).toEqual([
    named,
    beside,
    onPath,
  ]);
  expect(findVfkit(join(base, 'gone'), node)).toMatchObject({ code: 'vfkit_missing' });
});

test('a disk and its clone take no room, and part ways', async () => {
  const base = folder();
  await createDisk(join(base, 'disk.raw'));
  writeFileSync(join(base, 'disk.raw'), 'one', { flag: 'r+' });
  await cloneDisk(base, join(base, 'clone'));
  const [disk, clone] = [base, join(base, 'clone')].map((each) => statSync(join(each, 'disk.raw')));
  expect(clone).toMatchObject({ size: 64 * 1024 ** 3, nlink: 1, mode: disk.mode });
  expect(clone.blocks).toBeLessThan(10_000);
  expect(cloneArguments('darwin', '/a', '/b')).toEqual(['-c', '/a', '/b']);
  await expect(cloneDisk(join(base, 'gone'), join(base, 'other'))).rejects.toThrow('could not be cloned');
  expect(readdirSync(join(base, 'other'))).toEqual([]);
});

test('a console that has grown large is emptied, and its last words are kept', () => {
  const path = join(folder(), 'console');
  const log = new ConsoleFile(path);
  expect(log.read()).toBe('');
  appendFileSync(path, `${'x'.repeat(2_000_000)}last\r\n`);
  for (let times = 0; times < 2; times++) expect(log.read()).toMatch(/^x{15000,16000}last\n$/);
  expect(statSync(path).size).toBe(0);
});

describe('the choice of hypervisor', () => {
  test('is by platform, unless one is named', () => {
    expect(['darwin', 'linux', 'win32'].map((platform) => listHypervisors(platform, '', true))).toEqual([
      ['vfkit', 'qemu'],
      ['qemu'],
      ['qemu'],
    ]);
    expect([listHypervisors('darwin', '', false), listHypervisors('darwin', 'qemu', true)]).toEqual([
      ['qemu'],
      ['qemu'],
    ]);
    expect(() => listHypervisors('darwin', 'hvf', true)).toThrow('qemu or vfkit');
  });

  /** Programs that fail in place of both hypervisors, and tell which one was started. */
  function onMac(vfkit) {
    const base = folder();
    for (const name of ['recipe', 'guest']) mkdirSync(join(base, name));
    script(join(base, 'recipe/build.sh'), 'touch kernel initrd root.squashfs sources');
    vi.stubEnv('GUESTHOUSE_BUILD_ON', 'host');
    vi.stubEnv('GUESTHOUSE_DEBIAN_MIRROR', 'http://unused.invalid');
    vi.stubEnv('GUESTHOUSE_QEMU', script(join(base, 'qemu'), 'echo I am QEMU; exit 1'));
    vi.stubEnv('GUESTHOUSE_VFKIT', vfkit === null ? join(base, 'gone') : script(join(base, 'vfkit'), vfkit));
    const backend = new VmBackend({ sources: base, cache: base, bootSeconds: 50 }, () => ['vfkit', 'qemu']);
    const network = Promise.resolve({ variables: {}, authorities: '' });
    const start = (disk, bytes = 64 * 1024 ** 3) => {
      const directory = mkdtempSync(join(base, 'task'));
      if (disk) writeFileSync(join(directory, disk), '');
      if (disk) truncateSync(join(directory, disk), bytes);
      return backend.start({ directory, network, signal: NEVER_ABORTED, onProgress() {} }).catch((error) => error);
    };
    return { base, backend, start };
  }

  test('is vfkit once the engine has logged in to a test boot, but a disk stays with its maker', async () => {
    const { base, backend, start } = onMac(
      `case "$*" in */task*) echo I am vfkit; exit 3 ;; esac; echo >>"$0.probes"; exec ${FAKE_GUEST_COMMAND} "$@"`,
    );
    expect((await start()).message).toMatch(/exit status was 3.*I am vfkit/s);
    expect((await start('disk.qcow2')).message).toContain('I am QEMU');
    expect(await start('disk.raw', 512)).toMatchObject({ code: 'vm_disk_damaged' });
    expect(await backend.diagnose(false)).toMatchObject({ accelerator: 'vz', isolation: [{ verified: false }] });
    expect(readFileSync(join(base, 'vfkit.probes'), 'utf8')).toBe('\n');
  });

  test.each([
    ['is missing', null, 'was not found', '"npm run setup"'],
    ['boots a guest that never answers', 'echo "no vsock device"; sleep 0.3', 'no vsock device', 'no vsock device'],
    ['is not signed', 'echo "it lacks the entitlement" >&2; exit 1', 'lacks the entitlement', 'not signed with'],
  ])('is QEMU when vfkit %s, and doctor says why', async (_name, vfkit, why, remedy) => {
    const { base, backend, start } = onMac(vfkit);
    expect((await start()).message).toContain('I am QEMU');
    expect((await start('disk.raw')).message).toContain(remedy);
    const { checks, isolation } = await backend.diagnose(false);
    expect(checks[0]).toMatchObject({ name: 'vfkit', detail: expect.stringContaining(why) });
    expect(isolation[0].mechanism).toContain('QEMU');

    rmSync(join(base, 'qemu'));
    expect((await start()).message).toContain(why);
    expect((await backend.diagnose(false)).isolation[0].available).toBe(false);
  });
});

test("dials that came too early do not crowd out vfkit's real complaint", () => {
  const early = (details) =>
    `2026/01/02 03:04:05 tcpproxy: for incoming conn , error dialing "vsock:22": Error Domain=NSPOSIXErrorDomain Code=54 UserInfo=${details}`;
  const real = ['Error: Error Domain=VZErrorDomain Code=1 UserInfo={', '    NSLocalizedFailure = "Internal";', '}'];
  const printed = ['[GIN-debug] POST /vm/state', early('{\n}'), early('{\n    a = b;\n}'), early('(null)'), ...real];
  expect(filterVfkitErrors(printed.join('\n'))).toEqual(real);
});
