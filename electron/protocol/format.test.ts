import { expect, test } from 'vitest';
import { formatBytes, plural } from './format.ts';

test.each([
  [0, '0 bytes'],
  [1, '1 byte'],
  [1023, '1,023 bytes'],
  [1024, '1 KB'],
  [1.54 * 1024 ** 3, '1.5 GB'],
  [1024 ** 5, '1,024 TB'],
])('%d bytes are written as %s', (bytes, text) => {
  expect(formatBytes(bytes)).toBe(text);
});

test('only a count of one takes the singular', () => {
  const texts = [plural(0, 'file'), plural(1, 'entry', 'entries'), plural(1200, 'entry', 'entries')];
  expect(texts).toEqual(['0 files', '1 entry', '1,200 entries']);
});
