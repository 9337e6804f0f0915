import { expect, test } from 'vitest';
import { describeCall, getCallOutput } from './describe-call.ts';
import { previewDiff } from './inspect-effect.ts';
import { ToolCall } from './messages.ts';

const parse = (fields) => ToolCall.parse({ toolCallId: '1', ...fields });
const outline = (fields) => describeCall(parse(fields)).map((effect) => [effect.class, effect.tool, effect.path]);

test.each([
  ['npm test', 'npm test'],
  [['/bin/bash', '-lc', 'rm a && ls'], 'rm a && ls'],
  [['sh', '-c', 'ls'], 'ls'],
  [['git', 'commit', '-m', 'a; b'], "git commit -m 'a; b'"],
  // A program of the project's that is only named like a shell does not pass for its argument.
  [['./bash', '-c', 'ls'], './bash -c ls'],
  [['/work/x/bash', '-c', 'ls'], '/work/x/bash -c ls'],
  [['A=1', 'ls'], "'A=1' ls"],
])('the command %j is judged as %s', (command, judged) => {
  expect(describeCall(parse({ kind: 'execute', rawInput: { command } }))).toMatchObject([{ command: judged }]);
});

test('each path of a call is an effect of its own', () => {
  const locations = [{ path: '/work/a' }, { path: '/work/b' }];
  const content = [{ type: 'terminal' }, { type: 'diff', path: 'a', oldText: 'x', newText: 'y' }];
  expect(outline({ kind: 'edit', locations, content })).toEqual([
    ['edit', 'edit_file', 'a'],
    ['edit', 'agent_tool', '/work/b'],
  ]);
  expect(outline({ kind: 'delete', locations }).map(([, tool]) => tool)).toEqual(['delete_file', 'delete_file']);
  expect(outline({ kind: 'read', rawInput: { file_path: 'c' } })).toEqual([['read', 'read_file', 'c']]);
  expect(outline({ kind: 'search', rawInput: { pattern: 'x' } })).toEqual([['read', 'search', '.']]);
});

test('a command or an edit that names nothing is unclear, and any other tool is not', () => {
  const isUnclear = (kind) => describeCall(parse({ kind, title: 'Do it' }))[0].isUnclear;
  expect(['execute', 'edit', 'move', 'fetch', 'constructor'].map(isUnclear)).toEqual([true, true, true, false, false]);
});

test('output loses its code block, and falls back to the raw output', () => {
  const content = [{ type: 'content', content: { type: 'text', text: '```console\nok\n```' } }];
  expect(getCallOutput(parse({ content }))).toBe('ok');
  expect(getCallOutput(parse({ rawOutput: { output: 'raw' } }))).toBe('raw');
});

test("a fragment's diff gets the file's line numbers, and a write shows what it replaces", () => {
  const file = `${'same\n'.repeat(20)}old\n`;
  expect(previewDiff({ oldText: 'old', newText: '$& new' }, file)).toMatch(/^@@ -18,4 \+18,4 @@[\s\S]*-old\n\+\$& new/);
  expect(previewDiff({ oldText: null, newText: 'mine\n' }, 'theirs\n')).toContain('-theirs\n+mine');
});
