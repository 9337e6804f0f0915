import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { findAll } from './find-text.ts';

test('every occurrence of a short or a long pattern is found, in text that repeats itself', () => {
  const blocks = fc.array(fc.constantFrom('a'.repeat(130), 'ab'.repeat(65), 'b'), { minLength: 1, maxLength: 12 });
  fc.assert(
    fc.property(blocks, blocks, (outer, inner) => {
      const pattern = inner.slice(0, 3).join('');
      const text = [...outer, pattern, ...outer].join('');
      const expected = [...text].flatMap((_character, at) => (text.startsWith(pattern, at) ? at : []));
      expect([...findAll(text, pattern)]).toEqual(expected);
    }),
  );
});
