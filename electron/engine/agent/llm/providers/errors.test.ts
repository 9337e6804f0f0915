import { describe, expect, test } from 'vitest';
import { KEY, MODELS } from '../../../../../e2e/support/strict/server.ts';
import { NEVER_ABORTED } from '../../../base/abort.ts';
import { bash, openHarness, runs } from '../../testing/harness.ts';

const [ANTHROPIC, , GOOGLE, COMPATIBLE] = MODELS;

describe('an Anthropic key that belongs to no single workspace', () => {
  const workspace = 'wrkspc_01';
  const choice = { provider: 'anthropic', name: 'claude-sonnet-4-6' };
  const advice = { code: 'model_key_rejected', message: expect.stringMatching(/--workspace.*ANTHROPIC_WORKSPACE_ID/) };

  test('is explained without the right id, and works with the variable', async () => {
    const harness = await openHarness(ANTHROPIC, { workspace });
    await expect(harness.models.list(choice, harness.variables, NEVER_ABORTED)).rejects.toMatchObject(advice);
    await expect(harness.send('Go')).rejects.toMatchObject(advice);
    harness.variables.ANTHROPIC_WORKSPACE_ID = 'wrkspc_other';
    await expect(harness.send('Go')).rejects.toMatchObject(advice);
    harness.variables.ANTHROPIC_WORKSPACE_ID = workspace;
    await harness.send('Go');
    expect(harness.usage().context).toMatchObject({ size: 200_000, assumed: false });
    harness.model = COMPATIBLE;
    await harness.send('Go');
    expect(JSON.stringify(harness.last().headers)).not.toContain(workspace);
  });

  test('works with a stored id, which wins over the variable and does not follow to another address', async () => {
    const harness = await openHarness(ANTHROPIC, { workspace });
    const server = { ...choice, server: 'work', url: harness.strict.url, key: KEY };
    await harness.models.test({ ...server, workspace }, {}, NEVER_ABORTED);
    await harness.models.save(server, {});
    await harness.models.save({ ...choice, workspace }, {});
    await expect(harness.models.editServer({ server: 'work', key: '', workspace: 'a\nb' })).rejects.toThrow('one word');
    await harness.models.editServer({ server: 'work', name: 'office' });
    harness.restart();
    harness.variables.ANTHROPIC_WORKSPACE_ID = 'wrkspc_other';
    await harness.send('Go');
    expect(harness.last().headers['anthropic-workspace-id']).toBe(workspace);

    await harness.models.editServer({ server: 'office', url: 'https://gateway.test' });
    expect((await harness.models.settings({})).servers[0].workspace).toBeUndefined();
    await expect(harness.models.addServer({ provider: 'openai', server: 'x', workspace })).rejects.toThrow(
      'Only an Anthropic',
    );
  });
});

describe('a context that fills up during the reply', () => {
  test.each([
    [ANTHROPIC, () => ({ finish: 'model_context_window_exceeded' })],
    [COMPATIBLE, ({ tokens }) => ({ length: true, tokens: 20_000 - tokens })],
  ])('at %s is compacted, and the reply is asked for again', async (model, ending) => {
    const harness = await openHarness(model, { context: 20_000 });
    harness.outcome = () => ({ state: 'done', output: 'log line\n'.repeat(500) });
    const cutOff = (request) => ({ text: 'Half', calls: [bash('lost')], ...ending(request) });
    harness.strict.next(...[...'abcdef'].map((name) => runs(name)), cutOff);
    await harness.send('Go');
    expect([harness.ran.join(''), harness.shown('assistant'), harness.shown('notice')]).toEqual([
      'abcdef',
      ['Done.'],
      [],
    ]);
    expect(harness.shown('summary')).toHaveLength(1);
  });

  test('is not asked for again if the reply itself took most of it', async () => {
    const harness = await openHarness(COMPATIBLE);
    harness.strict.next(({ tokens }) => ({ text: 'On and on', length: true, tokens: 200_000 - tokens }));
    await harness.send('Go');
    expect(harness.shown('notice')).toEqual([expect.stringContaining('limit on length')]);
  });
});

describe('Google', () => {
  const exhausted = (message, quotaId) => {
    const details = [{ violations: [{ quotaId }] }, { retryDelay: '0s' }];
    return { status: 429, body: { error: { code: 429, status: 'RESOURCE_EXHAUSTED', message, details } } };
  };
  const perMinute = 'GenerateRequestsPerMinutePerProjectPerModel-FreeTier';

  test.each([
    [exhausted('Quota exceeded for metric: free_tier_requests, limit: 0, model: gemini', perMinute), 'no quota'],
    [
      exhausted('You exceeded your current quota', 'GenerateRequestsPerDayPerProjectPerModel-FreeTier'),
      'none left today',
    ],
    [exhausted('Your prepayment credits are depleted.'), 'no credit'],
    [exhausted('Your project has exceeded its monthly spending cap.'), 'no credit'],
  ])('is not asked again after final refusal %#', async (answer, words) => {
    const harness = await openHarness(GOOGLE);
    harness.strict.next(answer);
    await expect(harness.send('Go')).rejects.toMatchObject({
      code: 'model_no_credit',
      message: expect.stringContaining(words),
    });
    expect(harness.strict.requests).toHaveLength(1);
  });

  test('is asked again after a limit per minute', async () => {
    const harness = await openHarness(GOOGLE);
    harness.strict.next(
      exhausted('Quota exceeded for metric: free_tier_requests, limit: 10, model: gemini', perMinute),
    );
    await harness.send('Go');
    expect(harness.chat.lastReply('t')).toBe('Done.');
  });

  test('is asked again after an empty reply, twice at most, and every request is counted', async () => {
    const harness = await openHarness(GOOGLE);
    harness.strict.next(runs('ls'), {}, { reasoning: 'Hm.' }, 'Listed.', {}, {}, {});
    await harness.send('Go');
    expect([harness.shown('assistant'), harness.shown('notice')]).toEqual([['Listed.'], []]);
    await harness.send('Go on');
    expect([harness.shown('notice'), harness.usage().requests]).toEqual([
      [expect.stringContaining('without a word')],
      7,
    ]);
  });
});

test.each(['error', 'network_error', 'insufficient_system_resource', 'abort'])(
  'a reply that ends with the reason "%s" has failed',
  async (finish) => {
    const harness = await openHarness(COMPATIBLE);
    harness.strict.next({ text: 'Lost', calls: [bash('lost')], finish });
    await harness.send('Go');
    expect([harness.ran, harness.shown('assistant')]).toEqual([[], ['Done.']]);
  },
);

test.each([
  'The number of tokens to keep from the initial prompt is greater than the context length (n_keep: 13055>= n_ctx: 9216).',
  'Cannot truncate prompt with n_keep (15028) >= n_ctx (9216)',
  'However, the model is loaded with context length of only 9216 tokens, which is not enough.',
])("LM Studio's context size is read from: %s", async (error) => {
  for (const answer of [{ status: 400, body: { error } }, { events: [{ error }] }]) {
    const harness = await openHarness(COMPATIBLE, { tells: false });
    harness.strict.next(answer);
    await harness.send('Go');
    expect([harness.usage().context.size, harness.waits]).toEqual([9216, []]);
  }
});
