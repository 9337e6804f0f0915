import { describe, expect, test } from 'vitest';
import { chunk } from '../../../../e2e/support/strict/chat.ts';
import { MODELS } from '../../../../e2e/support/strict/server.ts';
import { TurnPostponed } from '../../gate/gate.ts';
import { bash, call, openHarness, resultsIn, runs } from '../testing/harness.ts';

const [ANTHROPIC, OPENAI, GOOGLE, COMPATIBLE] = MODELS;

describe.each(MODELS)('%s', (model) => {
  test('reasoning is streamed and saved, and tokens are counted as the server counts them', async () => {
    const harness = await openHarness(model);
    const streamed = [];
    harness.db.listen(
      ({ message }) => message?.state === 'streaming' && streamed.push(`${message.role}: ${message.text}`),
    );
    harness.strict.next(runs('ls', 'pwd'), { reasoning: 'Both worked.', text: 'All done' });
    await harness.send('Look around');
    harness.restart();

    expect(streamed.slice(1, 3)).toEqual(['reasoning: Both w', 'assistant: All ']);
    expect(harness.shown('reasoning')).toEqual(['I should run ls,pwd.', 'Both worked.']);
    expect(harness.chat.lastReply('t')).toBe('All done');
    expect(resultsIn(harness.last())).toEqual(['Output of ls', 'Output of pwd']);
    const [first, second] = harness.strict.requests.map(({ tokens }) => tokens);
    const context = { used: second + 20, size: model === OPENAI ? 272_000 : 200_000, assumed: false };
    expect(harness.usage()).toMatchObject({
      requests: 2,
      input: first + second,
      cached: 100,
      output: 40,
      estimated: false,
      context,
    });
    expect(harness.strict.refusals).toEqual([]);
  });

  test('signatures come back after an approval and a restart, and every other provider takes the conversation', async () => {
    const harness = await openHarness(model, { binds: true });
    harness.setting.mode = 'ask';
    const id = model === COMPATIBLE ? 'functions.bash:0' : `call_${'x'.repeat(50)}`;
    harness.strict.next(
      { reasoning: 'Careful now.', calls: [bash('make', id)] },
      { reasoning: 'Built.', text: 'Built it.' },
    );
    const turn = harness.send('Build it');
    const card = await harness.pending();
    harness.abort(new TurnPostponed());
    await expect(turn).rejects.toThrow(TurnPostponed);
    harness.restart();
    harness.approve(card);
    await harness.resume();
    await harness.send('Thanks');

    const own = harness.last().turns.filter(({ role }) => role === 'assistant');
    expect(own[0].calls[0].id).toBe(id);
    if (model === COMPATIBLE) expect(own[0].reasoning).toBe('Careful now.');
    else expect(own.map(({ signature }) => signature)).toEqual(['sig0', 'sig1']);

    harness.setting.mode = 'sandbox';
    for (const other of MODELS.filter((each) => each !== model)) {
      harness.model = other;
      harness.strict.next(runs(`echo ${other}`));
      await harness.send('Once more');
      expect(resultsIn(harness.last())).toEqual(harness.ran.map((command) => `Output of ${command}`));
      expect(JSON.stringify(harness.last().body)).not.toMatch(/"sig[01]"|Careful now/);
    }
    expect(harness.ran).toHaveLength(4);
    expect(harness.strict.refusals).toEqual([]);
  });

  test('takes over from another model in the middle of a run of calls', async () => {
    const harness = await openHarness(model === COMPATIBLE ? OPENAI : COMPATIBLE, { thinking: 'enabled' });
    harness.outcome = () => {
      harness.model = model;
      return { state: 'done', output: 'ok' };
    };
    harness.strict.next(runs('one'), { calls: [bash('two')] });
    await harness.send('Go');
    expect(harness.strict.requests.slice(1).map(({ format }) => format)).toEqual(Array(2).fill(model.split('/')[0]));
    expect(harness.strict.refusals).toEqual([]);
  });

  test('a message typed during a step is read at the next, after the results', async () => {
    const harness = await openHarness(model);
    const typing = (text, answer) => () => harness.chat.addPrompt('t', 'main', text, 'queued') && answer;
    harness.strict.next(typing('Use tabs', runs('fmt')), typing('And commit', 'Formatted.'), 'Committed.');
    await harness.send('Format it');
    const order = harness.last().turns.flatMap(({ results, text }) => [...results.map((result) => result.text), text]);
    expect(order.filter(Boolean)).toEqual(['Format it', 'Output of fmt', 'Use tabs', 'Formatted.', 'And commit']);
    expect(harness.strict.refusals).toEqual([]);
  });

  test('empty, cut and stopped replies and a tool that throws leave a conversation that can be sent', async () => {
    const harness = await openHarness(model);
    harness.outcome = (command) =>
      command === 'throw' ? Promise.reject(new Error('It broke')) : { state: 'done', output: '' };
    for (const answer of [{}, { text: ' \n' }, { reasoning: 'Only a thought', length: true }, runs('throw', 'quiet')]) {
      // Google is asked twice more after an empty reply.
      harness.strict.next(...Array(model === GOOGLE && !answer.reasoning ? 3 : 1).fill(answer));
      await harness.send('Go');
    }
    harness.strict.next({ reasoning: 'Hm.', text: 'Half a', calls: [bash('never')], fault: 'stall' });
    const turn = harness.send('Go on');
    await expect.poll(() => harness.shown('assistant').at(-1), { timeout: 30_000 }).toBe('Half a');
    harness.abort();
    await expect(turn).rejects.toThrow('Stopped');
    harness.restart();
    await harness.send('Still there?');

    expect(harness.shown('notice')).toEqual(
      [/without a word/, /without a word/, /limit on length/].map((words) => expect.stringMatching(words)),
    );
    expect(resultsIn(harness.last())).toEqual([expect.stringContaining('It broke'), 'No result.']);
    expect(harness.last().turns.at(-2)).toMatchObject({ text: 'Half a', calls: [] });
    expect(harness.strict.refusals).toEqual([]);
  });

  test('an id that is used again inherits no approval', async () => {
    const harness = await openHarness(model);
    harness.setting.mode = 'ask';
    harness.strict.next({ calls: [bash('deploy', 'same')] }, { calls: [bash('deploy', 'same')] });
    const turn = harness.send('Deploy');
    harness.approve(await harness.pending());
    const second = await harness.pending();
    expect(harness.ran).toEqual(['deploy']);
    harness.approve(second);
    await turn;
    expect(harness.ran).toEqual(['deploy', 'deploy']);
    expect(harness.strict.refusals).toEqual([]);
  });

  // Gemini sends each call whole.
  test.skipIf(model === GOOGLE)('arguments that are cut off never run', async () => {
    const harness = await openHarness(model);
    for (const cut of ['{"command": "rm -r build/te', ''])
      harness.strict.next({ calls: [bash('whole'), call('bash', cut)], length: true });
    await harness.send('Clean up');
    expect(harness.ran).toEqual(['whole', 'whole']);
    expect(resultsIn(harness.last()).filter((text) => text.includes('not a complete JSON object'))).toHaveLength(2);
    expect(harness.strict.refusals).toEqual([]);
  });
});

