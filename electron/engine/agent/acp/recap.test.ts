import { expect, test } from 'vitest';
import { estimateTokens } from '../llm/tokens.ts';
import { buildRecap } from './recap.ts';

test('a recap that is too long keeps the first request and the latest entries, in order', () => {
  const messages = Array.from({ length: 500 }, (_, index) => ({
    ...{ position: 2 * index, role: index % 2 ? 'assistant' : 'user' },
    ...{ text: `message ${index}.`, content: `message ${index}.` },
  }));
  const call = { position: 997, tool: 'bash', arguments: { command: 'ls' }, state: 'done', output: 'a.txt' };
  const recap = buildRecap(messages, [call], 300);
  expect(recap).toMatch(/^The user: message 0\.\n\n\[\d+ entries are left out here\.\]/);
  expect(recap).toMatch(/message 498\.\n\nYour call bash \{"command":"ls"\}: done\. a\.txt\n\nYou: message 499\.$/);
  expect(estimateTokens(recap)).toBeLessThan(400);
});

test('a long request is kept whole while there is room for it', () => {
  const content = Array.from({ length: 2000 }, (_, index) => `point ${index}.`).join(' ');
  expect(buildRecap([{ position: 1, role: 'user', text: content, content }], [], 32_000)).toBe(`The user: ${content}`);
});
