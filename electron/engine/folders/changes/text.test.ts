import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyHunks, computeHunks, formatHunks, mergeText } from './text.ts';

const bytes = (text) => Buffer.from(text, 'latin1');
const body = fc.constantFrom('', 'a', 'b', 'caf\xe9', '\xff\xfe', '\x85', 'x\ry', ' ', '\\ No newline', '__proto__');
const line = fc.tuple(body, fc.constantFrom('\n', '\r\n')).map((parts) => parts.join(''));
const lines = fc.array(line, { maxLength: 12, size: 'max' }).map((some) => some.join(''));
const text = fc.tuple(lines, body).map((parts) => parts.join(''));
/** These lines are long enough to keep two edits apart, and differ from every other line. */
const MIDDLE = Array.from({ length: 40 }, (_, index) => `\xe9 ${index}${index % 2 ? '\r\n' : '\n'}`).join('');

test('all hunks make the new text, and none the old', async () => {
  await fc.assert(
    fc.property(text, text, (old, fresh) => {
      expect(applyHunks(bytes(old), bytes(fresh), () => true)).toEqual(bytes(fresh));
      expect(applyHunks(bytes(old), bytes(fresh), () => false)).toEqual(bytes(old));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('hunks that are taken leave every other byte alone', async () => {
  await fc.assert(
    fc.property(lines, lines, text, text, (head, newHead, tail, newTail) => {
      const [old, fresh] = [bytes(head + MIDDLE + tail), bytes(newHead + MIDDLE + newTail)];
      const early = computeHunks(old, fresh).filter((hunk) => hunk.oldStart < 20).length;
      expect(applyHunks(old, fresh, (index) => index < early)).toEqual(bytes(newHead + MIDDLE + tail));
      expect(applyHunks(old, fresh, (index) => index >= early)).toEqual(bytes(head + MIDDLE + newTail));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('a merge of edits far apart has both, and every other byte', async () => {
  await fc.assert(
    fc.property(lines, lines, text, text, (head, newHead, tail, newTail) => {
      const versions = [head + MIDDLE + tail, newHead + MIDDLE + tail, head + MIDDLE + newTail];
      expect(mergeText(...versions.map(bytes))).toEqual(bytes(newHead + MIDDLE + newTail));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('edits of the same line, and binary files, are not merged', () => {
  expect(mergeText(...['a\n', 'b\n', 'c\n'].map(bytes))).toBeNull();
  expect(mergeText(...['a\nb', 'a\nb\nc\n', 'a\nb\nd\n'].map(bytes))).toBeNull();
  expect(mergeText(...['\0\na\n', '\0\na\n', '\0\nb\n'].map(bytes))).toBeNull();
});

test('a rewrite too large to compare is one hunk that still gives the exact bytes', () => {
  const [old, fresh] = ['a', 'b'].map((mark) => bytes(Array.from({ length: 1600 }, (_, n) => mark + n).join('\r\n')));
  expect(computeHunks(old, fresh)).toHaveLength(1);
  expect(applyHunks(old, fresh, () => true).equals(fresh)).toBe(true);
});

test('Latin-1 and UTF-8 are both shown readably', () => {
  expect(formatHunks(computeHunks(bytes('caf\xe9\n'), Buffer.from('thé\n')))).toBe('@@ -1,1 +1,1 @@\n-café\n+thé\n');
});
