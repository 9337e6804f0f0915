import { expect, test } from 'vitest';
import { formatActionArguments } from './action-arguments.ts';

const changes = [
  { name: 'b.txt', kind: 'renamed', from: 'a.txt', base: 'file:1', next: 'file:1' },
  { name: 'two\nlines', kind: 'added', base: null, next: 'file:2' },
];

test.each([
  ['apply', 'undo', { changes }, 'renamed  a.txt -> b.txt\nadded    two⟨U+000A⟩lines'],
  ['tool', 'plan', { steps: [{ text: 'Read', status: 'done' }] }, '[x] Read'],
  ['tool', 'ask_user', { question: 'Which?', options: ['A', 'B'] }, 'question: Which?\noptions:\n  - A\n  - B'],
  ['tool', 'mcp', { filter: { tags: [], limit: 3 } }, 'filter:\n  tags: (empty)\n  limit: 3'],
])('the arguments of the %s %s are written as lines, and not as JSON', (kind, tool, args, text) => {
  expect(formatActionArguments({ kind, tool, arguments: args })).toBe(text);
});
