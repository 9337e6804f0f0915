import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { makeScratchDirectory, sweepScratchDirectories } from './scratch.ts';

test("a new engine removes the scratch folders of its own data folder, and no other's", () => {
  const base = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(base, { recursive: true }));
  const [one, other, temporary] = ['one', 'other', 'x'.repeat(100)].map((name) => join(base, name));
  for (const folder of [one, other, temporary]) mkdirSync(folder);
  vi.stubEnv('TMPDIR', temporary);
  onTestFinished(() => void vi.unstubAllEnvs());

  sweepScratchDirectories(other);
  const others = makeScratchDirectory();
  sweepScratchDirectories(one);
  const [files, socket] = [makeScratchDirectory(), makeScratchDirectory('socket')];
  writeFileSync(join(files, 'pack'), '');
  expect([files.startsWith(temporary), socket.length < 90]).toEqual([true, true]);
  sweepScratchDirectories(one);
  expect([others, files, socket].map(existsSync)).toEqual([true, false, false]);
});
