import { describe, expect, onTestFinished, test } from 'vitest';
import { anthropic } from '../../../../e2e/support/strict/anthropic.ts';
import { chunk } from '../../../../e2e/support/strict/chat.ts';
import { KEY, MODELS, startKeylessServer } from '../../../../e2e/support/strict/server.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { beginTurn } from '../../store/tables/tasks.ts';
import { addCompactionRequest } from '../history/compaction-requests.ts';
import { connectChatCompletions } from '../llm/providers/compatible.ts';
import { call, openHarness, runs } from '../testing/harness.ts';
import { getTurnLimits, setTurnLimits } from './limits.ts';

const [ANTHROPIC, OPENAI, GOOGLE, COMPATIBLE] = MODELS;
const delegations = (count) => ({
  calls: Array.from({ length: count }, (_, at) => call('delegate', { prompt: `Part ${at}` })),
});

/** The list prices of the mock's models, for a million tokens sent, read from the cache and written. */
const RATES = { anthropic: [3, 0.3, 15], openai: [1.25, 0.125, 10] };

function costOf(requests, rates?) {
  const costs = requests.map(({ format, usage: { input, cached, output } }) => {
    const [sent, read, written] = rates ?? RATES[format];
    return ((input - cached) * sent + cached * read + output * written) / 1e6;
  });
  return costs.reduce((sum, each) => sum + each, 0);
}

const near = (usd) => expect.closeTo(usd, 8);
const askPrice = ({ models, variables }, params) =>
  models.price({ provider: 'compatible', name: 'qwen3', ...params }, variables, NEVER_ABORTED);

/** A reply of Anthropic's with the given counts. */
function withClaudeUsage(usage) {
  const { body, end } = anthropic.events({ text: 'Done.', calls: [] }, { input: 1, cached: 0, output: 1 }, {}, {});
  body[0].message.usage = end[0].usage = usage;
  return { events: [...body, ...end] };
}

function withOpenRouterUsage(more, delta = { content: 'Done.' }) {
  const usage = { prompt_tokens: 1000, completion_tokens: 10, total_tokens: 1010, ...more };
  return { events: [chunk(delta), { ...chunk({}, 'stop'), usage }, '[DONE]'] };
}

const openOpenRouter = () => openHarness(COMPATIBLE, { product: 'OpenRouter' });

