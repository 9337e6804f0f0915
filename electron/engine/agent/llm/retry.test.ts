import { describe, expect, onTestFinished, test } from 'vitest';
import { KEY, MODELS, startJsonServer } from '../../../../e2e/support/strict/server.ts';
import { bash, openHarness, runs } from '../testing/harness.ts';
import { parseRetryAfter } from './providers/errors.ts';
import { getRetryDelay, MAX_RETRIES } from './retry.ts';

const [ANTHROPIC, OPENAI, , COMPATIBLE] = MODELS;
const limited = (seconds) => ({ status: 429, message: 'Slow down', headers: { 'retry-after': String(seconds) } });

function shortenStallAfterCall(harness, stallMs) {
  harness.outcome = () => {
    harness.retryTiming.stallMs = stallMs;
    return { state: 'done', output: '' };
  };
}

describe.each(MODELS)('%s', (model) => {
  test.each(['error', 'close', 'drop'])(
    'after a stream that ends in "%s", only the whole reply counts',
    async (fault) => {
      const harness = await openHarness(model);
      harness.strict.next(
        { reasoning: 'Lost', text: 'Lost words', calls: [bash('lost')], fault },
        { ...runs('kept'), text: 'Kept' },
      );
      await harness.send('Go');
      expect(harness.ran).toEqual(['kept']);
      expect(harness.chat.list('t').map(({ text }) => text)).toEqual(['Go', 'I should run kept.', 'Kept', 'Done.']);
      expect(harness.waits).toEqual([{ text: expect.stringContaining('Retry 1 of'), retryAt: expect.any(Number) }]);
      expect(harness.strict.refusals).toEqual([]);
    },
  );

  test('a stream that falls silent is told of, then given up', async () => {
    const harness = await openHarness(model);
    harness.strict.next(runs('ls'), { text: 'Lost words', fault: 'stall' });
    // Only the request that stalls has a short stall timeout.
    shortenStallAfterCall(harness, 500);
    harness.onWait = ({ retryAt }) => retryAt && delete harness.retryTiming.stallMs;
    await harness.send('Go');
    expect(harness.waits[0].text).toBe('Still waiting for the model');
    expect(harness.waits.at(-1).text).toBe('The model sent nothing for 1 s. Retry 1 of 1');
    expect(harness.shown('assistant')).toEqual(['Done.']);
  });

  test('Retry-After is honoured, and Stop ends the wait', async () => {
    const harness = await openHarness(model);
    const start = Date.now();
    harness.strict.next(limited(600));
    harness.onWait = () => setImmediate(harness.abort);
    await expect(harness.send('Go')).rejects.toThrow('Stopped');
    expect(harness.waits[0].text).toBe("The provider's rate limit was reached (429: Slow down). Retry 1 of 8");
    expect(harness.waits[0].retryAt).toBeGreaterThanOrEqual(start + 600_000);
    expect(harness.strict.requests).toHaveLength(1);
  });
});

test('a switch of model ends the wait, and what was typed meanwhile goes along', async () => {
  const harness = await openHarness(ANTHROPIC);
  harness.strict.next(limited(600));
  harness.onWait = () => {
    harness.chat.addPrompt('t', 'main', 'Be brief', 'queued');
    harness.model = OPENAI;
    harness.db.emit({ type: 'task/updated', task: { id: 't', model: OPENAI } });
  };
  await harness.send('Go');
  expect(harness.last()).toMatchObject({ format: 'openai', turns: [{ text: 'Go' }, { text: 'Be brief' }] });
});

test('a model that never speaks is asked once, and one that has spoken twice', async () => {
  const harness = await openHarness(COMPATIBLE, { otherwise: () => new Promise(() => {}) });
  harness.retryTiming.stallMs = 200;
  await expect(harness.send('Go')).rejects.toThrow(/sent nothing for 1 s. Retry, or choose another model.$/);
  expect(harness.waits).toMatchObject([
    { text: 'Still waiting for the model', silence: { since: expect.any(Number) } },
  ]);
  delete harness.retryTiming.stallMs;
  shortenStallAfterCall(harness, 100);
  harness.strict.next(runs('ls'));
  await expect(harness.send('Go')).rejects.toThrow('tried 2 times');
});

