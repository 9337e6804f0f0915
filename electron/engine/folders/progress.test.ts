import { expect, onTestFinished, test, vi } from 'vitest';
import { createProgressReporter } from './progress.ts';

const GB = 1024 ** 3;

test('the time left follows the rate so far, and counts files as well as bytes', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const texts = [];
  const report = createProgressReporter('Copying photos', { files: 4, bytes: 4 * GB }, GB, (text) => texts.push(text));
  for (const [seconds, files, bytes] of [
    [1, 0, GB / 2],
    [19, 0, GB],
    [20, 3, 2 * GB],
    [1, 4, 5 * GB],
  ]) {
    vi.advanceTimersByTime(seconds * 1000);
    report({ files, bytes });
  }
  expect(texts).toEqual([
    'Copying photos: 512 MB of 4 GB',
    'Copying photos: 1 GB of 4 GB, about 2 minutes left',
    'Copying photos: 2 GB of 4 GB, about 25 seconds left',
    'Copying photos: 4 GB of 4 GB, about 5 seconds left',
  ]);
});