test('each provider is asked for its reasoning and its cache in its own way', async () => {
  const harness = await openHarness(ANTHROPIC);
  harness.strict.next(runs('ls'));
  await harness.send('Go');
  const { body } = harness.last();
  const marked = [body.tools.at(-1), body.system[0], ...body.messages.map(({ content }) => content.at(-1))];
  expect(marked.map((block) => !!block.cache_control)).toEqual([true, true, true, false, true]);
  expect(body).toMatchObject({ thinking: { type: 'adaptive', display: 'summarized' }, max_tokens: 30_000 });
  harness.model = OPENAI;
  await harness.send('Go');
  expect(harness.last().body).toMatchObject({
    store: false,
    include: ['reasoning.encrypted_content'],
    reasoning: { summary: 'auto' },
    prompt_cache_key: 't-main',
  });
  harness.model = GOOGLE;
  await harness.send('Go');
  expect(harness.last().body.generationConfig.thinkingConfig).toEqual({ includeThoughts: true });

  const older = await openHarness(ANTHROPIC, { thinking: 'enabled' });
  older.strict.next(runs('ls'));
  await older.send('Go');
  expect(older.last().body.thinking).toEqual({ type: 'enabled', budget_tokens: 8000 });
});

test.each([ANTHROPIC, OPENAI, GOOGLE])(
  'signatures that %s no longer accepts are given up once, and new ones are kept',
  async (model) => {
    const harness = await openHarness(model);
    harness.strict.next(runs('one'));
    await harness.send('Go');
    for (const signed of harness.strict.signatures.values()) signed.name = 'another account';
    harness.strict.next(runs('two'));
    await harness.send('Go on');
    harness.restart();
    await harness.send('And on');
    expect(harness.strict.refusals).toHaveLength(1);
    expect(harness.last().turns.find(({ signature }) => signature).calls[0].input.command).toBe('two');
  },
);

