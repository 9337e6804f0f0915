import { expect, test } from 'vitest';
import { isWaitingForUser } from '../loop/open-calls.ts';
import { deduplicateCalls } from './repair-calls.ts';

const call = (toolCallId, command) => ({ type: 'tool-call', toolCallId, toolName: 'bash', input: { command } });

test('a call that was streamed twice runs once, and no id is used twice', () => {
  const parts = deduplicateCalls(
    [call('a', 'ls'), call('a', 'ls'), call('a', 'pwd'), call('old', 'id'), call('', 'w')],
    [{ content: [call('old', 'id')] }],
  );
  expect(parts.map(({ input }) => input.command)).toEqual(['ls', 'pwd', 'id', 'w']);
  expect(new Set(['old', '', ...parts.map(({ toolCallId }) => toolCallId)]).size).toBe(6);
});

test.each([
  ['', false],
  ['1 main bash pending', true],
  ['1 main bash running, 2 main bash pending', false],
  ['1 main bash pending, 2 main bash approved', true],
  ['1 main delegate running', false],
  ['1 main delegate running, 2 main delegate running, 3 1 bash pending', false],
  ['1 main delegate running, 2 main delegate pending, 3 1 bash pending', true],
])('with the open calls "%s", whether the turn is held is %s', (calls, held) => {
  const open = calls
    .split(', ')
    .map((text) => text.split(' '))
    .map(([id, agent, tool, state]) => ({ id, agent, tool, state }));
  expect(isWaitingForUser(open, 'main')).toBe(held);
});
