import { describe, expect, test } from 'vitest';
import { chunk } from '../../../e2e/support/strict/chat.ts';
import { MODELS, unmarked } from '../../../e2e/support/strict/server.ts';
import { Suspension } from '../gate/gate.ts';
import { bash, call, openDesk, resultsIn, runs } from './testing/desk.ts';

const [ANTHROPIC, OPENAI, GOOGLE, COMPATIBLE] = MODELS;
const conversationOf = ({ body }) => body.messages ?? body.input ?? body.contents;

describe.each(MODELS)('%s', (model) => {
  test('reasoning is streamed and saved, and tokens are counted as the server counts them', async () => {
    const desk = await openDesk(model);
    const streamed = [];
    desk.db.listen(
      ({ message }) => message?.state === 'streaming' && streamed.push(`${message.role}: ${message.text}`),
    );
    desk.strict.next(runs('ls', 'pwd'), { reasoning: 'Both worked.', text: 'All done' });
    await desk.send('Look around');
    desk.restart();

    expect(streamed.slice(1, 3)).toEqual(['reasoning: Both w', 'assistant: All ']);
    expect(desk.shown('reasoning')).toEqual(['I should run ls,pwd.', 'Both worked.']);
    expect(desk.chat.reply('t')).toBe('All done');
    expect(resultsIn(desk.last())).toEqual(['Output of ls', 'Output of pwd']);
    const [first, second] = desk.strict.requests.map(({ tokens }) => tokens);
    const context = { used: second + 20, size: model === OPENAI ? 128_000 : 200_000, assumed: model === OPENAI };
    expect(desk.usage()).toEqual({
      requests: 2,
      input: first + second,
      cached: 100,
      output: 40,
      estimated: false,
      context,
    });
    expect(desk.strict.refusals).toEqual([]);
  });

  test('signatures come back after an approval and a restart, and every other provider takes the conversation', async () => {
    const desk = await openDesk(model, { binds: true });
    desk.setting.mode = 'ask';
    const id = model === COMPATIBLE ? 'functions.bash:0' : `call_${'x'.repeat(50)}`;
    desk.strict.next(
      { reasoning: 'Careful now.', calls: [bash('make', id)] },
      { reasoning: 'Built.', text: 'Built it.' },
    );
    const turn = desk.send('Build it');
    const card = await desk.pending();
    desk.abort(new Suspension());
    await expect(turn).rejects.toThrow(Suspension);
    desk.restart();
    desk.approve(card);
    await desk.resume();
    await desk.send('Thanks');

    const own = desk.last().turns.filter(({ role }) => role === 'assistant');
    expect(own[0].calls[0].id).toBe(id);
    if (model === COMPATIBLE) expect(own[0].reasoning).toBe('Careful now.');
    else expect(own.map(({ signature }) => signature)).toEqual(['sig0', 'sig1']);

    desk.setting.mode = 'sandbox';
    for (const other of MODELS.filter((each) => each !== model)) {
      desk.model = other;
      desk.strict.next(runs(`echo ${other}`));
      await desk.send('Once more');
      expect(resultsIn(desk.last())).toEqual(desk.ran.map((command) => `Output of ${command}`));
      expect(JSON.stringify(desk.last().body)).not.toMatch(/"sig[01]"|Careful now/);
    }
    expect(desk.ran).toHaveLength(4);
    expect(desk.strict.refusals).toEqual([]);
  });

  test('takes over from another model in the middle of a run of calls', async () => {
    const desk = await openDesk(model === COMPATIBLE ? OPENAI : COMPATIBLE, { thinking: 'enabled' });
    desk.outcome = () => {
      desk.model = model;
      return { state: 'done', output: 'ok' };
    };
    desk.strict.next(runs('one'), { calls: [bash('two')] });
    await desk.send('Go');
    expect(desk.strict.requests.slice(1).map(({ format }) => format)).toEqual(Array(2).fill(model.split('/')[0]));
    expect(desk.strict.refusals).toEqual([]);
  });

  test('each request begins with the whole of the last, even when the mode changes in mid-turn', async () => {
    const desk = await openDesk(model, { binds: true });
    desk.outcome = (command) => {
      if (command === 'two') desk.setting.mode = 'auto';
      return { state: 'done', output: command };
    };
    desk.strict.next(runs('one'), runs('two'), runs('three'));
    await desk.send('Go');

    const { requests } = desk.strict;
    for (const [index, request] of requests.slice(1).entries()) {
      const before = requests[index];
      expect([request.system, request.body.tools]).toEqual([before.system, before.body.tools]);
      expect(unmarked(conversationOf(request).slice(0, conversationOf(before).length))).toBe(
        unmarked(conversationOf(before)),
      );
    }
    expect(requests[2].turns.at(-1).text).toMatch(/Withdrawn: .*mode: sandbox.*In force now: .*mode: auto/s);
    expect(desk.strict.refusals).toEqual([]);
    await desk.send('Again');
    expect(desk.last().system).toContain('mode: auto');
    expect(desk.last().words).not.toContain('Withdrawn');
  });

  test('a message typed during a step is read at the next, after the results', async () => {
    const desk = await openDesk(model);
    const typing = (text, answer) => () => desk.chat.addPrompt('t', 'main', text, 'queued') && answer;
    desk.strict.next(typing('Use tabs', runs('fmt')), typing('And commit', 'Formatted.'), 'Committed.');
    await desk.send('Format it');
    const order = desk.last().turns.flatMap(({ results, text }) => [...results.map((result) => result.text), text]);
    expect(order.filter(Boolean)).toEqual(['Format it', 'Output of fmt', 'Use tabs', 'Formatted.', 'And commit']);
    expect(desk.strict.refusals).toEqual([]);
  });

  test('empty, cut and stopped replies and a tool that throws leave a conversation that can be sent', async () => {
    const desk = await openDesk(model);
    desk.outcome = (command) =>
      command === 'throw' ? Promise.reject(new Error('It broke')) : { state: 'done', output: '' };
    for (const answer of [{}, { text: ' \n' }, { reasoning: 'Only a thought', length: true }, runs('throw', 'quiet')]) {
      desk.strict.next(answer);
      await desk.send('Go');
    }
    desk.strict.next({ reasoning: 'Hm.', text: 'Half a', calls: [bash('never')], fault: 'stall' });
    const turn = desk.send('Go on');
    await expect.poll(() => desk.shown('assistant').at(-1), { timeout: 30_000 }).toBe('Half a');
    desk.abort();
    await expect(turn).rejects.toThrow('Stopped');
    desk.restart();
    await desk.send('Still there?');

    expect(desk.shown('notice')).toEqual(
      [/without a word/, /without a word/, /limit on length/].map((words) => expect.stringMatching(words)),
    );
    expect(resultsIn(desk.last())).toEqual([expect.stringContaining('It broke'), 'No result.']);
    expect(desk.last().turns.at(-2)).toMatchObject({ text: 'Half a', calls: [] });
    expect(desk.strict.refusals).toEqual([]);
  });

  test('an id that is used again inherits no approval', async () => {
    const desk = await openDesk(model);
    desk.setting.mode = 'ask';
    desk.strict.next({ calls: [bash('deploy', 'same')] }, { calls: [bash('deploy', 'same')] });
    const turn = desk.send('Deploy');
    desk.approve(await desk.pending());
    const second = await desk.pending();
    expect(desk.ran).toEqual(['deploy']);
    desk.approve(second);
    await turn;
    expect(desk.ran).toEqual(['deploy', 'deploy']);
    expect(desk.strict.refusals).toEqual([]);
  });

  // Gemini sends each call whole.
  test.skipIf(model === GOOGLE)('arguments that are cut off never run', async () => {
    const desk = await openDesk(model);
    for (const cut of ['{"command": "rm -r build/te', ''])
      desk.strict.next({ calls: [bash('whole'), call('bash', cut)], length: true });
    await desk.send('Clean up');
    expect(desk.ran).toEqual(['whole', 'whole']);
    expect(resultsIn(desk.last()).filter((text) => text.includes('not a complete JSON object'))).toHaveLength(2);
    expect(desk.strict.refusals).toEqual([]);
  });
});

