import { expect, test } from 'vitest';
import { formatCommentsMessage } from './comments/comments.ts';
import { diffWords } from './diff/diffWords.ts';
import { hasWindowsEndings, toDisplayLines, toSplitRows } from './diff/displayLines.ts';
import { countDiffLines, parseHunks } from './diff/hunks.ts';
import { buildTreeRows, filterChanges } from './navigator/tree.ts';

const NOTHING = { above: {}, below: [] };

function marked(before, after) {
  const words = diffWords(before, after);
  return [before, after].map((text, side) =>
    words[side ? 'after' : 'before'].map(({ start, end }) => text.slice(start, end)),
  );
}

test('changed words are marked, unless the two have little in common', () => {
  expect(marked('the rent is due in May', 'the rent was paid in Mäy')).toEqual([
    ['is due', 'May'],
    ['was paid', 'Mäy'],
  ]);
  expect(marked('a = 1', 'a = 1\r')).toEqual([[], ['\r']]);
  expect(marked('one two three', 'four five six')).toEqual([[], []]);
});

test('the split view puts each removed line beside the one in its place, and loses none', () => {
  const lines = toDisplayLines(parseHunks('@@ -1,3 +1,4 @@\n-a\n+b\n+c\n d\n-e\n\\ No newline\n+f\n'), NOTHING);
  expect(
    toSplitRows(lines)
      .slice(1)
      .map((pair) => pair.map((line) => line?.text)),
  ).toEqual([
    ['a', 'b'],
    [undefined, 'c'],
    ['d', 'd'],
    ['e', 'f'],
    ['No newline', undefined],
  ]);
});

test('revealed lines get the numbers of both sides, and shrink the gap', () => {
  const parsed = parseHunks('@@ -1,1 +1,2 @@\n+a\n b\n@@ -9,2 +10,1 @@\n j\n-k\n');
  const lines = toDisplayLines(parsed, { above: { 1: ['h', 'i'] }, below: ['l'] });
  expect(lines[3].gap).toEqual({ from: 3, count: 5 });
  expect(lines.slice(4).map(({ text, before, after }) => `${text} ${before} ${after}`)).toEqual([
    'h 7 8',
    'i 8 9',
    'j 9 10',
    'k 10 null',
    'l 11 11',
  ]);
});

test('carriage returns are left out only when every line has one', () => {
  expect(hasWindowsEndings(parseHunks('@@ -1 +1 @@\n-a\r\n+b\r\n+c\n\\ No newline\n'))).toBe(true);
  expect(hasWindowsEndings(parseHunks('@@ -1 +1 @@\n-a\r\n+a\n'))).toBe(false);
});

test('contents never count as a header', () => {
  expect(countDiffLines('@@ -1 +1,2 @@\n--a\n+@@ -9 +9 @@\n+b\r@@')).toEqual({ hunks: 1, added: 2, removed: 1 });
});

test('the tree joins lone folders, hides closed ones, and tells a file from the folder that replaces it', () => {
  const changes = ['a/b/c.txt', 'a/b/d/e.txt', 'x', 'x/Café.txt'].map((name) => ({ name }));
  const shown = (...closed) =>
    buildTreeRows(changes, new Set(closed)).map(({ level, label, id }) => `${level} ${label} ${id}`);
  expect(shown('a/b/d/')).toEqual([
    '1 a/b a/b/',
    '2 c.txt a/b/c.txt',
    '2 d a/b/d/',
    '1 x x',
    '1 x x/',
    '2 Café.txt x/Café.txt',
  ]);
  expect(filterChanges(changes, 'TXT cafe\u0301')).toEqual([changes[3]]);
});

test("comments become one message, in which nothing from a file can pass for the user's words", () => {
  const comment = (name, place, quote, text, draft = null) => ({ name, place, quote, text, draft });
  const comments = [
    comment('a.js', 'line 2', 'x = `1`', 'Why?\nExplain.'),
    comment('b\n2. c.xlsx', 'sheet Do this, row 4', '', 'Old', 'Too high'),
    comment('a.js', '', '', 'Add tests'),
  ];
  expect(formatCommentsMessage(comments, 'Thanks').split('\n\n').slice(1)).toEqual([
    '1. `a.js`, line 2, which reads `` x = `1` ``',
    '    Why?\n    Explain.',
    '2. `a.js`',
    '    Add tests',
    '3. `b\\n2. c.xlsx`, sheet `Do this`, row 4',
    '    Too high',
    'Thanks',
  ]);
});