describe('irregular streams of chat completions', () => {
  const piece = (index, id, command) => ({
    index,
    id,
    function: { name: 'bash', arguments: JSON.stringify({ command }) },
  });
  const more = (index, json) => ({ index, function: { arguments: json } });
  const opening = { index: 0, id: 'a', function: { name: 'bash', arguments: '' } };
  const inPieces = [opening, more(0, '{"command"'), more(0, ':"ls"}')];

  test.each([
    ['a call sent twice', [piece(0, 'a', 'ls'), piece(0, 'a', 'ls')], ['ls']],
    ['a call sent again under a new index', [piece(0, 'a', 'ls'), piece(1, 'a', 'ls')], ['ls']],
    ['a call sent in pieces and then whole', [...inPieces, piece(0, 'a', 'ls')], ['ls']],
    ['a call sent in pieces twice', [...inPieces, ...inPieces], ['ls']],
    ['no index', [piece(undefined, 'a', 'ls'), piece(undefined, 'b', 'pwd')], ['ls', 'pwd']],
    ['one index for all', [piece(0, 'a', 'ls'), piece(0, 'b', 'pwd')], ['ls', 'pwd']],
    ['one id for all', [piece(0, 'a', 'ls'), piece(1, 'a', 'pwd')], ['ls', 'pwd']],
    ['no ids', ['test', 'fix', 'test'].map((each, index) => piece(index, undefined, each)), ['test', 'fix', 'test']],
    ['the same command on purpose', [piece(0, 'a', 'ls'), piece(1, 'b', 'ls')], ['ls', 'ls']],
  ])('with %s, each call runs once', async (_name, pieces, ran) => {
    const harness = await openHarness(COMPATIBLE);
    harness.strict.next({
      events: [...pieces.map((each) => chunk({ tool_calls: [each] })), chunk({}, 'stop'), '[DONE]'],
    });
    await harness.send('Go');
    expect(harness.ran).toEqual(ran);
    expect(resultsIn(harness.last())).toHaveLength(ran.length);
    expect(harness.strict.refusals).toEqual([]);
  });
});

describe('a server that is particular', () => {
  test('gets roles that take turns, after refusing once', async () => {
    const outOfTurn = ({ turns }) =>
      turns.some(({ role }, at) => role === 'user' && at > 0 && turns[at - 1].role !== 'assistant');
    const harness = await openHarness(COMPATIBLE, {
      refuses: (request) => outOfTurn(request) && 'Conversation roles must alternate',
    });
    harness.chat.addPrompt('t', 'main', 'First', 'complete');
    harness.strict.next(() => harness.chat.addPrompt('t', 'main', 'Third', 'queued') && runs('ls'));
    await harness.send('Second');
    expect(harness.last().turns.map(({ text }) => text)).toEqual(['First\n\nSecond', '', '', 'I see.', 'Third']);
    expect(harness.strict.refusals).toHaveLength(1);
  });

  test('is not asked for a count that it refuses to give, and the count is then marked as a guess', async () => {
    const harness = await openHarness(COMPATIBLE, {
      refuses: ({ body }) => body.stream_options && 'Unknown field: stream_options',
    });
    harness.strict.next(runs('ls'));
    await harness.send('Go');
    expect(harness.strict.refusals).toHaveLength(1);
    expect(harness.usage()).toMatchObject({ requests: 2, estimated: true });
    expect(harness.usage().context.used / harness.last().tokens).toBeCloseTo(0.85, 0);
  });

  test('is not asked for summaries of reasoning that the account may not see, and still stores nothing', async () => {
    const words = 'Your organization must be verified to generate reasoning summaries.';
    const harness = await openHarness(OPENAI, { refuses: ({ body }) => body.reasoning?.summary && words });
    await harness.send('Go');
    expect(harness.strict.refusals).toEqual([words]);
    expect(harness.last().body.store).toBe(false);
  });
});

test('half a reply of a subagent is not taken for its report after a restart', async () => {
  const harness = await openHarness(COMPATIBLE);
  harness.strict.next(
    { calls: [call('delegate', { prompt: 'Count' })] },
    { text: 'There are 1', fault: 'stall' },
    'There are 12.',
  );
  const turn = harness.send('Go');
  await harness.until(() => harness.shown('assistant').length);
  harness.abort(new TurnPostponed());
  await expect(turn).rejects.toThrow(TurnPostponed);
  harness.restart();
  await harness.resume();
  expect(resultsIn(harness.last())).toEqual(['There are 12.']);
});
