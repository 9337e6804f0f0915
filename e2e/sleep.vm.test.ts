import { execFileSync } from 'node:child_process';
import {
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { measureDiskUsage } from '../electron/engine/base/disk-usage.ts';
import { QemuBackend } from '../electron/engine/sandbox/qemu/backend.ts';
import { DISK_BYTES } from '../electron/engine/sandbox/qemu/disk.ts';
import { readConfinement } from './support/processes.ts';
import { startSandbox } from './support/sandbox.ts';
import { createWorld, isAlive, ROOT, until } from './support/world.ts';

const MB = 1024 * 1024;
let world = null;
beforeAll(() => {
  world = createWorld();
});
afterAll(() => world.dispose());

describe('a machine', () => {
  const settings = { sources: join(ROOT, 'vm-images'), cache: getCacheFolder(), bootSeconds: 200 };
  const backend = new QemuBackend(settings);
  const hasWoken = ({ pid }) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('\0-incoming\0');
  const place = (name) => join(world.base, 'a, "b": é', name);
  const start = (name) => startSandbox(backend, place(name));

  test('is confined, wakes with its disk and its encrypted memory, and its clone has keys, entropy and a disk of its own', async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv('TZ', 'America/Chicago');
    // As on a system that allows no user namespaces.
    vi.stubEnv('GUESTHOUSE_BWRAP', '/nonexistent/bwrap');
    const first = await start('one');
    expect(first.sandbox.newDisk).toBe(true);
    const confined = { name: expect.stringMatching(/^qemu-system/), filters: 2, capabilities: 0, variables: ['PATH'] };
    expect(readConfinement(first.sandbox.pid)).toMatchObject({ ...confined, namespaces: [] });
    await first.sh('echo disk >kept; echo memory >/dev/shm/kept; setsid sleep 1000 >/dev/null 2>&1 &');
    expect(await first.sh('date -d 2027-07-01 +%z; sudo date -s "2 days ago" >/dev/null')).toBe('-0500');
    await first.sandbox.suspend();
    vi.unstubAllEnvs();
    vi.stubEnv('TZ', 'JST-9');
    expect(isAlive(first.sandbox.pid)).toBe(false);
    const holdsMemory = (machine) => readFileSync(join(machine, 'state')).includes('Linux version');
    const blank = join(
      getCacheFolder(),
      'blanks',
      JSON.parse(readFileSync(join(place('one'), 'state.json'), 'utf8')).fit,
    );
    expect([holdsMemory(blank), holdsMemory(place('one'))]).toEqual([true, false]);
    const before = await measureDiskUsage(place('one'));
    await backend.clone(place('one'), place('two'));
    const own = readdirSync(place('two')).map((name) => statSync(join(place('two'), name)));
    expect(own.reduce((sum, { nlink, size }) => sum + (nlink === 1 ? size : 0), 0)).toBeLessThan(before / 100);

    const both = await Promise.all([start('one'), start('two')]);
    const { mounts, ...limits } = readConfinement(both[1].sandbox.pid);
    expect(limits).toEqual({ ...confined, namespaces: ['user', 'mnt', 'net', 'pid', 'ipc'] });
    const layer = readdirSync(place('two')).find((name) => name.startsWith('layer-'));
    const [image, others] = [true, false].map((wanted) =>
      Object.entries(mounts).filter(([path]) => path.includes('/images/') === wanted && path !== '/dev/kvm'),
    );
    expect(image.map(([, mode]) => mode)).toEqual(['ro', 'ro', 'ro']);
    expect(Object.fromEntries(others)).toEqual({
      '/': 'ro',
      '/dev/null': 'rw',
      '/dev/urandom': 'rw',
      [join(place('two'), layer)]: 'ro',
      [join(place('two'), 'disk.qcow2')]: 'rw',
    });

    const secrets = 'head -c16 /dev/urandom | sha1sum; sudo sha1sum /run/guesthouse/{host_key,authorized_keys}';
    const [one, two] = await Promise.all(both.map(({ sh }, index) => sh(`${secrets}; echo ${index} >>kept; sync`)));
    expect(new Set(`${one}\n${two}`.split('\n')).size).toBe(6);
    for (const [index, { sandbox, sh }] of both.entries()) {
      expect(sandbox.newDisk).toBe(false);
      expect(await sh('cat kept /dev/shm/kept; ! grep -sx sleep /proc/*/comm')).toBe(`disk\n${index}\nmemory`);
      const [seconds, offset] = (await sh('date "+%s %z"')).split(' ');
      expect(offset).toBe('+0900');
      expect(Math.abs(Date.now() / 1000 - Number(seconds))).toBeLessThan(30);
    }
    expect(existsSync(join(place('one'), 'state'))).toBe(false);
    // A disk that is in use is not a damaged one, which Repair would replace.
    await expect(start('one')).rejects.toMatchObject({ code: 'vm_disk_unreachable' });
  });

  test('powers off by itself when it is shut down as soon as it has started', async () => {
    const { sandbox } = await start('brief');
    await sandbox.shutDown();
    expect(sandbox.whyEnded()).toBe('The guest powered off.');
  });

  test("follows the user's zone as it changes: in a job that runs, under sudo, in Node and LibreOffice", async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv('TZ', 'UTC');
    const { sandbox, sh } = await start('traveller');
    let printed = '';
    await sandbox.runScript('while sleep 0.5; do date +%z; done', '/', (data) => {
      printed += data;
    });
    await until(() => printed.includes('+0000'));
    vi.stubEnv('TZ', 'Asia/Calcutta');
    await until(() => printed.includes('+0530'));
    await sandbox.stopAll();

    const inJuly = 'sudo date -d 2027-07-01 +%z; node -p "new Date(2027, 6).getTimezoneOffset()"';
    const zones = {
      'Asia/Calcutta': '+0530\n-330',
      'JST-9': '+0900\n-540',
      'CET-1CEST,M3.5.0,M10.5.0/3': '+0200\n-120',
      ':/usr/share/zoneinfo/Pacific/Kiritimati': '+1400\n-840',
    };
    for (const [zone, expected] of Object.entries(zones)) {
      vi.stubEnv('TZ', zone);
      expect(await sh(inJuly), zone).toBe(expected);
    }
    const hours = await sh(`echo '=(NOW()-25569)*24' >now.csv
      soffice --headless --convert-to csv --outdir out now.csv >/dev/null 2>&1; cat out/now.csv`);
    expect(Number(hours) - Date.now() / 3_600_000).toBeCloseTo(14, 0);
  });

  test('boots from its disk when its saved state is damaged, and also when the kernel snapshot is', async () => {
    const damages = {
      byte: (path) => writeSync(openSync(path, 'r+'), 'damage', 50 * MB),
      end: (path) => truncateSync(path, 50 * MB),
    };
    let machine = await start('damaged');
    for (const [name, damage] of Object.entries(damages)) {
      await machine.sh(`echo ${name} >kept; touch /dev/shm/kept`);
      await machine.sandbox.suspend();
      damage(join(place('damaged'), 'state'));
      machine = await start('damaged');
      expect(await machine.sh('cat kept; ls /dev/shm')).toBe(name);
      // That boot went on from the kernel snapshot.
      expect(hasWoken(machine.sandbox)).toBe(true);
    }

    // The kernel snapshot is damaged in a cache of this test's own, since other tests boot from the shared one.
    await machine.sh('echo kernel >kept');
    await machine.sandbox.suspend();
    const metadata = join(place('damaged'), 'state.json');
    const snapshot = join('blanks', `${JSON.parse(readFileSync(metadata, 'utf8')).fit}-kernel-${DISK_BYTES}`);
    rmSync(metadata);
    const cache = world.folder('cache');
    for (const name of readdirSync(getCacheFolder()).filter((each) => /^(images|recipes|accelerator-)/.test(each)))
      symlinkSync(join(getCacheFolder(), name), join(cache, name));
    execFileSync('cp', ['-a', '--parents', snapshot, cache], { cwd: getCacheFolder() });
    damages.byte(join(cache, snapshot, 'state'));
    machine = await startSandbox(new QemuBackend({ ...settings, cache }), place('damaged'));
    expect(await machine.sh('cat kept')).toBe('kernel');
    expect([hasWoken(machine.sandbox), existsSync(join(cache, snapshot))]).toEqual([false, false]);
  });
});
