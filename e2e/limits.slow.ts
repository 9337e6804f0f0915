import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { createWorld } from './support/world.ts';

const MOST_MEMORY_MB = 400;

function populate(folder, from, to) {
  for (let directory = from; directory < to; directory++) {
    mkdirSync(join(folder, `d${directory}`));
    for (let file = 0; file < 100; file++)
      writeFileSync(join(folder, `d${directory}/f${file}`), `${directory} ${file}\n`);
  }
}

function setUp() {
  const world = createWorld();
  onTestFinished(() => world.dispose());
  async function timed(what, work) {
    const started = Date.now();
    const result = await work();
    const { pid } = await world.cli('engine', 'status');
    const peak = Math.round(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);
    console.log(`${what}: ${Math.round((Date.now() - started) / 1000)} s, engine's peak memory so far ${peak} MB`);
    expect.soft(peak).toBeLessThan(MOST_MEMORY_MB);
    return result;
  }
  return { world, timed, folder: world.folder('large') };
}

test('a folder of 200,000 files', async () => {
  const { world, timed, folder } = setUp();
  populate(folder, 0, 2000);
  const { task } = await world.cli('new', '--folder', folder);
  expect(await timed('First copy and command', () => world.sh(task, 'find . -type f | wc -l'))).toBe('200000\n');
  writeFileSync(join(folder, 'd7/f7'), 'host\n');
  await timed('A later command', () => world.sh(task, 'cp d7/f7 d1999/f99'));
  expect((await timed('Apply', () => world.cli('apply', task))).applied).toEqual(['d1999/f99']);
  expect(readFileSync(join(folder, 'd1999/f99'), 'utf8')).toBe('host\n');

  const { pid } = await world.cli('engine', 'status');
  const ticks = () =>
    readFileSync(`/proc/${pid}/stat`, 'utf8')
      .split(' ')
      .slice(13, 15)
      .map(Number)
      .reduce((user, system) => user + system);
  await sleep(10_000);
  const before = ticks();
  await sleep(30_000);
  console.log(`Idle: ${((ticks() - before) / 30).toFixed(1)}% of a processor in the engine`);
  populate(folder, 2000, 2300);
  expect(await timed('30,000 more from the host', () => world.sh(task, 'find d2??? -type f | wc -l'))).toBe('30000\n');
});

test('a file of more than 4 GB', async () => {
  const { world, timed, folder } = setUp();
  const file = join(folder, 'huge.bin');
  const size = 4 * 1024 ** 3 + 1000;
  writeFileSync(file, 'start');
  truncateSync(file, size);
  const { task } = await world.cli('new', '--folder', folder);
  expect(await timed('First copy', () => world.sh(task, 'stat -c %s huge.bin'))).toBe(`${size}\n`);
  await timed('Change and collect', () => world.sh(task, 'printf end >> huge.bin'));
  await timed('Apply', () => world.cli('apply', task));
  expect([statSync(file).size, String(execFileSync('tail', ['-c', '3', file]))]).toEqual([size + 3, 'end']);
  await world.cli('engine', 'stop');
  await timed('Undo', () => world.cli('undo', task));
  expect([statSync(file).size, String(execFileSync('head', ['-c', '5', file]))]).toEqual([size, 'start']);
});
