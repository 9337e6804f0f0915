import { describe, expect, test } from 'vitest';
import { KEY, MODELS } from '../../../e2e/support/strict/server.ts';
import { waitAskedFor } from './providers/trouble.ts';
import { RETRIES, waitAfter } from './retry.ts';
import { bash, openDesk, runs } from './testing/desk.ts';

const [ANTHROPIC, OPENAI, , COMPATIBLE] = MODELS;
const limited = (seconds) => ({ status: 429, message: 'Slow down', headers: { 'retry-after': String(seconds) } });

describe.each(MODELS)('%s', (model) => {
  test.each(['error', 'close', 'drop'])(
    'after a stream that ends in "%s", only the whole reply counts',
    async (fault) => {
      const desk = await openDesk(model);
      desk.strict.next(
        { reasoning: 'Lost', text: 'Lost words', calls: [bash('lost')], fault },
        { ...runs('kept'), text: 'Kept' },
      );
      await desk.send('Go');
      expect(desk.ran).toEqual(['kept']);
      expect(desk.chat.list('t').map(({ text }) => text)).toEqual(['Go', 'I should run kept.', 'Kept', 'Done.']);
      expect(desk.waits).toEqual([{ text: expect.stringContaining('Retry 1 of'), retryAt: expect.any(Number) }]);
      expect(desk.strict.refusals).toEqual([]);
    },
  );

  test('a stream that falls silent is told of, then given up', async () => {
    const desk = await openDesk(model);
    desk.pace.stallMs = 500;
    desk.strict.next({ text: 'Lost words', fault: 'stall' });
    // Only the first attempt has a short stall timeout.
    desk.onWait = ({ retryAt }) => retryAt && desk.strict.requests.length > 0 && delete desk.pace.stallMs;
    await desk.send('Go');
    expect(desk.waits[0].text).toBe('Still waiting for the model');
    expect(desk.waits.at(-1).text).toContain('nothing came for 1 s');
    expect(desk.shown('assistant')).toEqual(['Done.']);
  });

  test('Retry-After is honoured, and Stop ends the wait', async () => {
    const desk = await openDesk(model);
    const start = Date.now();
    desk.strict.next(limited(600));
    desk.onWait = () => setImmediate(desk.abort);
    await expect(desk.send('Go')).rejects.toThrow('Stopped');
    expect(desk.waits[0].text).toBe("The provider's rate limit was reached (429: Slow down). Retry 1 of 8");
    expect(desk.waits[0].retryAt).toBeGreaterThanOrEqual(start + 600_000);
    expect(desk.strict.requests).toHaveLength(1);
  });
});

test('a switch of model ends the wait, and what was typed meanwhile goes along', async () => {
  const desk = await openDesk(ANTHROPIC);
  desk.strict.next(limited(600));
  desk.onWait = () => {
    desk.chat.addPrompt('t', 'main', 'Be brief', 'queued');
    desk.model = OPENAI;
    desk.db.emit({ type: 'task/updated', task: { id: 't', model: OPENAI } });
  };
  await desk.send('Go');
  expect(desk.last()).toMatchObject({ format: 'openai', turns: [{ text: 'Go' }, { text: 'Be brief' }] });
});

test('a provider that stays down is given up on, sooner if it has never answered', async () => {
  const desk = await openDesk(COMPATIBLE, { otherwise: () => ({ status: 503, message: `Down for ${KEY}` }) });
  desk.pace.backoffMs = 0.01;
  await expect(desk.send('Go')).rejects.toThrow(
    '(503: Down for [the key]). Wait a little, or choose another model. It was tried 9 times.',
  );
  desk.strict.otherwise = () => ({ fault: 'drop' });
  await expect(desk.send('Go')).rejects.toThrow('tried 3 times');
  desk.strict.next(runs('ls'));
  await expect(desk.send('Go')).rejects.toThrow('tried 9 times');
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
  const desk = await openDesk(COMPATIBLE);
  desk.strict.next(answer);
  await expect(desk.send('Go')).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
  expect(desk.strict.requests).toHaveLength(1);
});

test("a server's own failure is tried again, whatever words it quotes", async () => {
  const desk = await openDesk(COMPATIBLE);
  desk.strict.next({ status: 500, message: 'Failed to parse the call: convert image.png' });
  await desk.send('Go');
  expect(desk.chat.reply('t')).toBe('Done.');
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
])('the wait in %j %s is %s', (headers, body, wait) => expect(waitAskedFor(headers, body, 10_000)).toBe(wait));

test('waits double, up to a minute', () => {
  for (const [index, most] of [1, 2, 4, 8, 16, 32, 60, 60].entries()) {
    const { milliseconds, retries } = waitAfter({ remedy: 'wait' }, index + 1, { backoffMs: 1000, hasAnswered: true });
    expect([milliseconds >= most * 750, milliseconds <= most * 1000, retries]).toEqual([true, true, RETRIES]);
  }
});

test('a request that is over a limit per minute by itself is shortened, not waited for', async () => {
  const desk = await openDesk('openai/gpt-5');
  desk.strict.next({
    status: 429,
    message: 'Request too large on tokens per min (TPM): Limit 30000, Requested 41234.',
  });
  await desk.send('Go');
  expect([desk.waits, desk.usage().context.size]).toEqual([[], 30_000]);
});

test('a call whose end could not be saved is not run again, and holds up nothing', async () => {
  const desk = await openDesk('openai/gpt-5');
  desk.strict.next(runs('once'));
  desk.outcome = () => {
    desk.db.run('PRAGMA query_only = ON');
    return { state: 'done', output: '' };
  };
  await expect(desk.send('Go')).rejects.toThrow('readonly');
  desk.db.run('PRAGMA query_only = OFF');
  await desk.resume();
  expect([desk.ran, desk.gate.actions.ofTask('t').map(({ state }) => state)]).toEqual([['once'], ['unknown']]);
});

test('a reply with an endless run of calls is given up before any is written down', async () => {
  const desk = await openDesk('openai/gpt-5');
  desk.strict.next(runs(...Array.from({ length: 300 }, (_, at) => `echo ${at}`)));
  await expect(desk.send('Go')).rejects.toThrow('over 256 calls');
  expect(desk.gate.actions.ofTask('t')).toEqual([]);
});