test('each provider is asked for its reasoning and its cache in its own way', async () => {
  const desk = await openDesk(ANTHROPIC);
  desk.strict.next(runs('ls'));
  await desk.send('Go');
  const { body } = desk.last();
  const marked = [body.tools.at(-1), body.system[0], ...body.messages.map(({ content }) => content.at(-1))];
  expect(marked.map((block) => !!block.cache_control)).toEqual([true, true, true, false, true]);
  expect(body).toMatchObject({ thinking: { type: 'adaptive', display: 'summarized' }, max_tokens: 30_000 });
  desk.model = OPENAI;
  await desk.send('Go');
  expect(desk.last().body).toMatchObject({
    store: false,
    include: ['reasoning.encrypted_content'],
    reasoning: { summary: 'auto' },
    prompt_cache_key: 't-main',
  });
  desk.model = GOOGLE;
  await desk.send('Go');
  expect(desk.last().body.generationConfig.thinkingConfig).toEqual({ includeThoughts: true });

  const older = await openDesk(ANTHROPIC, { thinking: 'enabled' });
  older.strict.next(runs('ls'));
  await older.send('Go');
  expect(older.last().body.thinking).toEqual({ type: 'enabled', budget_tokens: 8000 });
});

test.each([ANTHROPIC, OPENAI, GOOGLE])(
  'signatures that %s no longer accepts are given up once, and new ones are kept',
  async (model) => {
    const desk = await openDesk(model);
    desk.strict.next(runs('one'));
    await desk.send('Go');
    for (const signed of desk.strict.signatures.values()) signed.name = 'another account';
    desk.strict.next(runs('two'));
    await desk.send('Go on');
    desk.restart();
    await desk.send('And on');
    expect(desk.strict.refusals).toHaveLength(1);
    expect(desk.last().turns.find(({ signature }) => signature).calls[0].input.command).toBe('two');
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
    const desk = await openDesk(COMPATIBLE);
    desk.strict.next({ events: [...pieces.map((each) => chunk({ tool_calls: [each] })), chunk({}, 'stop'), '[DONE]'] });
    await desk.send('Go');
    expect(desk.ran).toEqual(ran);
    expect(resultsIn(desk.last())).toHaveLength(ran.length);
    expect(desk.strict.refusals).toEqual([]);
  });
});

