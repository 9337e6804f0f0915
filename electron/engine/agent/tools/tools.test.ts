import { describe, expect, test } from 'vitest';
import { admit } from './admit.ts';
import { bash } from './bash.ts';
import { Capture } from './capture.ts';
import { editBytes } from './edit.ts';
import { pageOf } from './files.ts';

const latin1 = (text) => Buffer.from(text, 'latin1');

describe('an edit', () => {
  test.each([
    ['a byte order mark and no final newline', '\xef\xbb\xbfa\nb', 'b', 'c', '\xef\xbb\xbfa\nc'],
    ['CRLF, given LF', 'a\r\nb\r\nc\r\n', 'a\nb', 'x\ny\nz', 'x\r\ny\r\nz\r\nc\r\n'],
    ['mixed line endings', 'a\r\nb\nc\r\n', 'b\n', 'B\n', 'a\r\nB\nc\r\n'],
    ['Latin-1', 'caf\xe9 a', ' a', ' $&b', 'caf\xe9 $&b'],
  ])('keeps %s', (_name, before, oldText, newText, after) => {
    expect(editBytes(latin1(before), oldText, newText, false)).toEqual(latin1(after));
  });

  test.each([
    ['a a', 'a', 'b', '2 times'],
    ['a', 'z', 'b', 'not in the file'],
    ['a\0', 'a', 'b', 'binary'],
    ['caf\xe9 a', ' a', ' ü', 'not UTF-8'],
  ])('of %j from %j to %j is refused: %s', (before, oldText, newText, reason) => {
    expect(() => editBytes(latin1(before), oldText, newText, false)).toThrow(reason);
  });
});

test('an edit whose result would be enormous is refused before it is made', () => {
  expect(() => editBytes(Buffer.alloc(1 << 20, 'a'), 'a', 'b'.repeat(1000), true)).toThrow('larger than 16 MB');
});

test('the pages of a file add up to the file', () => {
  const text = Array.from({ length: 9000 }, (_, line) => `line ${line}\n`).join('');
  let whole = '';
  let pages = 0;
  for (let offset = 1; offset; pages++) {
    const [page, next] = pageOf(text, offset, Number.MAX_SAFE_INTEGER).split(/\[Lines .* offset (\d+)\.\]$/);
    whole += page;
    offset = Number(next);
  }
  expect([whole, pages]).toEqual([text, 3]);
});

test('captured output is whole below the limit, and never has half a character above it', () => {
  const captured = (text) => {
    const capture = new Capture();
    const bytes = Buffer.from(text);
    for (let at = 0; at < bytes.length; at += 7) capture.add(bytes.subarray(at, at + 7));
    return capture.text;
  };
  expect(captured('😀é'.repeat(9000))).toBe('😀é'.repeat(9000));
  expect(captured(`a${'😀'.repeat(40_000)}b`)).toMatch(
    /^a(😀)+\n\[\.\.\. \d+ characters of output left out \.\.\.\]\n(😀)+b$/u,
  );
});

test.each([
  ['nesting without end', JSON.parse(`${'{"a":'.repeat(5000)}1${'}'.repeat(5000)}`), 'nested'],
  ['a list', ['ls'], 'not a complete JSON object'],
  ['nothing', undefined, 'not a complete JSON object'],
  ['half a character', { command: 'echo \ud83d' }, 'broken Unicode'],
])('a call with %s is refused', (_name, input, reason) => {
  expect(admit('bash', input, [bash]).refusal).toContain(reason);
});
