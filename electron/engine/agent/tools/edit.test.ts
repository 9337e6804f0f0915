import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { editBytes } from './edit.ts';
import { decodeForDisplay, encodeLikeOriginal } from './encoding.ts';

/** This is 名前,住所 and 田中, in Shift JIS. */
const NAMES = '\x96\xbc\x91\x4f,\x8f\x5a\x8f\x8a\n\x93\x63\x92\x86,';
const raw = (text) => Buffer.from(text, 'latin1');
const utf16 = (text) => Buffer.from(text, 'utf16le').toString('latin1');
const utf16be = (text) => Buffer.from(text, 'utf16le').swap16().toString('latin1');
const edit = (before, old_text, new_text, more = {}) =>
  editBytes(raw(before), [{ old_text, new_text, ...more }], more.encoding).toString('latin1');

test.each([
  ['a byte order mark and no final newline', '\xef\xbb\xbfa\nb', 'b', 'c', '\xef\xbb\xbfa\nc'],
  ['CRLF, given LF', 'a\r\nb\r\nc\r\n', 'a\nb', 'x\ny\nz', 'x\r\ny\r\nz\r\nc\r\n'],
  ['LF, given CRLF', 'a\nb\n', 'a\r\nb', 'x\r\ny', 'x\ny\n'],
  ['CRLF, when a last line without one grows', 'a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'],
  ['mixed endings around the edit', 'a\r\nb\nc\r\n', 'a\nb\nc\n', 'a\nB\nB\nc\n', 'a\r\nB\nB\nc\r\n'],
  ['the ending of its own line among mixed ones', 'a\nb\r\nc\n', 'b', 'x\ny', 'a\nx\r\ny\r\nc\n'],
  ['an unknown encoding, in an ASCII edit', 'caf\xe9 a', ' a', ' $&b', 'caf\xe9 $&b'],
  ['UTF-16', utf16('\ufeffé\r\n😀\r\n'), 'é\n😀', 'ü\n😁', utf16('\ufeffü\r\n😁\r\n')],
  ['big-endian UTF-16', utf16be('\ufeffab'), 'b', '€', utf16be('\ufeffa€')],
  ['UTF-16 with no mark', utf16('ab'), 'b', '€', utf16('a€'), 'utf-16le'],
  ['windows-1252', 'caf\xe9 5', 'é 5', 'é 5 €', 'caf\xe9 5 \x80', 'windows-1252'],
  ['Shift JIS, where a second byte is a backslash', '\x95\x5c \\', '\\', '日', '\x95\x5c \x93\xfa', 'shift_jis'],
  ['Shift JIS that nobody named', `${NAMES}\x93\x8c\x8b\x9e`, '東京', '大阪', `${NAMES}\x91\xe5\x8d\xe3`],
  ['the rarer code of 髙', `${NAMES}\xee\xe0\x93\x8c\x8b\x9e`, '東京', '大阪', `${NAMES}\xee\xe0\x91\xe5\x8d\xe3`],
  ['a Windows code page that nobody named', 'Stra\xdfe;K\xf6ln', 'Köln', 'Gießen 5 €', 'Stra\xdfe;Gie\xdfen 5 \x80'],
  ['a stray byte in UTF-8', '\xff \xc3\xa9', 'é', 'ü', '\xff \xc3\xbc', 'UTF8'],
  ['a stray byte in UTF-8 that nobody named', '\xc3\xa9\xc3\xa9\xc3\xa9 \xff', 'ééé', 'ü', '\xc3\xbc \xff'],
])('an edit keeps %s', (_name, before, oldText, newText, after, encoding?) => {
  expect(edit(before, oldText, newText, { encoding })).toBe(after);
});

