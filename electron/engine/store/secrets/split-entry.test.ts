import { expect, test } from 'vitest';
import { openSplitEntry } from './split-entry.ts';

test.each([
  ['a short value', 'key', 1],
  ['a value that just fits', 'x'.repeat(1280), 1],
  ['a long value', `x${'😀'.repeat(2000)}`, 4],
])("%s is kept within the size of Windows's entries, and deleted whole", async (_, value, count) => {
  const stored = new Map();
  const entry = openSplitEntry('a', (account) => ({
    getPassword: async () => stored.get(account),
    setPassword: async (part) => void stored.set(account, part.toWellFormed()),
    deleteCredential: async () => stored.delete(account),
  }));
  await entry.setPassword(value);
  expect([await entry.getPassword(), stored.size, stored.has('a')]).toEqual([value, count, true]);
  for (const part of stored.values()) expect(Buffer.byteLength(part, 'utf16le')).toBeLessThanOrEqual(2560);
  await entry.deleteCredential();
  expect([await entry.getPassword(), stored.size]).toEqual([null, 0]);
});