test('llama.cpp, which is asked without a limit on silence, gives replies and errors like any server', async () => {
  const harness = await openHarness(COMPATIBLE);
  const events = [{ delta: { content: 'Hello' } }, { delta: {}, finish_reason: 'stop' }];
  const keys = [];
  const server = await startJsonServer(({ body, json, response }) => {
    if (!body) return json({ data: [{ id: 'qwen3', owned_by: 'llamacpp', meta: { n_ctx: 99_000 } }] });
    const count = keys.push(response.req.headers.authorization);
    if (count === 1) return response.destroy();
    if (count === 2) return json({ error: { message: 'Loading' } }, 503);
    response.end(events.map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`).join(''));
  });
  onTestFinished(server.stop);
  harness.variables = { GUESTHOUSE_MODEL_URL: `${server.url}/v1`, GUESTHOUSE_MODEL_KEY: KEY };
  await harness.send('Go');
  expect([harness.shown('assistant'), keys]).toEqual([['Hello'], Array(3).fill(`Bearer ${KEY}`)]);
  expect(harness.waits.map(({ text }) => text).join()).toMatch(/could not be reached.*503: Loading/);
});

test('a switch of model gives up a request that has had no answer', async () => {
  const harness = await openHarness(ANTHROPIC);
  harness.strict.next(() => {
    harness.switchModel(OPENAI);
    return new Promise(() => {});
  });
  await harness.send('Go');
  expect([harness.last().format, harness.shown('assistant'), harness.waits]).toEqual(['openai', ['Done.'], []]);
});

test('a provider that stays down is given up on, sooner if it has never answered', async () => {
  const harness = await openHarness(COMPATIBLE, { otherwise: () => ({ status: 503, message: `Down for ${KEY}` }) });
  harness.retryTiming.backoffMs = 0.01;
  await expect(harness.send('Go')).rejects.toThrow(
    '(503: Down for [the key]). Wait a little, or choose another model. It was tried 9 times.',
  );
  harness.strict.otherwise = () => ({ fault: 'drop' });
  await expect(harness.send('Go')).rejects.toThrow('tried 3 times');
  harness.strict.next(runs('ls'));
  await expect(harness.send('Go')).rejects.toThrow('tried 9 times');
});

test.each([
  [limited(7200), 'model_failed', 'a wait of 120 minutes'],
  [
    { status: 429, body: { error: { message: 'Check your plan', code: 'insufficient_quota' } } },
    'model_no_credit',
    'Check your plan',
  ],
  [{ status: 400, message: 'Your credit balance is too low' }, 'model_no_credit', 'no credit'],
  [{ status: 403, message: 'Region not supported' }, 'model_key_rejected', 'does not allow this'],
  [{ status: 404, message: 'No such model' }, 'model_not_found', 'does not know qwen3'],
  [{ status: 400, message: 'qwen3 does not support tools' }, 'model_failed', 'cannot call tools'],
  [{ status: 422, body: { detail: 'Field x is wrong' } }, 'model_failed', 'Field x is wrong'],
])('%j is not tried again', async (answer, code, words) => {
  const harness = await openHarness(COMPATIBLE);
  harness.strict.next(answer);
  await expect(harness.send('Go')).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
  expect(harness.strict.requests).toHaveLength(1);
});

test("a server's own failure is tried again, whatever words it quotes", async () => {
  const harness = await openHarness(COMPATIBLE);
  harness.strict.next({ status: 500, message: 'Failed to parse the call: convert image.png' });
  await harness.send('Go');
  expect(harness.chat.lastReply('t')).toBe('Done.');
});

test.each([
  [{ 'retry-after': '7' }, '', 7000],
  [{ 'retry-after': '7', 'retry-after-ms': '6500' }, '', 6500],
  [{ 'retry-after': 'Thu, 01 Jan 1970 00:01:00 GMT' }, '', 50_000],
  [{ 'retry-after': 'Thu, 01 Jan 1970 00:00:01 GMT' }, '', 0],
  [{}, '{"retryDelay": "34.5s"}', 34_500],
  [{ 'retry-after': '-3' }, '', null],
  [{ 'retry-after': 'soon' }, '', null],
  [{}, '', null],
])('the wait in %j %s is %s', (headers, body, wait) => expect(parseRetryAfter(headers, body, 10_000)).toBe(wait));

test('waits double, up to a minute', () => {
  for (const [index, most] of [1, 2, 4, 8, 16, 32, 60, 60].entries()) {
    const { milliseconds, retries } = getRetryDelay({ remedy: 'wait' }, index + 1, {
      backoffMs: 1000,
      hasAnswered: true,
    });
    expect([milliseconds >= most * 750, milliseconds <= most * 1000, retries]).toEqual([true, true, MAX_RETRIES]);
  }
});

test('a request that is over a limit per minute by itself is shortened, not waited for', async () => {
  const harness = await openHarness('openai/gpt-5');
  harness.strict.next({
    status: 429,
    message: 'Request too large on tokens per min (TPM): Limit 30000, Requested 41234.',
  });
  await harness.send('Go');
  expect([harness.waits, harness.usage().context.size]).toEqual([[], 30_000]);
});

test('a call whose end could not be saved is not run again, and holds up nothing', async () => {
  const harness = await openHarness('openai/gpt-5');
  harness.strict.next(runs('once'));
  harness.outcome = () => {
    harness.db.run('PRAGMA query_only = ON');
    return { state: 'done', output: '' };
  };
  await expect(harness.send('Go')).rejects.toThrow('readonly');
  harness.db.run('PRAGMA query_only = OFF');
  await harness.resume();
  expect([harness.ran, harness.gate.actions.listByTask('t').map(({ state }) => state)]).toEqual([
    ['once'],
    ['unknown'],
  ]);
});

test('a reply with an endless run of calls is given up before any is written down', async () => {
  const harness = await openHarness('openai/gpt-5');
  harness.strict.next(runs(...Array.from({ length: 300 }, (_, at) => `echo ${at}`)));
  await expect(harness.send('Go')).rejects.toThrow('over 256 calls');
  expect(harness.gate.actions.listByTask('t')).toEqual([]);
});