test.each([
  ['2 times', 'a a', 'a', 'b'],
  ['2 times', 'aaa', 'aa', 'b'],
  ['not in the file', 'a', 'z', 'b'],
  ['binary', 'a\0', 'a', 'b'],
  ['cannot hold. That encoding is a guess', 'Stra\xdfe;K\xf6ln', 'Köln', '東京'],
  // This is 東京 in EUC-JP, which is taken for Chinese.
  ['but new_text is not ASCII', 'item\n\xc5\xec\xb5\xfe\n', 'item', '大阪'],
  ['inside a character', '\x95\x5c', '\\', '/'],
  ['cannot hold', 'caf\xe9', 'é', '日', 'windows-1252'],
  ['would not survive', 'a\x81', 'a', 'b', 'windows-1252'],
  ['would not survive', `${utf16('\ufeffa')}\x00`, 'a', 'b'],
  ['is UTF-8, not latin1', 'h\xc3\xa9llo', 'llo', 'llö', 'latin1'],
  ['no encoding "klingon"', 'a', 'a', 'b', 'klingon'],
  ['both CRLF and LF', 'a\r\nb\nc', 'a\nb\nc', 'x\nb\ny'],
  ['the same', 'a\r\n', 'a\r\n', 'a\n'],
])('an edit is refused: %s', (reason, before, oldText, newText, encoding?) => {
  expect(() => edit(before, oldText, newText, { encoding })).toThrow(reason);
});

test('an edit whose result would be enormous is refused before it is made', () => {
  expect(() => edit('a'.repeat(1 << 20), 'a', 'b'.repeat(1000), { replace_all: true })).toThrow('larger than 16 MB');
});

