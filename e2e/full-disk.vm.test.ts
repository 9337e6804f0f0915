import { describe, expect, onTestFinished, test } from 'vitest';
import { bash, startModel } from './support/model.ts';
import { createWorldOnSmallDisk, DISK_FULL_ERROR, MB, mayMount } from './support/small-disk.ts';
import { MODEL } from './support/suite.ts';
import { filesIn, isAlive, until } from './support/world.ts';

describe.skipIf(!mayMount)('on a full disk', () => {
  test('a turn that fills it fails with the cause, and its changes and the engine survive', async () => {
    const model = await startModel();
    onTestFinished(() => model.stop());
    const world = createWorldOnSmallDisk(model.env);
    const folder = world.folder('work', { 'a.txt': 'old\n' });
    const { task } = await world.cli('new', '--folder', folder, ...MODEL);
    await world.sh(task, 'echo new > a.txt');
    const { pid, vms } = await world.cli('engine', 'status');
    model.script('Fill it', bash('dd if=/dev/zero of=$HOME/large bs=4M count=100 oflag=direct; sync'));
    expect((await world.attempt('send', task, 'Fill it')).value).toMatchObject({
      state: 'failed',
      error: DISK_FULL_ERROR,
    });
    await until(() => !isAlive(vms[0].pid));
    await world.cli('stop', task);
    expect(await world.cli('engine', 'status')).toEqual({ pid, vms: [] });

    await world.cli('engine', 'stop');
    world.fill();
    expect((await world.attempt('changes', task)).value).toMatchObject([{ name: 'a.txt' }]);
    expect((await world.attempt('send', task, 'Go on')).value).toMatchObject({
      state: 'failed',
      error: DISK_FULL_ERROR,
    });
    await world.cli('clean', '--yes');
    await world.cli('trash', 'empty', '--yes');
    await world.cli('reset', task, '--yes');
    await until(() => world.free() > 200 * MB);
    await world.cli('apply', task);
    expect(filesIn(folder)).toEqual({ 'a.txt': 'new\n' });
  });
});
