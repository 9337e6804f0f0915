// The data folder on a real disk of 300 MB.
import { spawnSync } from 'node:child_process';
import { appendFileSync, rmSync, statfsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { bash, startModel } from './support/model.ts';
import { MODEL } from './support/suite.ts';
import { createWorld, filesIn, isAlive, REBOOTS, until, writeFiles } from './support/world.ts';

const MB = 1024 ** 2;
/** An emulated VM takes minutes to write 300 MB on a busy computer. */
const LONG = { ...REBOOTS, timeout: 600_000 };
const FULL = { code: 'disk_full', message: expect.stringMatching(/disk.*is full.*Make room/) };

function asRoot(...argv) {
  const [program, ...args] = process.getuid() === 0 ? argv : ['sudo', '-n', ...argv];
  return spawnSync(program, args, { stdio: 'ignore' }).status === 0;
}

const mayMount = process.platform === 'linux' && asRoot('unshare', '--mount', 'true');
if (!mayMount) console.warn('The tests on a full disk are skipped: mounting one needs Linux, and root or sudo.');

function crampedWorld(variables = {}) {
  const world = createWorld(variables);
  const disk = world.folder('data');
  expect(asRoot('mount', '-t', 'tmpfs', '-o', `size=300m,mode=700,uid=${process.getuid()}`, 'none', disk)).toBe(true);
  onTestFinished(async () => {
    await world.attempt('engine', 'stop');
    asRoot('umount', '--lazy', disk);
    await world.dispose();
  });
  const free = () => statfsSync(disk).bavail * statfsSync(disk).bsize;
  /** Takes every free byte, as another program would. */
  function fill(path = join(disk, 'filler')) {
    expect(() => {
      for (;;) appendFileSync(path, Buffer.alloc(8 * MB));
    }).toThrow('ENOSPC');
  }
  return { ...world, free, fill };
}

describe.skipIf(!mayMount)('on a full disk', () => {
  test('the engine starts, however it ended and though its room is taken again, and removing a task frees space', async () => {
    const world = crampedWorld();
    const { task } = await world.cli('new');
    const directory = writeFiles(join(world.home, 'tasks', task), {});
    await world.crash();
    world.fill(join(directory, 'disk.qcow2'));
    expect(await world.cli('title', task, 'After a crash')).toMatchObject({ title: 'After a crash' });
    await world.cli('engine', 'stop');
    rmSync(join(world.home, 'engine.log'));
    world.fill(join(directory, 'disk.qcow2'));
    expect(await world.cli('tasks')).toMatchObject([{ title: 'After a crash' }]);

    world.fill(join(directory, 'disk.qcow2'));
    const { stderr } = await world.start(['exec', task, '--', 'true']).done;
    expect(stderr).toEqual(FULL.message);
    await world.cli('rm', task, '--yes');
    await until(() => world.free() > 250 * MB);
    await until(() => statSync(join(world.home, 'reserve')).size === 16 * MB);
  });

  test('with no reserve left, the start fails with the cause and loses nothing', async () => {
    const world = crampedWorld();
    const { task } = await world.cli('new');
    await world.cli('engine', 'stop');
    rmSync(join(world.home, 'reserve'));
    world.fill();
    expect((await world.attempt('tasks')).value).toMatchObject({ error: { code: 'disk_full' } });
    rmSync(join(world.home, 'filler'));
    const { stdout, stderr } = await world.start(['tasks']).done;
    expect([stdout, stderr]).toEqual([expect.stringContaining(task), '']);
  });

  test('a turn that fills it fails with the cause, and its changes and the engine survive', LONG, async () => {
    const model = await startModel();
    onTestFinished(() => model.stop());
    const world = crampedWorld(model.env);
    const folder = world.folder('work', { 'a.txt': 'old\n' });
    const { task } = await world.cli('new', '--folder', folder, ...MODEL);
    await world.sh(task, 'echo new > a.txt');
    const { pid, vms } = await world.cli('engine', 'status');
    model.script('Fill it', bash('yes | head -c 400M > ~/large; sync'));
    expect((await world.attempt('send', task, 'Fill it')).value).toMatchObject({ state: 'failed', error: FULL });
    await until(() => !isAlive(vms[0].pid));
    await world.cli('stop', task);
    expect(await world.cli('engine', 'status')).toEqual({ pid, vms: [] });

    await world.cli('engine', 'stop');
    world.fill();
    expect((await world.attempt('changes', task)).value).toMatchObject([{ name: 'a.txt' }]);
    expect((await world.attempt('send', task, 'Go on')).value).toMatchObject({ state: 'failed', error: FULL });
    await world.cli('clean', '--yes');
    await world.cli('trash', 'empty', '--yes');
    await world.cli('reset', task, '--yes');
    await until(() => world.free() > 200 * MB);
    await world.cli('apply', task);
    expect(filesIn(folder)).toEqual({ 'a.txt': 'new\n' });
  });
});
