import { expect, test } from 'vitest';
import { chunk } from '../../../../../e2e/support/strict/chat.ts';
import { bash, call, openHarness, resultsIn, runs } from '../../testing/harness.ts';
import { isOpenRouterUrl } from './openrouter.ts';

const GEMINI = 'compatible/google/gemini-3-pro-preview';
const CLAUDE = 'compatible/anthropic/claude-sonnet-4.6';
const openRouter = (model) => openHarness(model, { product: 'OpenRouter' });

test('Gemini gets its signatures back, also after a restart', async () => {
  const harness = await openRouter(`${GEMINI}:nitro`);
  harness.strict.next(runs('one', 'two'), { calls: [bash('three')] });
  await harness.send('Go');
  harness.restart();
  await harness.send('Thanks');
  expect(harness.last().turns.flatMap(({ signature }) => signature ?? [])).toEqual(['sig0', 'sig1']);
  expect([harness.strict.refusals, harness.shown('reasoning')]).toEqual([[], ['I should run one,two.']]);
  expect(harness.usage()).toMatchObject({ estimated: false, context: { size: 200_000, assumed: false } });
  expect(harness.last().body.cache_control).toBeUndefined();
});

test('Claude is asked to cache', async () => {
  const harness = await openRouter(CLAUDE);
  harness.strict.next(runs('ls'));
  await harness.send('Go');
  expect(harness.usage().cached).toBe(100);
});

test.each([
  ['an error', { fault: 'error' }, '502: Overloaded'],
  ['the finish reason "error"', { finish: 'error' }, 'broke off (error)'],
  ['no finish reason', { fault: 'close' }, 'ended early'],
  ['a lost connection', { fault: 'drop' }, 'broke off'],
  [
    'an error in a choice',
    { events: [{ choices: [{ delta: {}, error: { code: 502, message: 'Lost it' } }] }] },
    '502: Lost it',
  ],
])('a stream that ends with %s is tried again, and none of its calls run', async (_name, ending, words) => {
  const harness = await openRouter(CLAUDE);
  harness.strict.next({ text: 'Lost', calls: [bash('lost')], ...ending }, runs('kept'));
  await harness.send('Go');
  expect([harness.ran, harness.shown('assistant')]).toEqual([['kept'], ['Done.']]);
  expect(harness.waits[0].text).toContain(words);
});

test("the provider's own error is shown and acted on, before and during a stream", async () => {
  const harness = await openRouter(CLAUDE);
  const error = { code: 400, message: 'Provider returned error', metadata: { raw: 'Field x is wrong' } };
  harness.strict.next({ status: 400, message: 'Field y is wrong' }, { events: [{ ...chunk({}, 'error'), error }] });
  await expect(harness.send('Go')).rejects.toThrow('(400: Field y is wrong)');
  await expect(harness.send('Go')).rejects.toThrow('(400: Field x is wrong)');
  harness.strict.next({ status: 400, message: 'prompt is too long: 60000 tokens > 50000 maximum' });
  await harness.send('Go');
  expect(harness.usage().context.size).toBe(50_000);
});

test.each([{}, { length: true }, { finish: 'stop' }])(
  'broken arguments never run, and the model is told (%j)',
  async (ending) => {
    const harness = await openRouter(CLAUDE);
    harness.strict.next({ calls: [bash('whole'), call('bash', '{"command": "rm -r build/te')], ...ending });
    await harness.send('Go');
    expect(resultsIn(harness.last())).toEqual([
      'Output of whole',
      expect.stringContaining('not a complete JSON object'),
    ]);
  },
);

test('is known by its address even when its list of models cannot be had', () => {
  const urls = [
    'https://openrouter.ai/api/v1',
    'https://eu.openrouter.ai/api/v1',
    'https://openrouter.ai.example.test/v1',
  ];
  expect(urls.map(isOpenRouterUrl)).toEqual([true, true, false]);
});
