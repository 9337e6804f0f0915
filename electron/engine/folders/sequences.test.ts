import { expect, test } from 'vitest';
import { runSequences } from './testing/run-sequences.ts';

test('random work, with crashes, never loses a byte that the user wrote, nor a date or a tag', async () => {
  const counts = await runSequences(120, 291);
  expect(counts.crashes).toBeGreaterThan(50);
  expect(counts.sweptCrashes).toBeGreaterThan(50);
  expect(Object.entries(counts.events).filter(([, times]) => times === 0)).toEqual([]);
}, 300_000);

test.each([
  ['an edit between the steps of one database', 27],
  ["a crash before a step into git's own folder", 3853],
])('the sequence with %s holds', async (_, seed) => {
  expect((await runSequences(1, seed)).crashes).toBeGreaterThan(0);
});
