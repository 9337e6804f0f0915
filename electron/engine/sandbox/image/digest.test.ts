import { mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir, uptime } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { computeDigest } from './digest.ts';
import { IMAGE_FILES } from './recipe.ts';

const DAY_SECONDS = 24 * 60 * 60;
let engines = 0;

/** Makes an image that one engine has verified. Each `check` is that of a new engine, which has hashed nothing yet. */
async function createVerifiedImage() {
  const directory = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const write = (name, text, seconds = 1000) => {
    writeFileSync(join(directory, name), text);
    utimesSync(join(directory, name), seconds, seconds);
  };
  for (const name of IMAGE_FILES) write(name, 'good');
  const digest = await computeDigest(directory, IMAGE_FILES);
  const records = join(directory, 'verified');
  const check = async ({ ignoresEarlier = false } = {}) => {
    const engine = await import(/* @vite-ignore */ `./digest.ts?engine=${++engines}`);
    if (ignoresEarlier) engine.ignoreEarlierImageChecks();
    return engine.isImageIntact(directory, digest, records);
  };
  expect(await check()).toBe(true);
  return { write, record: join(records, readdirSync(records)[0]), check };
}

test('the next engine does not hash an image again, unless a file was written to', async () => {
  const { write, check } = await createVerifiedImage();
  // Only a hash would notice this, since the size and the date stay.
  write('kernel', 'gold');
  expect(await check()).toBe(true);
  write('kernel', 'gold', 1001);
  expect(await check()).toBe(false);
});

test.for([
  ['after a day', () => DAY_SECONDS + 1],
  ['after the computer has restarted', () => uptime() + 1],
  ['after the clock was set back', () => -DAY_SECONDS - 1],
])('silent damage is found %s', async ([, getAge]) => {
  const { write, record, check } = await createVerifiedImage();
  write('kernel', 'gold');
  const written = Date.now() / 1000 - getAge();
  utimesSync(record, written, written);
  expect(await check()).toBe(false);
});

test('silent damage is found when earlier checks are ignored, as Doctor and Repair ask, and then by every engine', async () => {
  const { write, check } = await createVerifiedImage();
  write('kernel', 'gold');
  expect([await check({ ignoresEarlier: true }), await check()]).toEqual([false, false]);
});
