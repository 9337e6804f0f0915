import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { bash, startModel } from './support/model.ts';
import { createWorldOnSmallDisk, DISK_FULL_ERROR, MB, mayMount } from './support/small-disk.ts';
import { FENCE, MODEL } from './support/suite.ts';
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

  test('the model is told of a file that its copy lacks for want of room, until the file is there', async () => {
    const model = await startModel();
    onTestFinished(model.stop);
    const world = createWorldOnSmallDisk(model.env);
    const folder = world.folder('work', { 'film.bin': Buffer.alloc(50 * MB, 'old') });
    const { task } = await world.cli('new', '--folder', folder, ...MODEL, ...FENCE);
    /** Returns the start of the file in the sandbox, and the instructions before and after the command that read it. */
    async function look(prompt) {
      model.script(prompt, bash('head -c 3 film.bin'));
      await world.cli('send', task, prompt);
      return [model.resultsAfter(prompt)[0], ...model.requests.slice(-2).map(({ messages }) => messages[0].content)];
    }
    await look('First');
    const filler = join(world.home, 'filler');
    writeFileSync(filler, Buffer.alloc(world.free() - 60 * MB));
    writeFileSync(join(folder, 'film.bin'), Buffer.alloc(50 * MB, 'new'));
    const warning = expect.stringMatching(/has an old version:\n- "film.bin": the user's disk has too little room/);
    expect(await look('Second')).toEqual([expect.stringMatching(/^old/), expect.any(String), warning]);
    await world.cli('engine', 'stop');
    expect(await look('Third')).toEqual([expect.stringMatching(/^old/), warning, warning]);
    rmSync(filler);
    const noWarning = expect.not.stringContaining('film.bin');
    expect(await look('Fourth')).toEqual([expect.stringMatching(/^new/), expect.any(String), noWarning]);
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
