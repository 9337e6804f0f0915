import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MODEL, openSuite } from './support/suite.ts';
import { until, writeFiles } from './support/world.ts';

const MB = 1024 * 1024;
const suite = openSuite();

const cli = (...args) => suite.world.cli(...args);
const sh = (task, script) => suite.world.sh(task, script);
const refusal = async (...args) => (await suite.world.attempt(...args)).value.error;
const newTask = async (folder) => (await cli('new', '--folder', folder, ...MODEL)).task;
const bytesOf = async (task) => (await cli('disks')).tasks.find((each) => each.task === task).bytes;

test('with a full disk, commands still run, a failed sync is named, and no file is cut short', async () => {
  const marks = Array.from({ length: 200 }, (_, at) => `marks/${String(at).padStart(200, '0')}`);
  const folder = suite.world.folder('full', {
    'a.txt': 'Old.\n',
    ...Object.fromEntries(marks.map((path) => [path, ''])),
  });
  const task = await newTask(folder);
  await sh(task, 'echo Mine. >b.txt');
  // It takes blocks without writing them, so that the host's disk stays as it is.
  await sh(
    task,
    `sudo sh -c 'for size in 4G 256M 8M 256K 4K; do n=0; while fallocate -l $size /var/tmp/big-$size-$n; do n=$((n+1)); done; done' 2>/dev/null`,
  );
  const edited = 'New.\n'.repeat(MB);
  writeFiles(folder, {
    'a.txt': edited,
    ...Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`many/${at}`, 'x'])),
  });

  expect(await sh(task, 'cat a.txt; df --output=avail . | tail -1')).toMatch(/^Old.\n +0\n$/);
  const { messages } = await cli('show', task);
  expect(messages.map(({ text }) => text).join('\n')).toMatch(
    /"a.txt".*could not be copied into the sandbox: No space left/,
  );
  expect([await bytesOf(task), (await cli('clean')).trimmed]).toEqual([expect.any(Number), [task]]);
  // These take no block, but the guest's own note of them does.
  for (const path of marks) chmodSync(join(folder, path), 0o755);
  expect(await sh(task, 'echo works')).toBe('works\n');
  await cli('engine', 'stop');
  await sh(task, 'sudo rm /var/tmp/big-*');
  expect(await sh(task, 'wc -c <a.txt; ls many | wc -l')).toBe(`${edited.length}\n300\n`);
  expect([await suite.changes(task), readFileSync(join(folder, 'a.txt'), 'utf8') === edited]).toEqual([
    ['added b.txt'],
    true,
  ]);
});

test('Clean up reclaims archived tasks, and spares work that is only in a sandbox', async () => {
  const folder = suite.world.folder('shelf', { '.gitignore': 'dist/\n' });
  const first = await newTask(folder);
  await sh(first, 'echo Mine. >b.txt; mkdir node_modules; head -c 20M /dev/urandom >node_modules/big');
  const closed = [first];
  const { peer, close } = await suite.world.connect();
  while (closed.length < 50) closed.push((await peer.call('task/fork', { task: first })).id);
  const [open, maker] = [(await cli('fork', first)).task, await newTask(folder)];
  await sh(maker, 'mkdir dist; echo Report >dist/a');
  for (const task of [...closed, maker]) await peer.call('task/archive', { task, archived: true });
  close();
  const before = await cli('disks');
  expect(before.shared).toBeGreaterThan(20 * MB);
  const ofMachines = before.total - before.images - before.agents;
  expect(ofMachines).toBeLessThan(before.shared + (await bytesOf(maker)) + 51 * MB);
  await cli('rm', open, '--yes');
  await cli('trash', 'empty', '--yes');

  expect((await refusal('clean')).message).toContain(first);
  const { reclaimed, spared, freed } = await cli('clean', '--yes');
  expect(reclaimed.map(({ task }) => task).sort()).toEqual(closed.toSorted());
  expect([spared, freed > 20 * MB]).toEqual([[{ task: maker, reason: expect.stringContaining('dist') }], true]);
  expect([(await cli('disks')).shared, await bytesOf(first)]).toEqual([0, expect.toSatisfy((bytes) => bytes < MB)]);
  expect([await sh(first, 'ls; cat b.txt'), await sh(maker, 'cat dist/a')]).toEqual(['b.txt\nMine.\n', 'Report\n']);
});

test('deleted files and freed memory are given back, and a disk that cannot be trimmed is only a warning', async () => {
  const task = await newTask(suite.folder('trim'));
  await sh(task, 'true');
  const [{ pid }] = (await cli('engine', 'status')).vms;
  const resident = () => Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) * 1024;
  const [disk, memory] = [await bytesOf(task), resident()];
  await sh(
    task,
    `/usr/bin/python3 -ISc "f = open('/home/agent/big', 'wb'); [f.write(b) for b in [b'x' * ${MB}] * 500]"; sync`,
  );
  expect(await bytesOf(task)).toBeGreaterThan(disk + 450 * MB);
  expect(resident()).toBeGreaterThan(memory + 400 * MB);
  await sh(task, 'rm ~/big');
  expect(await cli('clean')).toMatchObject({ trimmed: [task], warnings: [] });
  expect(await bytesOf(task)).toBeLessThan(disk + 50 * MB);
  await until(() => resident() < memory + 200 * MB);

  await sh(task, 'echo 0 | sudo tee /sys/block/vdb/queue/discard_max_bytes');
  expect(await cli('clean')).toMatchObject({
    trimmed: [],
    warnings: [expect.stringContaining('could not be trimmed')],
  });
  expect(await sh(task, 'echo works')).toBe('works\n');
});
