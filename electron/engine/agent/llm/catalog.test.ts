import { expect, test } from 'vitest';
import { openHarness } from '../testing/harness.ts';
import { findCatalogEntry } from './catalog.ts';

const OPENAI_URL = 'https://api.openai.com/v1';

test.each([
  ['gpt-4o', 128_000],
  ['gpt-4.1', 1_000_000],
  ['o3', 200_000],
  ['gpt-5', 272_000],
  ['gpt-5-2025-08-07', 272_000],
  ['gpt-5.4', 922_000],
])('%s takes %d tokens of input', async (name, context) => {
  expect(await findCatalogEntry('openai', name, OPENAI_URL)).toMatchObject({ context });
});

test("only a provider's own host counts as its address", async () => {
  const isOwn = async (format, name, url) => (await findCatalogEntry(format, name, url))?.isOwnAddress ?? null;
  expect(await isOwn('openai', 'gpt-5', OPENAI_URL)).toBe(true);
  expect(await isOwn('compatible', 'gpt-5', OPENAI_URL)).toBe(true);
  expect(await isOwn('compatible', 'openai/gpt-5', 'https://openrouter.ai/api/v1')).toBe(true);
  expect(await isOwn('google', 'models/gemini-2.5-pro', 'https://generativelanguage.googleapis.com/v1beta')).toBe(true);
  for (const url of ['https://api.openai.com.gateway.test/v1', 'https://gateway.test/api.openai.com']) {
    expect(await isOwn('openai', 'gpt-5', url)).toBe(false);
    expect(await isOwn('compatible', 'gpt-5', url)).toBe(null);
  }
  expect(await isOwn('google', 'gemini-2.5-pro', 'https://gateway.test/a.googleapis.com/v1beta')).toBe(false);
});

test('a long request is charged at the higher rates throughout, and missing rates are not zero', async () => {
  const entry = await findCatalogEntry('openai', 'gpt-5.4', OPENAI_URL);
  const cost = (input) => entry.calculate({ input, cacheRead: 100_000, cacheWrite: 0, output: 1000 });
  expect(entry).toMatchObject({ price: { input: 2.5, cacheRead: 0.25, output: 15 }, higherAbove: 272_000 });
  expect(cost(200_000)).toBeCloseTo(0.25 + 0.025 + 0.015, 9);
  expect(cost(300_000)).toBeCloseTo(1 + 0.05 + 0.0225, 9);
  expect(await findCatalogEntry('compatible', 'qwen-3-coder-480b', 'https://api.cerebras.ai/v1')).toMatchObject({
    price: null,
  });
});

test("a conversation is compacted below OpenAI's limit on input, and not before it nears that", async () => {
  const harness = await openHarness('openai/gpt-5', { context: 400_000, otherwise: () => 'word '.repeat(26_000) });
  for (let turn = 0; turn < 9; turn++) await harness.send('More');
  expect(Math.max(...harness.strict.requests.map(({ tokens }) => tokens))).toBeGreaterThan(160_000);
  expect([harness.shown('summary').length, harness.strict.refusals]).toEqual([1, []]);
});

test("the catalogue's size gives way to a refusal, and to a larger one that the user sets", async () => {
  const harness = await openHarness('openai/gpt-5', { context: 20_000, otherwise: () => 'word '.repeat(4000) });
  for (let turn = 0; turn < 5; turn++) await harness.send('More');
  expect((await harness.resolve()).contextSize).toBeLessThan(20_000);
  await harness.models.save({ provider: 'openai', name: 'gpt-5', context: 300_000 }, harness.variables);
  expect((await harness.resolve()).contextSize).toBe(300_000);
});
