import { spawn } from 'node:child_process';
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { NEVER } from '../../sandbox/deadline.ts';
import { Withholding } from '../host/withhold.ts';
import { readTree } from '../testing/tree.ts';
import { World } from '../testing/world.ts';
import { collect, UnknownCopy } from './collect.ts';
import { fill, hasCopy } from './fill.ts';
import { FileService } from './service.ts';

const PROGRAM = join(import.meta.dirname, '../../../../vm-images/guest/files');

test('the file service also works as a plain program, in any folder', async () => {
  using world = new World();
  world.user({ 'a.txt': 'a', 'deep/b.txt': 'b' });
  const work = join(world.home, 'work');
  mkdirSync(work);
  const start = () =>
    new FileService(async () => {
      const env = { PATH: process.env.PATH, GUESTHOUSE_WORK: work, GUESTHOUSE_RUN: world.home };
      const child = spawn('python3', ['-X', 'utf8', '-ESB', PROGRAM], { env, stdio: ['pipe', 'pipe', 'inherit'] });
      onTestFinished(() => void child.kill());
      return Duplex.from({ readable: child.stdout, writable: child.stdin });
    });
  const { copy } = world;
  const rules = await Withholding.load(copy.host, new Map());
  const root = join(work, 'folder');
  await fill(copy, null, start(), rules, { untouched: false, signal: NEVER, onProgress() {} });
  expect({ ...readTree(root) }).toEqual(world.tree());

  writeFileSync(join(root, 'a.txt'), 'A');
  rmSync(join(root, 'deep/b.txt'));
  const files = start();
  expect(await hasCopy(copy, files)).toBe(true);
  await collect(copy, files, rules);
  expect(world.names()).toEqual(['a.txt', 'deep/b.txt']);

  renameSync(root, join(work, 'aside'));
  mkdirSync(root);
  await expect(collect(copy, files, rules)).rejects.toBeInstanceOf(UnknownCopy);
});
