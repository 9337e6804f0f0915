import { execFileSync } from 'node:child_process';
import { rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createWorldOnSmallDisk, MB, mayMount } from './support/small-disk.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { writeFiles } from './support/world.ts';

const suite = openSuite();
const GB = 1024 * MB;

function writeSparse(folder, path, size) {
  truncateSync(join(writeFiles(folder, { [path]: '' }), path), size);
}

test('a huge file is refused with a command that keeps it out, and one that appears later stays out alone', async () => {
  const { world } = suite;
  const folder = suite.folder('work', { 'a.txt': 'one\n' });
  writeSparse(folder, "raw/Jo's film.mov", 20 * GB);
  const { error } = (await world.attempt('new', '--folder', folder, ...FENCE)).value;
  expect(error).toMatchObject({
    code: 'folder_too_large',
    parts: [{ path: "raw/Jo's film.mov", folder: false, bytes: 20 * GB }],
  });
  const words = execFileSync('sh', ['-c', `guesthouse() { printf '%s\\n' "$@"; }; ${error.command}`]);
  await world.cli(...String(words).trim().split('\n'));
  const task = await suite.newTask('--folder', folder, ...FENCE);
  expect(await world.sh(task, 'find . -type f')).toBe('./a.txt\n');

  writeSparse(writeFiles(folder, { 'b.txt': 'two\n' }), 'dump.sql', 20 * GB);
  for (const _ of [1, 2]) expect(await world.sh(task, 'ls')).toBe('a.txt\nb.txt\nraw\n');
  const notices = (await world.cli('show', task)).messages.map(({ text }) => text);
  expect(notices).toEqual([expect.stringContaining('"dump.sql". It is larger than 8 GB.')]);
  const other = suite.folder('other');
  writeSparse(other, 'disk.img', 20 * GB);
  expect((await world.attempt('folders', 'add', task, other)).value.error.parts).toMatchObject([{ path: 'disk.img' }]);
});

test.skipIf(!mayMount)('no copy fills a small disk, and what stayed out goes in once there is room', async () => {
  const world = createWorldOnSmallDisk();
  const folder = world.folder('work', { 'a.txt': 'one\n' });
  writeSparse(folder, 'data/large', 30 * MB);
  const { task } = await world.cli('new', '--folder', folder, ...FENCE);
  const filler = join(world.home, 'filler');
  const taken = world.free() - 40 * MB;
  writeFileSync(filler, Buffer.alloc(taken));
  const { stderr } = await world.start(['exec', task, '--', 'true']).done;
  expect(stderr).toMatch(/needs 30 MB, but this computer's disk has room for .*\n.*\n.* --exclude data\/large\n$/);
  expect(await world.call('changes/list', { task, refresh: true })).toMatchObject({
    problem: expect.stringContaining('needs 30 MB'),
  });
  expect(await world.cli('engine', 'status')).toMatchObject({ vms: [] });

  truncateSync(filler, taken - 25 * MB);
  expect(await world.sh(task, 'ls data')).toBe('large\n');
  writeSparse(writeFiles(folder, { 'data/small': 'two\n' }), 'data/later', 40 * MB);
  expect(await world.sh(task, 'ls data')).toBe('large\nsmall\n');
  rmSync(filler);
  expect(await world.sh(task, 'ls data')).toBe('large\nlater\nsmall\n');
});

test('an idle fence is put to sleep for the fifth', async () => {
  const { world } = suite;
  const { peer, close } = await world.connect();
  const { size, most } = await peer.call('sandbox/size', {});
  onTestFinished(() => peer.call('sandbox/size', { size }).then(close));
  await peer.call('sandbox/size', { size: { ...size, memoryMb: most.memoryMb } });
  for (let count = 0; count < 5; count++) await world.sh(await suite.newTask(...FENCE), 'true');
  const states = (await peer.call('task/list', {})).map(({ sandbox }) => sandbox.state);
  expect(states).toEqual(['ready', 'ready', 'ready', 'ready', 'off']);
});
