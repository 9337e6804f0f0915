import { describe, expect, test } from 'vitest';
import { MODELS } from '../../../../../e2e/support/strict/server.ts';
import { Effort } from '../../../../protocol/effort.ts';
import { openHarness, runs } from '../../testing/harness.ts';
import { getEffort, setEffort } from './setting.ts';

const [ANTHROPIC, , GOOGLE, COMPATIBLE] = MODELS;

/** Runs a turn at each level, and returns what `read` finds in each request. */
async function sendAtEachLevel(harness, read) {
  const sent = {};
  for (const level of Effort.options) {
    setEffort(harness.db, 't', level);
    await harness.send('Go');
    sent[level] = read(harness.last().body);
  }
  expect(harness.strict.refusals).toEqual([]);
  return Effort.options.map((level) => sent[level] ?? '-').join(' ');
}

test('a task follows the effort of all tasks until it has its own', async () => {
  const { db } = await openHarness(COMPATIBLE);
  expect(getEffort(db, 't')).toEqual({ level: 'auto', isDefault: true });
  setEffort(db, 't', 'auto');
  setEffort(db, null, 'high');
  expect(getEffort(db, 't')).toEqual({ level: 'auto', isDefault: false });
  setEffort(db, 't', 'default');
  expect(getEffort(db, 't')).toEqual({ level: 'high', isDefault: true });
});

describe('auto, none, low, medium, high, xhigh and max become', () => {
  const ofOpenAi = (body) => body.reasoning?.effort;
  const ofGoogle = ({ generationConfig: { thinkingConfig } }) => thinkingConfig.thinkingLevel;
  test.each([
    ['openai/gpt-5', 'medium minimal low medium high high high', ofOpenAi],
    ['openai/gpt-5.4', 'medium none low medium high xhigh xhigh', ofOpenAi],
    ['openai/gpt-5-pro', 'high high high high high high high', ofOpenAi],
    ['openai/gpt-4.1', '- - - - - - -', ofOpenAi],
    [
      ANTHROPIC,
      'adaptive disabled low medium high high max',
      (body) => body.output_config?.effort ?? body.thinking.type,
    ],
    ['anthropic/claude-opus-5-5', '- low low medium high xhigh max', (body) => body.output_config?.effort],
    [GOOGLE, '- low low medium high high high', ofGoogle],
    [COMPATIBLE, '- none low medium high xhigh max', (body) => body.reasoning_effort],
  ])('for %s: %s', async (model, expected, read) => {
    expect(await sendAtEachLevel(await openHarness(model), read)).toBe(expected);
  });

  test.each([
    ['OpenRouter', {}, '- none low medium high xhigh max', (body) => body.reasoning?.effort],
    ['Ollama', {}, '- false low medium high high high', (body) => body.think],
    ['Ollama', { capabilities: ['completion', 'tools'] }, '- - - - - - -', (body) => body.think],
  ])('at %s %j: %s', async (product, options, expected, read) => {
    expect(await sendAtEachLevel(await openHarness(COMPATIBLE, { product, ...options }), read)).toBe(expected);
  });

  test('budgets for an older Claude, which leave the room for the reply as it was', async () => {
    const harness = await openHarness('anthropic/claude-haiku-4-5', { thinking: 'enabled' });
    const budgets = await sendAtEachLevel(harness, (body) => body.thinking?.budget_tokens);
    expect(budgets).toBe('8000 - 2000 8000 16000 20000 24000');
    expect(Math.max(...harness.strict.requests.map(({ body }) => body.max_tokens))).toBeLessThanOrEqual(40_000);
  });
});

test('a model that reasons only when it is sent an effort does so by default', async () => {
  const harness = await openHarness('openai/gpt-5.1', { otherwise: () => ({ reasoning: 'Hm.', text: 'Yes' }) });
  await harness.send('Go');
  setEffort(harness.db, 't', 'none');
  await harness.send('Again');
  expect(harness.shown('reasoning')).toEqual(['Hm.']);
});

test('an account that is refused summaries of reasoning keeps its effort', async () => {
  const refusal = 'Your organization must be verified to generate reasoning summaries.';
  const harness = await openHarness('openai/gpt-5.1', { refuses: ({ body }) => body.reasoning.summary && refusal });
  await harness.send('Go');
  expect([harness.last().body.reasoning, harness.strict.refusals]).toEqual([{ effort: 'medium' }, [refusal]]);
});

test('an older Claude is not made to think in a run of calls that began without it', async () => {
  const harness = await openHarness('anthropic/claude-haiku-4-5', { thinking: 'enabled' });
  setEffort(harness.db, 't', 'none');
  harness.strict.next(() => {
    setEffort(harness.db, 't', 'high');
    return { calls: runs('ls').calls };
  });
  await harness.send('Go');
  expect([harness.last().body.thinking, harness.strict.refusals]).toEqual([undefined, []]);
});

describe('a refused level', () => {
  test.each([
    ['max', ['high'], 'Invalid value for reasoning_effort', 'high', 'goes on with "High"'],
    ['none', ['low'], 'Reasoning is mandatory for this endpoint', 'low', 'goes on with "Low"'],
    ['xhigh', [], '"qwen3" does not support thinking', undefined, 'goes on with its own default'],
    ['low', [], 'Extra inputs are not permitted', undefined, 'goes on with its own default'],
  ])('%s gives way to one that works, and the user is told once', async (level, takes, refusal, sent, notice) => {
    const refuses = ({ body }) => body.reasoning_effort && !takes.includes(body.reasoning_effort) && refusal;
    const harness = await openHarness(COMPATIBLE, { refuses });
    setEffort(harness.db, null, level);
    await harness.send('Go');
    const refused = harness.strict.refusals.length;
    await harness.send('Again');
    expect(harness.strict.requests.map(({ body }) => body.reasoning_effort)).toEqual([sent, sent]);
    expect(harness.strict.refusals).toHaveLength(refused);
    expect(harness.shown('notice')).toEqual([expect.stringContaining(notice)]);
    expect(harness.usage().estimated).toBe(false);
  });

  test.each([
    ['Ollama', (body) => body.think, 'think value "high" is not supported for this model'],
    ['OpenRouter', (body) => body.reasoning, 'Invalid option for reasoning.effort'],
  ])('is left out at %s too', async (product, read, refusal) => {
    const harness = await openHarness(COMPATIBLE, { product, refuses: ({ body }) => read(body) && refusal });
    setEffort(harness.db, null, 'high');
    await harness.send('Go');
    expect([harness.strict.refusals, harness.shown('notice')]).toEqual([
      [refusal],
      [expect.stringContaining('goes on with its own default')],
    ]);
  });

  test('is not blamed for another fault', async () => {
    const harness = await openHarness('compatible/qwen3-thinking', { refuses: () => 'Bad request' });
    setEffort(harness.db, 't', 'max');
    await expect(harness.send('Go')).rejects.toThrow('Bad request');
    harness.strict.refuses = () => null;
    harness.strict.next({ status: 429, message: 'qwen3-thinking is busy' });
    await harness.send('Again');
    expect([harness.last().body.reasoning_effort, harness.shown('notice')]).toEqual(['max', []]);
  });
});