describe('a server that is particular', () => {
  test('gets roles that take turns, after refusing once', async () => {
    const outOfTurn = ({ turns }) =>
      turns.some(({ role }, at) => role === 'user' && at > 0 && turns[at - 1].role !== 'assistant');
    const desk = await openDesk(COMPATIBLE, {
      refuses: (request) => outOfTurn(request) && 'Conversation roles must alternate',
    });
    desk.chat.addPrompt('t', 'main', 'First', 'complete');
    desk.strict.next(() => desk.chat.addPrompt('t', 'main', 'Third', 'queued') && runs('ls'));
    await desk.send('Second');
    expect(desk.last().turns.map(({ text }) => text)).toEqual(['First\n\nSecond', '', '', 'I see.', 'Third']);
    expect(desk.strict.refusals).toHaveLength(1);
  });

  test('is not asked for a count that it refuses to give, and the count is then marked as a guess', async () => {
    const desk = await openDesk(COMPATIBLE, {
      refuses: ({ body }) => body.stream_options && 'Unknown field: stream_options',
    });
    desk.strict.next(runs('ls'));
    await desk.send('Go');
    expect(desk.strict.refusals).toHaveLength(1);
    expect(desk.usage()).toMatchObject({ requests: 2, estimated: true });
    expect(desk.usage().context.used / desk.last().tokens).toBeCloseTo(0.85, 0);
  });

  test('is not asked for summaries of reasoning that the account may not see, and still stores nothing', async () => {
    const words = 'Your organization must be verified to generate reasoning summaries.';
    const desk = await openDesk(OPENAI, { refuses: ({ body }) => body.reasoning?.summary && words });
    await desk.send('Go');
    expect(desk.strict.refusals).toEqual([words]);
    expect(desk.last().body.store).toBe(false);
  });
});

test('half a reply of a subagent is not taken for its report after a restart', async () => {
  const desk = await openDesk(COMPATIBLE);
  desk.strict.next(
    { calls: [call('delegate', { prompt: 'Count' })] },
    { text: 'There are 1', fault: 'stall' },
    'There are 12.',
  );
  const turn = desk.send('Go');
  await desk.until(() => desk.shown('assistant').length);
  desk.abort(new Suspension());
  await expect(turn).rejects.toThrow(Suspension);
  desk.restart();
  await desk.resume();
  expect(resultsIn(desk.last())).toEqual(['There are 12.']);
});
