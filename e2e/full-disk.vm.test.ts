import { renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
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

  test('new contents that do not fit are held back from an awake task, and refused by name for a new one', async () => {
    const world = createWorldOnSmallDisk();
    const folder = world.folder('work', { 'kept.bin': 'kept', 'raw/old.bin': 'old' });
    for (const path of ['kept.bin', 'raw/old.bin']) truncateSync(join(folder, path), 60 * MB);
    const { task: awake } = await world.cli('new', '--folder', folder);
    await world.sh(awake, 'true');
    const { vms } = await world.cli('engine', 'status');
    const filler = join(world.home, 'filler');
    writeFileSync(filler, Buffer.alloc(world.free() - 60 * MB));
    writeFileSync(join(folder, 'raw/old.bin'), 'new', { flag: 'r+' });
    expect(await world.sh(awake, 'head -c 3 raw/old.bin')).toBe('old');
    const { stdout: chat } = await world.start(['show', awake]).done;
    expect(chat).toMatch(/"raw\/old.bin" could not be copied .* computer's disk has too little room/);

    renameSync(join(folder, 'raw/old.bin'), join(folder, 'raw/new.bin'));
    const { task } = await world.cli('new', '--folder', folder);
    const { stderr } = await world.start(['exec', task, '--', 'true']).done;
    expect(stderr).toMatch(/needs 60 MB, but this computer's disk has room for .*\n.*\n.* --exclude raw\/new.bin\n$/);

    rmSync(filler);
    expect(await world.sh(awake, 'head -c 3 raw/new.bin')).toBe('new');
    expect((await world.cli('engine', 'status')).vms.map(({ pid }) => pid)).toEqual([vms[0].pid]);
  });
});
