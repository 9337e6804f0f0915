import { spawnSync } from 'node:child_process';
import { appendFileSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { createWorld } from './world.ts';

export const MB = 1024 ** 2;
export const DISK_FULL_ERROR = { code: 'disk_full', message: expect.stringMatching(/disk.*is full.*Make room/) };

function asRoot(...argv) {
  const [program, ...args] = process.getuid() === 0 ? argv : ['sudo', '-n', ...argv];
  return spawnSync(program, args, { stdio: 'ignore' }).status === 0;
}

export const mayMount = process.platform === 'linux' && asRoot('unshare', '--mount', 'true');
if (!mayMount) console.warn('The tests on a full disk are skipped: mounting one needs Linux, and root or sudo.');

/** Gives one test a world whose data folder is on a real disk of 300 MB. */
export function createWorldOnSmallDisk(variables = {}) {
  const world = createWorld(variables);
  const disk = world.folder('data');
  expect(asRoot('mount', '-t', 'tmpfs', '-o', `size=300m,mode=700,uid=${process.getuid()}`, 'none', disk)).toBe(true);
  onTestFinished(async () => {
    await world.attempt('engine', 'stop');
    asRoot('umount', '--lazy', disk);
    await world.dispose();
  });
  const free = () => statfsSync(disk).bavail * statfsSync(disk).bsize;
  /** Fills the disk completely, as another program might. */
  function fill(path = join(disk, 'filler')) {
    expect(() => {
      for (;;) appendFileSync(path, Buffer.alloc(8 * MB));
    }).toThrow('ENOSPC');
  }
  return { ...world, free, fill };
}
