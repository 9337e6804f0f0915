import { expect, test } from 'vitest';
import { checkToolExists, describeMissingTool } from './tool-rules.ts';

const rule = (effect, pattern) => ({ effect, kind: 'tool', pattern });

test.each([
  ['deny', 'writefile', 'Did you mean "write_file"?'],
  ['allow', 'Bash', 'Did you mean "bash"?'],
  ['deny', 'mcp__github', 'Did you mean "mcp__github__*"?'],
  ['deny', 'curl', 'A program takes a command rule'],
  ['ask', 'wirte_*', 'No tool matches'],
  ['deny', 'route:', 'No tool matches'],
])('%s tool %s is refused: %s', (effect, pattern, words) => {
  expect(() => checkToolExists(rule(effect, pattern))).toThrow(words);
});

test.each([
  ...['*', 'Bash', 'write_*', 'apply', 'agent_tool', 'mcp*', 'mcp__git*', 'route:*'].map((pattern) => [pattern, null]),
  ['mcp__GitHub__*', null],
  ['route:api.test', null],
  ['propose_plan', 'Rules do not apply to plans. Only you can accept one.'],
  ['mcp__githb__*', 'No MCP server has this name now.'],
  ['route:other.test', 'No route has this name now.'],
])('deny tool %s is accepted, with the note: %s', (pattern, note) => {
  checkToolExists(rule('deny', pattern));
  expect(describeMissingTool(rule('deny', pattern), { servers: ['github'], routes: ['api.test'] })).toBe(note);
});