test('replacing all in a CRLF file gives what it gives in the same file with LF', () => {
  const text = (minLength) => fc.string({ unit: fc.constantFrom('a', 'b', '\n'), minLength, maxLength: 5 });
  const crlf = (plain) => plain.replaceAll('\n', '\r\n');
  fc.assert(
    fc.property(text(0), text(1), text(0), text(0), (start, from, to, end) => {
      fc.pre(from !== to);
      const plain = `${start}${from}\n${end}${from}`;
      expect(edit(crlf(plain), from, to, { replace_all: true })).toBe(crlf(plain.replaceAll(from, to)));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('text is read by its mark, and a guess is called one', () => {
  expect(decodeForDisplay(raw(utf16('\ufeffé')))).toEqual({ text: 'é', note: '' });
  expect(decodeForDisplay(raw('\x93\xfa'), 'shift_jis')).toEqual({ text: '日', note: '' });
  expect(decodeForDisplay(raw('caf\xe9'))).toEqual({
    text: 'café',
    note: expect.stringMatching(/Shown as Windows-125\d, which is a guess/),
  });
  expect(decodeForDisplay(raw(NAMES)).text).toBe('名前,住所\n田中,');
  expect(decodeForDisplay(raw('a\0'))).toBeNull();
});

test.each([
  ['', 'é\n', '\xc3\xa9\n'],
  ['\xef\xbb\xbfa\r\n', 'é\nb', '\xef\xbb\xbf\xc3\xa9\r\nb'],
  [utf16('\ufeffa\n'), '\ufeffé\n', utf16('\ufeffé\n')],
  ['a\r\nb\n', 'c\n', 'c\n'],
  [NAMES, '東京', '\x93\x8c\x8b\x9e'],
  [`${NAMES}\xee\xe0`, '髙', '\xee\xe0'],
])('written over %j, %j keeps its encoding, mark and line endings', (before, content, after) => {
  expect(encodeLikeOriginal(raw(before), content).bytes.toString('latin1')).toBe(after);
});

test('a misread letter is never written in place of the bytes that it stood for', () => {
  for (const [before, added, reason] of [
    ['item,price\ntea,\xa33\n', '😀', 'cannot hold the new text'],
    ['Gr\xc3\xb6\xc3\x9fe caf\xc3\xa9 \xff', '!', 'would lose them'],
  ]) {
    expect(() => encodeLikeOriginal(raw(before), decodeForDisplay(raw(before)).text + added)).toThrow(reason);
  }
  expect(decodeForDisplay(raw('Gr\xc3\xb6\xc3\x9fe caf\xc3\xa9 \xff'))).toEqual({
    text: 'Größe café \ufffd',
    note: expect.stringContaining('not valid UTF-8'),
  });
});

test('text that the old encoding cannot hold is written as UTF-8, and the model is told', () => {
  expect(encodeLikeOriginal(raw(NAMES), '😀')).toEqual({
    bytes: Buffer.from('😀'),
    note: expect.stringContaining('is UTF-8 now'),
  });
});

const CODE = 'import a;\n\nfunction total(items) {\n\tlet sum = 0;\n\treturn “sum”;\n}\n';
const editText = (text, ...pairs) =>
  editBytes(
    Buffer.from(text),
    pairs.map(([old_text, new_text]) => ({ old_text, new_text })),
  ).toString();

test('several edits are made in order, and the one that fails is named', () => {
  expect(editText('a b c', ['a', 'x y'], ['y b', 'z'])).toBe('x z c');
  expect(() => editText('a b c', ['a', 'x'], ['a b', 'y'])).toThrow(/edit 2 of 2 failed.*once the edits before it/);
  expect(() => editText('a\nb\na', ['b', 'c'], ['a', 'y'])).toThrow(/edit 2 of 2 failed.*2 times, in lines 1, 3/);
});

test('line numbers that were copied along are understood, and never written', () => {
  expect(editText('a\r\nb\r\n', ['1│a\n2│b', '1│a\nnew\n3│c'])).toBe('a\r\nnew\r\nc\r\n');
  expect(edit('caf\xe9\nb\n', '2│b', '2│c')).toBe('caf\xe9\nc\n');
  expect(editText('1│a\n', ['1│a', '1│b'])).toBe('1│b\n');
  expect(() => editText('a\n', ['a', '1│b'])).toThrow('new_text has line numbers');
  expect(() => editText('a\n', ['1│', 'b'])).toThrow('only a line number');
  expect(() => editText('7\ta\n', ['1\ta', 'b'])).toThrow('not in the file');
});

test('numbers that a file really has are never taken for line numbers', () => {
  expect(editText('1│a\n', ['1│a', '1│b'], ['1│b', '2│c'])).toBe('2│c\n');
  expect(editText('1│a\n', ['1│a', '1│a\n2│b'])).toBe('1│a\n2│b\n');
  expect(() => editText('7│a\n', ['7│a', '1│7│b'])).toThrow('new_text has line numbers');
  expect(() => editText('7│a\n', ['8│a', '9│b'])).toThrow('not in the file');
  expect(() => editText('7│a\n', ['1│7│a', '7│b'])).toThrow('not in the file');
});

test.each([
  [
    'function total(items) {\n  let sum = 0;',
    'only in white space, is:\n3│function total(items) {\n4│\tlet sum = 0;\nThe first difference is in line 4: the file has "\\tlet sum = 0;\\n" where old_text has "  let sum = 0;".',
  ],
  ['    let sum = 0;', 'line 4: the file has "\\tlet sum = 0;\\n"'],
  ['return "sum";', 'is:\n5│\treturn “sum”;\nThe first difference is in line 5'],
  ['return "sum";', '(U+201C, not U+0022)'],
  ['import a;\nfunction total(items) {', 'line 2: the file has "\\n" where old_text has "function total(items) {"'],
  ['funktion', '3│function total'],
  ['SELECT * FROM orders', 'Nothing in it is near'],
])('a missed edit of %j shows the nearest text', (old, message) => {
  expect(() => editText(CODE, [old, 'x'])).toThrow(message);
});

test('a missed edit says so if it has been made already', () => {
  expect(() => editText(CODE, ['function sum(items) {', 'function total(items) {'])).toThrow('already, in line 3');
});

test.each([
  ['many like lines', 'const value = compute(1);\n'.repeat(600_000), '600001│const value = compute(2, 345678);'],
  ['one line', 'a'.repeat(16_000_000), '1│[...]aaa'],
  ['empty lines', '\n'.repeat(16_000_000), '16000001│const'],
])('the nearest text is found at the end of 16 MB of %s, and the message is short', (_name, filler, line) => {
  const miss = () => editText(`${filler}const value = compute(2, 345678);`, ['const value = compute(3, 345678);', '']);
  expect(miss).toThrow(expect.objectContaining({ message: expect.stringMatching(/^.{0,1000}$/s) }));
  expect(miss).toThrow(line);
});
