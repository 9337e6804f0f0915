import { describe, expect, test, vi } from 'vitest';
import { setTurnLimits } from '../../loop/limits.ts';
import { buildRequest, openRelay } from '../../testing/relay.ts';
import { estimateJsonTokens } from './estimate.ts';
import { UsageMeter } from './meter.ts';
import { MAX_PARALLEL_REQUESTS } from './service.ts';

function measure(format, events, reportsCost = false) {
  const meter = new UsageMeter(format);
  for (const event of events) meter.read(event);
  const { tokens, billing, isEstimated } = meter.total(77, reportsCost);
  return { ...tokens, ...billing, isEstimated };
}

describe('counting', () => {
  const details = { cached_tokens: 60, cache_write_tokens: 30 };
  const anthropic = {
    input_tokens: 10,
    cache_read_input_tokens: 60,
    cache_creation_input_tokens: 30,
    output_tokens: 1,
  };
  const responses = { input_tokens: 100, input_tokens_details: details, output_tokens: 5 };
  const chat = { prompt_tokens: 100, prompt_tokens_details: details, completion_tokens: 5 };
  const start = { type: 'message_start', message: { usage: anthropic } };

  test.each([
    ['messages', [start, { type: 'message_delta', usage: { input_tokens: null, output_tokens: 5 } }]],
    ['messages', [{ type: 'message', usage: { ...anthropic, output_tokens: 5 } }]],
    [
      'messages',
      [
        {
          usage: {
            ...anthropic,
            input_tokens: 4,
            iterations: [{ type: 'compaction', input_tokens: 6, output_tokens: 4 }],
          },
        },
      ],
    ],
    ['responses', [{ type: 'response.completed', response: { usage: responses } }]],
    ['responses', [{ object: 'response.compaction', usage: responses }]],
    [
      'chat',
      [
        { choices: [], usage: null },
        { choices: [], usage: { ...chat, cost: 3 } },
      ],
    ],
  ])('%s: cache reads and writes are part of the input (%#)', (format, events) => {
    expect(measure(format, events)).toEqual({
      input: 100,
      cached: 60,
      cacheWrite: 30,
      output: 5,
      reportedCost: null,
      isEstimated: false,
    });
  });

  test("Gemini's thoughts are output", () => {
    const usageMetadata = {
      promptTokenCount: 100,
      cachedContentTokenCount: 60,
      candidatesTokenCount: 2,
      thoughtsTokenCount: 3,
    };
    expect(measure('gemini', [{ candidates: [{ finishReason: 'STOP' }], usageMetadata }])).toMatchObject({
      input: 100,
      cached: 60,
      output: 5,
      isEstimated: false,
    });
  });

  test("OpenRouter's cost includes what the user's own key is billed", () => {
    const usage = { ...chat, cost: 0.25, cost_details: { upstream_inference_cost: 2 } };
    expect(measure('chat', [{ usage }], true).reportedCost).toBe(0.25);
    expect(measure('chat', [{ usage: { ...usage, is_byok: true } }], true).reportedCost).toBe(2.25);
  });

  test('counts that are missing or make no sense are estimated', () => {
    const text = 'word '.repeat(50);
    expect(measure('messages', [start, { delta: { text } }])).toMatchObject({
      input: 100,
      output: 50,
      isEstimated: true,
    });
    const events = [
      { type: 'response.output_text.delta', delta: text },
      { type: 'response.output_text.done', text },
    ];
    expect(measure('responses', events)).toMatchObject({ input: 77, output: 50, isEstimated: true });
    expect(measure('chat', [{ usage: { prompt_tokens: -5, completion_tokens: 'x' } }])).toMatchObject({
      input: 77,
      output: 0,
      isEstimated: true,
    });
  });

  test('a picture is not estimated by its length', () => {
    const data = 'Ab1'.repeat(100_000);
    expect(
      estimateJsonTokens([{ media_type: 'image/png', data }, { url: `data:image/png;base64,${data}` }]),
    ).toBeLessThan(4000);
  });

  test('a request is counted when the agent hangs up, and when the turn ends first', async () => {
    const relay = await openRelay('openai/gpt-5', 'responses');
    const { harness, strict, open, service } = relay;
    strict.otherwise = { text: 'So far', fault: 'stall' };
    await (await open()).body.cancel();
    await vi.waitUntil(() => !service.isBusy);
    expect(harness.usage()).toMatchObject({ requests: 1, estimated: true });
    const reading = (await open()).text();
    service[Symbol.dispose]();
    expect([harness.usage().requests, relay.usageUpdates]).toEqual([2, 2]);
    await expect(reading).rejects.toThrow();
    expect(harness.usage().cost.usd).toBeGreaterThan(0);
  });

  test('the context meter ignores a side request, and a client that asked for no counts gets none', async () => {
    const { send, harness } = await openRelay('compatible/qwen3', 'chat');
    expect((await send(buildRequest('chat', 'word '.repeat(500)))).text).not.toContain('prompt_tokens');
    const { context } = harness.usage();
    await send(buildRequest('chat', 'Write a title', { tools: [] }));
    expect(harness.usage()).toMatchObject({ requests: 2, estimated: false, context });
  });
});

describe('limits', () => {
  test('parallel requests do not pass the limit on steps, and the next turn goes on', async () => {
    const { send, begin, harness, strict, ended } = await openRelay('openai/gpt-5', 'responses');
    setTurnLimits(harness.db, 't', { steps: 3 });
    await Promise.all(Array.from({ length: 12 }, () => send()));
    expect([strict.requests.length, ended]).toMatchObject([3, [{ code: 'step_limit' }]]);
    begin();
    expect((await send()).status).toBe(200);
  });

  test.each([
    [{ tokens: 2500 }, 'token_limit'],
    [{ cost: 0.025 }, 'cost_limit'],
  ])('parallel requests pass %j by no more than one request', async (limit, code) => {
    const { send, harness, strict, ended } = await openRelay('openai/gpt-5', 'responses');
    strict.otherwise = { text: 'Hi', tokens: 1000 };
    setTurnLimits(harness.db, 't', limit);
    await send();
    await Promise.all(Array.from({ length: 12 }, () => send()));
    expect([strict.requests.length, ended]).toMatchObject([3, [{ code }]]);
  });

  test('a limit on cost stops a model without a price before its first request', async () => {
    const { send, harness, seen, ended } = await openRelay('openai/unheard-of', 'responses', { upstream: () => {} });
    setTurnLimits(harness.db, 't', { cost: 1 });
    await send();
    expect([seen, ended]).toMatchObject([[], [{ code: 'price_unknown' }]]);
  });

  test('only so many requests are at the provider at once', async () => {
    const held = [];
    let most = 0;
    const upstream = ({ json }) => {
      most = Math.max(most, held.push(json));
      if (held.length === MAX_PARALLEL_REQUESTS) setTimeout(() => held.splice(0).map((answer) => answer({})), 50);
    };
    const { send } = await openRelay('openai/gpt-5', 'responses', { upstream });
    await Promise.all(Array.from({ length: 2 * MAX_PARALLEL_REQUESTS }, () => send()));
    expect(most).toBe(MAX_PARALLEL_REQUESTS);
  });
});
