import { randomBytes } from 'node:crypto';
import { linkSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { measureDisks } from './disk-usage.ts';

const MB = 1024 * 1024;

test('a layer is counted once however many machines have it, and holes and links count for nothing', async () => {
  const base = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(base, { recursive: true }));
  const [point, a, b, never] = ['point', 'a', 'b', 'never'].map((name) => join(base, name));
  for (const folder of [point, a, b]) mkdirSync(folder);
  const layer = (name, megabytes, first, ...others) => {
    writeFileSync(join(first, name), randomBytes(megabytes * MB), { flush: true });
    for (const other of others) linkSync(join(first, name), join(other, name));
  };
  layer('prepared', 4, point, a, b);
  layer('forked', 2, a, b);
  layer('own', 1, a);
  truncateSync(join(a, 'own'), 100 * MB);
  symlinkSync(a, join(b, 'link'));

  layer('common.pack', 1, base);
  layer('own.pack', 2, base);
  const packs = { [a]: ['common.pack'], [b]: ['common.pack', 'own.pack'] };
  const images = { listFilesOf: (machine) => (packs[machine] ?? []).map((name) => join(base, name)) };

  const { templates: points, tasks, shared } = await measureDisks([point], [a, b, never], images);
  expect([...points, shared, ...tasks].map((bytes) => Math.round(bytes / MB))).toEqual([4, 3, 1, 2, 0]);
});
