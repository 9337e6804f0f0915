import { expect, test } from 'vitest';
import { runSequences } from './testing/model.ts';

test('random work, with crashes, never loses a byte that the user wrote', async () => {
  const counts = await runSequences(150, 251);
  expect(counts.crashes).toBeGreaterThan(50);
  expect(counts.sweptCrashes).toBeGreaterThan(50);
}, 180_000);
