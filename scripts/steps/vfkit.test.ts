import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findVfkit } from '../../electron/engine/sandbox/vfkit/probe.ts';
import { ensureVfkit } from './vfkit.ts';

test('the set-up puts vfkit where the engine finds it, once, and goes on if the download fails', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });
  vi.stubEnv('PATH', '');
  vi.stubEnv('GUESTHOUSE_VFKIT', '');
  const node = join(folder, 'node');
  await ensureVfkit(node, () => Promise.reject(new Error('There is no connection.')));
  expect(readdirSync(folder)).toEqual([]);

  const fetchProgram = vi.fn(async () => ({ program: Buffer.from('program'), licence: '' }));
  await ensureVfkit(node, fetchProgram);
  await ensureVfkit(node, fetchProgram);
  expect([findVfkit('', node), fetchProgram.mock.calls.length]).toEqual([join(folder, 'vfkit'), 1]);
});