describe('the cost', () => {
  test('covers subagents, summaries and a change of model, for the task and for its latest turn', async () => {
    const harness = await openHarness(ANTHROPIC, { otherwise: () => 'word '.repeat(1500) });
    const { requests } = harness.strict;
    harness.strict.next(delegations(2));
    await harness.send('Go');
    expect(requests).toHaveLength(4);
    await harness.send('More');
    const earlier = requests.length;
    harness.model = OPENAI;
    await harness.models.save(
      { provider: 'openai', name: 'gpt-5', context: requests[0].tokens + 1500 },
      harness.variables,
    );
    await harness.send('More');
    harness.restart();
    expect(harness.shown('summary')).toHaveLength(1);
    expect(harness.usage()).toMatchObject({
      cost: { usd: near(costOf(requests)), unpriced: 0, listPrice: true },
      turnCost: { usd: near(costOf(requests.slice(earlier))) },
    });
    beginTurn(harness.db, 't');
    expect(harness.usage().turnCost).toEqual({ usd: 0, unpriced: 0, listPrice: false });
  });

  test('counts what is read from the cache and put in it at their own rates', async () => {
    const harness = await openHarness(ANTHROPIC);
    const counts = { input_tokens: 1000, cache_read_input_tokens: 100_000, cache_creation_input_tokens: 10_000 };
    const reply = withClaudeUsage({ ...counts, output_tokens: 100 });
    harness.strict.next(reply, reply);
    await harness.send('Go');
    expect(harness.usage().turnCost.usd).toEqual(near(0.003 + 0.03 + 0.0375 + 0.0015));
    const price = { input: 1, output: 2, cacheWrite: 4 };
    await askPrice(harness, { provider: 'anthropic', name: 'claude-sonnet-4-6', price });
    await harness.send('Again');
    expect(harness.usage().turnCost).toEqual({ usd: near(0.001 + 0.1 + 0.04 + 0.0002), unpriced: 0, listPrice: false });
  });

  test('covers a reply that is thrown away because the context filled up', async () => {
    const harness = await openHarness(ANTHROPIC);
    harness.outcome = () => ({ state: 'done', output: 'log line\n'.repeat(500) });
    harness.strict.next(runs('ls'), { text: 'Half', finish: 'model_context_window_exceeded', tokens: 9000 });
    await harness.send('Go');
    expect([harness.shown('assistant'), harness.usage().cost.usd]).toEqual([
      ['Done.'],
      near(costOf(harness.strict.requests)),
    ]);
  });

  test('is unknown without a price, and a price that is given later counts only from then on', async () => {
    const harness = await openHarness(COMPATIBLE);
    await harness.send('Go');
    expect(harness.usage().cost).toEqual({ usd: null, unpriced: 1, listPrice: false });
    await askPrice(harness, { price: { input: 2, output: 8, cacheRead: 1 } });
    await harness.send('Again');
    await askPrice(harness, { price: null });
    const usd = near(costOf([harness.last()], [2, 1, 8]));
    expect(harness.usage()).toMatchObject({ cost: { usd, unpriced: 1 }, turnCost: { usd, unpriced: 0 } });
  });

  test("is what OpenRouter reports, with the other provider's bill where the key is the user's own", async () => {
    const harness = await openOpenRouter();
    await askPrice(harness, { price: { input: 1000, output: 0 } });
    const upstream = { cost_details: { upstream_inference_cost: 0.2 } };
    for (const [reported, usd] of [
      [{ cost: 0.25, is_byok: false, ...upstream }, 0.25],
      [{ cost: 0.01, is_byok: true, ...upstream }, 0.21],
      [{ cost: 0 }, 0],
      [{ cost: -5 }, 1],
    ]) {
      harness.strict.next(withOpenRouterUsage(reported));
      await harness.send('Go');
      expect(harness.usage().turnCost.usd).toEqual(near(usd));
    }
  });
});

test("a model is free only in a known program on this computer, and a user's price holds for one address", async () => {
  const harness = await openHarness(COMPATIBLE);
  const [ollama, proxy] = [await startKeylessServer({ '/api/ps': { models: [] } }), await startKeylessServer({})];
  onTestFinished(() => Promise.all([ollama.stop(), proxy.stop()]));
  const sourceAt = async ({ url }, more = {}) => (await askPrice(harness, { url: `${url}/v1`, ...more })).source;
  await askPrice(harness, { price: { input: 0, output: 0 } });
  expect(await sourceAt(harness.strict)).toBe('user');
  expect(await sourceAt(ollama)).toBe('local');
  expect(await sourceAt(ollama, { name: 'gpt-oss:120b-cloud' })).toBe(null);
  expect(await sourceAt(proxy)).toBe(null);
});

test.each([
  ['on this computer is free', undefined, { usd: 0, unpriced: 0 }],
  ["in Ollama's cloud is not free, whatever its name", 'https://cloud.test:443', { usd: null, unpriced: 1 }],
])("Ollama's model %s", async (_name, remoteHost, cost) => {
  const harness = await openHarness(COMPATIBLE, { product: 'Ollama', remoteHost });
  await harness.send('Go');
  expect(harness.usage().cost).toMatchObject(cost);
});

