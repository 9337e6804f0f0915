import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createWorldOnSmallDisk, DISK_FULL_ERROR, MB, mayMount } from './support/small-disk.ts';
import { until, writeFiles } from './support/world.ts';

describe.skipIf(!mayMount)('on a full disk', () => {
  test('the engine starts, however it ended and though its room is taken again, and removing a task frees space', async () => {
    const world = createWorldOnSmallDisk();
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
    expect(stderr).toEqual(DISK_FULL_ERROR.message);
    await world.cli('rm', task, '--yes');
    await until(() => world.free() > 250 * MB);
    await until(() => statSync(join(world.home, 'reserve')).size === 16 * MB);
  });

  test('with no reserve left, the start fails with the cause and loses nothing', async () => {
    const world = createWorldOnSmallDisk();
    const { task } = await world.cli('new');
    await world.cli('engine', 'stop');
    rmSync(join(world.home, 'reserve'));
    world.fill();
    expect((await world.attempt('tasks')).value).toMatchObject({ error: { code: 'disk_full' } });
    rmSync(join(world.home, 'filler'));
    const { stdout, stderr } = await world.start(['tasks']).done;
    expect([stdout, stderr]).toEqual([expect.stringContaining(task), '']);
  });
});
