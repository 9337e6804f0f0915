import {
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { measureDiskUsage } from '../electron/engine/base/disk-usage.ts';
import { QemuBackend } from '../electron/engine/sandbox/qemu/backend.ts';
import { confinementOf } from './support/processes.ts';
import { startSandbox } from './support/sandbox.ts';
import { createWorld, isAlive, REBOOTS, ROOT, until } from './support/world.ts';

const MB = 1024 * 1024;
let world = null;
beforeAll(() => {
  world = createWorld();
});
afterAll(() => world.dispose());

describe('a machine', () => {
  const backend = new QemuBackend({ sources: join(ROOT, 'vm-images'), cache: getCacheFolder(), bootSeconds: 200 });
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
    expect(confinementOf(first.sandbox.pid)).toMatchObject({ ...confined, namespaces: [] });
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
    const { mounts, ...limits } = confinementOf(both[1].sandbox.pid);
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

  test(
    "follows the user's zone as it changes: in a job that runs, under sudo, in Node and LibreOffice",
    REBOOTS,
    async () => {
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
    },
  );

  test('boots from its disk when its saved state is damaged', REBOOTS, async () => {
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
    }
  });

  test('gives deleted files and freed memory back to the host', REBOOTS, async () => {
    const { sandbox, sh } = await start('big');
    const resident = () => Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${sandbox.pid}/status`, 'utf8'))[1]) * 1024;
    const [disk, memory] = [await measureDiskUsage(place('big')), resident()];
    await sh('yes | head -c 500M >big; sync');
    expect(await measureDiskUsage(place('big'))).toBeGreaterThan(disk + 450 * MB);
    expect(resident()).toBeGreaterThan(memory + 400 * MB);
    await sh('rm big');
    expect(await sandbox.reclaim()).toBeNull();
    expect(await measureDiskUsage(place('big'))).toBeLessThan(disk + 50 * MB);
    await until(() => resident() < memory + 200 * MB);

    await sh('sudo ln -sf /bin/false /usr/sbin/fstrim');
    expect(await sandbox.reclaim()).toMatch(/could not be trimmed/);
  });
});

describe('while the user types', () => {
  const vms = async () => (await world.cli('engine', 'status')).vms;
  const directories = () =>
    readdirSync(join(world.home, 'tasks'), { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? entry.name : [],
    );
  let app = null;
  let folders = null;
  let task = null;

  test('a task gets ready unseen, and is taken only with the same folders', async () => {
    folders = [{ path: world.folder('notes', { 'a.txt': 'a' }) }];
    await world.cli('tasks');
    app = (await world.connect()).peer;
    await app.call('task/warm', { folders });
    const [draft] = directories();
    const warm = await vms();
    expect(warm.map((vm) => vm.task)).toEqual([draft]);
    expect([await world.cli('tasks'), await app.call('task/search', { text: 'notes' })]).toEqual([[], []]);

    const other = await app.call('task/create', { folders: [{ ...folders[0], readOnly: true }] });
    expect(other.sandbox.state).toBe('off');
    writeFileSync(join(folders[0].path, 'a.txt'), 'edited since');
    const taken = await app.call('task/create', { folders, mode: 'ask' });
    task = taken.id;
    expect(taken).toMatchObject({ id: draft, mode: 'ask', sandbox: { state: 'ready' } });
    expect((await app.call('task/list', {})).map(({ id }) => id)).toEqual([task, other.id]);
    expect(await world.sh(task, 'cat a.txt')).toBe('edited since');
    expect(await vms()).toEqual(warm);
  });

  test("after the host has slept, the guest's clock is right before a command, and an edit made behind time is seen", async () => {
    const behind = async () => {
      const before = Date.now() / 1000;
      const seen = Number(await world.sh(task, 'date +%s.%N'));
      return Math.max(0, before - seen, seen - Date.now() / 1000);
    };
    const wrong = await world.sh(task, 'sudo date -s "2 hours ago" +%s; echo late >a.txt');
    expect(Date.now() / 1000 - Number(wrong)).toBeGreaterThan(7000);
    const { pid } = await world.cli('engine', 'status');
    process.kill(pid, 'SIGSTOP');
    await sleep(3200).finally(() => process.kill(pid, 'SIGCONT'));
    // A loaded machine takes a while to set it, so this allows more than the second that it usually is.
    expect(await behind()).toBeLessThan(30);
    expect(await world.cli('changes', task)).toMatchObject([{ path: 'a.txt', kind: 'modified' }]);
  });

  test('a draft is not taken once a file has been kept out', async () => {
    const path = world.folder('private', { 'lists/customers.csv': 'names' });
    app.call('task/warm', { folders: [{ path }] }).catch(() => {});
    const draft = await until(() => directories().find((name) => name !== task));
    writeFileSync(join(path, '.guesthouseignore'), 'customers.csv');
    const { id } = await app.call('task/create', { folders: [{ path }] });
    expect([id === draft, existsSync(join(world.home, 'tasks', draft))]).toEqual([false, false]);
    await world.cli('rm', id);
    await world.cli('trash', 'empty', id, '--yes');
  });

  test('a draft is gone with its machine after other folders are chosen, and after a crash', async () => {
    const drafts = () => directories().filter((name) => name !== task);
    app.call('task/warm', { folders }).catch(() => {});
    const first = await until(() => drafts()[0]);
    app.call('task/warm', { folders: [{ path: world.folder('other') }] }).catch(() => {});
    await until(() => drafts().length === 1 && drafts()[0] !== first);
    await world.crash();
    expect(await world.cli('tasks')).toHaveLength(2);
    // A new engine answers while it is still deleting.
    await until(() => readdirSync(join(world.home, 'tasks')).every((name) => name === task), 30);
  });
});
