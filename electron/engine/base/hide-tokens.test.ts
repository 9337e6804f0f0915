import { expect, test } from 'vitest';
import { createRedactor } from '../doctor/redact.ts';
import { makeSignIns } from '../folders/testing/sign-ins.ts';
import { hideTokens, TokenHider } from './hide-tokens.ts';

const { tokens, files } = makeSignIns();
const listVisible = (text) => Object.values(tokens).filter((token) => text.includes(token.slice(-30, -10)));

test("the vendors' files show no token, also inside JSON, which stays valid", () => {
  const text = Object.values(files).join('\n');
  expect(listVisible(text)).toHaveLength(5);
  expect(listVisible(hideTokens(text))).toEqual([]);
  expect(JSON.parse(hideTokens(JSON.stringify({ text }))).text).toBe(hideTokens(text));
});

test.each([1, 3, 40])('text that arrives in pieces of %i is hidden like the whole', (size) => {
  const text = `Here: ${Object.values(files).join(' and ')} Done.`;
  const hider = new TokenHider();
  const pieces = text.match(new RegExp(`.{1,${size}}`, 'g'));
  expect(pieces.map((piece) => hider.push(hideTokens(piece))).join('')).toBe(hideTokens(text));
});

test('ordinary text is left alone', () => {
  const text = '{"access": "read-and-write-everything", "refresh_token": "your-token-goes-here"} 1//0 sk-ant-oat01-...';
  expect(hideTokens(text)).toBe(text);
  const hider = new TokenHider();
  expect(['It says [hidden]', 'word'].map((piece) => hider.push(piece)).join('')).toBe('It says [hidden]word');
});

test("doctor's report hides each form of token", () => {
  expect(listVisible(createRedactor([])(Object.values(tokens).join(' ')))).toEqual([]);
});
