import { expect, test } from 'vitest';
import { parseHunks } from './hunks.ts';

const rows = (hunks) => parseHunks(hunks).map(({ kind, before, after, text }) => [kind, before, after, text]);

test('each hunk numbers both sides from its own header', () => {
  expect(rows('@@ -3,2 +3,2 @@\n a\n-b\n+c\n@@ -40 +41 @@\n-d\n+e\n')).toEqual([
    ['hunk', null, null, '@@ -3,2 +3,2 @@'],
    ['same', 3, 3, 'a'],
    ['removed', 4, null, 'b'],
    ['added', null, 4, 'c'],
    ['hunk', null, null, '@@ -40 +41 @@'],
    ['removed', 40, null, 'd'],
    ['added', null, 41, 'e'],
  ]);
});

test('content that looks like a header or ends in a carriage return stays as it is', () => {
  expect(rows('@@ -1 +1,2 @@\n--- a\n+@@ -9 +9 @@\n+b\r\n\\ No newline at end of file').slice(1)).toEqual([
    ['removed', 1, null, '-- a'],
    ['added', null, 1, '@@ -9 +9 @@'],
    ['added', null, 2, 'b\r'],
    ['remark', null, null, 'No newline at end of file'],
  ]);
});

test('hunks are numbered by their headers alone', () => {
  const lines = parseHunks('@@ -1 +1 @@\n-a\n+b\r@@ -2 +2 @@\n+@@ -3 +3 @@\n@@ -9 +9 @@\n-c\n');
  expect(lines.map(({ hunk }) => hunk)).toEqual([0, undefined, undefined, undefined, 1, undefined]);
});
