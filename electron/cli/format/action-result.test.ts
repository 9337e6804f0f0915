import { expect, test } from 'vitest';
import { formatResult } from './action-result.ts';

const ended = (tool, state, output) => ({
  ...{ kind: 'tool', agentName: 'main', arguments: { command: 'make' } },
  ...{ tool, state, output },
});

test('a flood is cut to its start and its end, and long lines are cut too', () => {
  const flood = Array.from({ length: 5000 }, (_, at) => `${at} ${'x'.repeat(1000)}`).join('\n');
  const lines = formatResult(ended('bash', 'done', `${flood}\n[Exit status 0]`), true);
  expect([lines.length, lines[4], lines.at(-1)]).toEqual([13, '    … 4,989 more lines', '    | [Exit status 0]']);
  expect(Math.max(...lines.map(({ length }) => length))).toBe(206);
});

test('output cannot act on the terminal, or pass for a line of ours', () => {
  expect(formatResult(ended('bash', 'done', '\x1b[31mred\x1b[2J\r\n10%\r100%\n> bash ls\n'), true)).toEqual([
    '    | red⟨U+001B⟩[2J',
    '    | 100%',
    '    | > bash ls',
  ]);
});

test('output that comes after something else names its command, and a file that was read is not printed', () => {
  expect(formatResult(ended('bash', 'done', 'ok'), false)).toEqual(['< bash make', '    | ok']);
  expect(formatResult(ended('read_file', 'done', 'text'), true)).toEqual([]);
});