describe('a limit on cost', () => {
  test('for all tasks holds for a task with other limits of its own, until that task sets or lifts it', async () => {
    const { db } = await openHarness(ANTHROPIC);
    setTurnLimits(db, 't', { steps: 5 });
    setTurnLimits(db, null, { cost: 2 });
    const costs = [undefined, 9, null, 'default'].map((cost) => setTurnLimits(db, 't', { cost }).cost);
    expect([costs, getTurnLimits(db, null).cost]).toEqual([[2, 9, null, 2], 2]);
  });

  test('is passed by one request at most with 16 subagents, outlasts a restart, and starts again at Continue', async () => {
    const harness = await openHarness(ANTHROPIC, { otherwise: () => runs('again') });
    const { requests } = harness.strict;
    setTurnLimits(harness.db, null, { cost: 0.1 });
    harness.strict.next(delegations(16));
    const paused = { code: 'cost_limit', message: expect.stringContaining('at list prices and your limit is $0.10') };
    await expect(harness.send('Go')).rejects.toMatchObject(paused);
    const count = requests.length;
    expect([costOf(requests.slice(0, -1)) < 0.1, costOf(requests) >= 0.1]).toEqual([true, true]);
    harness.restart();
    await expect(harness.resume()).rejects.toMatchObject(paused);
    expect(requests).toHaveLength(count);
    await expect(harness.continue()).rejects.toMatchObject(paused);
    expect(costOf(requests.slice(count))).toBeGreaterThanOrEqual(0.1);
  });

  test('lets nothing go to a model of unknown price, even after a change of model between two tries', async () => {
    const harness = await openHarness(ANTHROPIC);
    setTurnLimits(harness.db, 't', { cost: 5 });
    harness.strict.next(() => {
      harness.model = COMPATIBLE;
      return { status: 529, message: 'Overloaded' };
    });
    await expect(harness.send('Go')).rejects.toMatchObject({ code: 'price_unknown' });
    await expect(harness.continue()).rejects.toThrow('$5.00 cannot be kept without the price of qwen3');
    expect(harness.strict.requests).toHaveLength(1);
    await askPrice(harness, { price: { input: 1, output: 1 } });
    await harness.continue();
    expect(harness.chat.lastReply('t')).toBe('Done.');
  });

  test.each([
    ['failed', { text: 'Half', finish: 'MALFORMED_FUNCTION_CALL' }],
    ['empty', {}],
  ])('ends the retries of %s replies that are charged for', async (_name, reply) => {
    const harness = await openHarness(GOOGLE, { otherwise: () => ({ ...reply, tokens: 60_000 }) });
    await askPrice(harness, { provider: 'google', name: 'gemini-3-pro-preview', price: { input: 0, output: 10 } });
    setTurnLimits(harness.db, 't', { cost: 1 });
    await expect(harness.send('Go')).rejects.toThrow('The turn has cost $1.20 and your limit is $1.00');
    expect(harness.strict.requests).toHaveLength(2);
  });

  test('keeps /compact from a model of unknown price, and does not pause a turn that has no work left', async () => {
    const harness = await openHarness(COMPATIBLE);
    const { db, chat, strict } = harness;
    strict.next(() => {
      setTurnLimits(db, 't', { cost: 5 });
      addCompactionRequest(db, chat, chat.addPrompt('t', 'main', '/compact', 'queued'));
      return 'Done.';
    });
    await harness.send('Go');
    const refusal = expect.stringMatching(/price of qwen3, so nothing was summarised.*send \/compact again\.$/);
    expect([strict.requests.length, harness.shown('notice')]).toEqual([1, [refusal]]);
  });

  test('trusts OpenRouter to report, and pauses after a reply for which it did not', async () => {
    const harness = await openOpenRouter();
    setTurnLimits(harness.db, 't', { cost: 5 });
    const calling = (id) => ({
      tool_calls: [{ index: 0, id, type: 'function', function: { name: 'bash', arguments: '{"command":"ls"}' } }],
    });
    harness.strict.next(withOpenRouterUsage({ cost: 1 }, calling('a')), withOpenRouterUsage({}, calling('b')));
    await expect(harness.send('Go')).rejects.toThrow('The cost of 1 request is unknown');
    expect(harness.strict.requests).toHaveLength(2);
  });
});

test("Guesthouse's own local model costs nothing, and runs under a limit on cost", async () => {
  const connect = async (connecting) =>
    connectChatCompletions({ ...connecting, endpoint: { url: `${harness.strict.url}/v1`, key: KEY } }, 50_000);
  const harness = await openHarness('local/small', { providers: { local: { label: 'this computer', connect } } });
  setTurnLimits(harness.db, 't', { cost: 0.01 });
  harness.strict.next(runs('ls'));
  await harness.send('Go');
  expect(harness.usage()).toMatchObject({ requests: 2, cost: { usd: 0, unpriced: 0 } });
});
