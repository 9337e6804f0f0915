import { once } from 'node:events';
import { setInterval } from 'node:timers/promises';
import { createGzip } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { chunk } from '../../../../e2e/support/strict/chat.ts';
import { MODELS, startJsonServer } from '../../../../e2e/support/strict/server.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { call, openHarness } from '../testing/harness.ts';
import { limitReplyResponse } from './providers/response-limits.ts';

const [ANTHROPIC, OPENAI, GOOGLE, COMPATIBLE] = MODELS;
const WORDS = 'la '.repeat(20_000);
const event = (value) => `data: ${JSON.stringify(value)}\n\n`;

const block = (content_block) => [
  { type: 'message_start', message: { id: 'm', usage: { input_tokens: 1 } } },
  { type: 'content_block_start', index: 0, content_block },
];
const blockDelta = (delta) => ({ type: 'content_block_delta', index: 0, delta });
const item = (added) => [{ type: 'response.output_item.added', output_index: 0, item: { id: 'i', ...added } }];
const parts = (...all) => ({ candidates: [{ content: { role: 'model', parts: all } }] });
const toolCall = (index, json, name?) =>
  chunk({ tool_calls: [{ index, id: name && `c${index}`, function: { name, arguments: json } }] });

/** For each format and kind of content: the events that open it, and the one that then comes for ever. */
const ENDLESS = [
  [ANTHROPIC, 'text', block({ type: 'text', text: '' }), blockDelta({ type: 'text_delta', text: WORDS })],
  [
    ANTHROPIC,
    'reasoning',
    block({ type: 'thinking', thinking: '' }),
    blockDelta({ type: 'thinking_delta', thinking: WORDS }),
  ],
  [
    ANTHROPIC,
    'arguments',
    block({ type: 'tool_use', id: 'c', name: 'bash' }),
    blockDelta({ type: 'input_json_delta', partial_json: WORDS }),
  ],
  [OPENAI, 'text', item({ type: 'message' }), { type: 'response.output_text.delta', item_id: 'i', delta: WORDS }],
  [
    OPENAI,
    'reasoning',
    item({ type: 'reasoning' }),
    { type: 'response.reasoning_summary_text.delta', item_id: 'i', summary_index: 0, delta: WORDS },
  ],
  [
    OPENAI,
    'arguments',
    item({ type: 'function_call', call_id: 'c', name: 'bash', arguments: '' }),
    { type: 'response.function_call_arguments.delta', item_id: 'i', output_index: 0, delta: WORDS },
  ],
  [GOOGLE, 'text', [], parts({ text: WORDS })],
  [GOOGLE, 'reasoning', [], parts({ text: WORDS, thought: true })],
  [GOOGLE, 'arguments', [], parts({ functionCall: { name: 'bash', args: { command: WORDS } } })],
  [COMPATIBLE, 'text', [toolCall(0, '{"command":"ls"}', 'bash')], chunk({ content: WORDS })],
  [COMPATIBLE, 'reasoning', [], chunk({ reasoning_content: WORDS })],
  [COMPATIBLE, 'arguments', [toolCall(0, '{"command":"', 'bash')], toolCall(0, WORDS)],
];

/** Makes the model answer with `start`, and then with `more()` until the engine hangs up. */
async function flood(harness, { start = '', more, status = 200, gzip = false, method = 'POST', listing = null }) {
  const closed = [];
  const server = await startJsonServer(async ({ body, json, response }) => {
    if (Boolean(body) !== (method === 'POST')) return json(listing ?? {}, listing ? 200 : 404);
    const gone = once(response, 'close');
    closed.push(gone);
    response.writeHead(status, { 'content-type': 'text/event-stream', ...(gzip && { 'content-encoding': 'gzip' }) });
    const out = gzip ? createGzip() : response;
    if (gzip) out.pipe(response);
    for (let text = start + more(); !response.destroyed; text = more())
      if (!out.write(text)) await Promise.race([once(out, 'drain'), gone]);
  });
  onTestFinished(server.stop);
  for (const name of Object.keys(harness.variables))
    if (name.endsWith('URL')) harness.variables[name] = `${server.url}/v1`;
  return closed;
}

async function expectCutOff(model, answer, words) {
  const harness = await openHarness(model);
  const closed = await flood(harness, answer);
  await expect(harness.send('Go')).rejects.toMatchObject({
    code: 'reply_too_large',
    message: expect.stringContaining(words),
  });
  expect(await Promise.all(closed)).toHaveLength(1);
  expect(harness.db.all('SELECT text FROM messages')).toEqual([{ text: 'Go' }]);
  expect([harness.gate.actions.listByTask('t'), harness.chat.live.size]).toEqual([[], 0]);
}

describe('an endless reply is cut off, is not asked for again, and leaves nothing behind', () => {
  test.each(ENDLESS)('%s, with %s', (model, kind, opening, repeated) => {
    const answer = { start: opening.map(event).join(''), more: () => event(repeated) };
    return expectCutOff(model, answer, kind === 'arguments' ? 'larger than 8 MB' : 'longer than 2 MB');
  });

  test.each(MODELS)('%s, with keep-alive comments', (model) =>
    expectCutOff(model, { more: () => ': still here\n\n' }, '2,000 keep-alive messages'),
  );

  test.each(MODELS)('%s, as the body of an error', (model) =>
    expectCutOff(model, { status: 503, more: () => WORDS }, 'error 503 was larger than 1 MB'),
  );

  test('with pings', () =>
    expectCutOff(ANTHROPIC, { more: () => `event: ping\n${event({ type: 'ping' })}` }, '2,000 keep-alive messages'));

  test.each([
    ['one line', { start: 'data: ', more: () => WORDS }, 'one event'],
    ['one event of many lines', { more: () => `data: ${WORDS}\n` }, 'one event'],
    ['a compressed line', { gzip: true, more: () => WORDS }, 'one event'],
    ['compressed text', { gzip: true, more: () => event(chunk({ content: WORDS })) }, 'longer than 2 MB'],
    ['events that say nothing', { more: () => event({ ...chunk({}), padding: WORDS }) }, 'larger than 64 MB'],
  ])('as %s', (_name, answer, words) => expectCutOff(COMPATIBLE, answer, words));

  test('with calls', () => {
    let index = 0;
    return expectCutOff(COMPATIBLE, { more: () => event(toolCall(index++, '{}', 'bash')) }, 'over 256 calls');
  });

  test('with reasoning and text by turns', () => {
    const more = () => event(chunk({ reasoning_content: 'a' })) + event(chunk({ content: 'b' }));
    return expectCutOff(COMPATIBLE, { more }, 'over 4,000 parts');
  });
});

test('a stream that trickles without an event is cut off before it would count as lost', async () => {
  const trickle = ReadableStream.from(setInterval(2, Buffer.from('.')));
  await expect(limitReplyResponse(new Response(trickle), 20).text()).rejects.toThrow('said nothing');
});

test('an endless list of models is given up, and is not fetched again at each step', async () => {
  const harness = await openHarness(COMPATIBLE);
  const closed = await flood(harness, { method: 'GET', more: () => WORDS });
  await expect(harness.models.list({ provider: 'compatible' }, harness.variables, NEVER_ABORTED)).rejects.toThrow(
    'than 16 MB',
  );
  await harness.resolve();
  const asked = closed.length;
  await harness.resolve();
  expect(await Promise.all(closed)).toHaveLength(asked);
});

test.each(MODELS)(
  '%s: the longest real reply, with a call of nearly the largest size, arrives whole',
  async (model) => {
    const harness = await openHarness(model);
    const [text, content] = [WORDS.repeat(10), 'x'.repeat(4_000_000)];
    harness.strict.next({ text, calls: [call('no_such_tool', { content })] });
    await harness.send('Go');
    expect(harness.shown('assistant')[0]).toBe(text);
    expect(harness.gate.actions.listByTask('t')[0].arguments.content).toHaveLength(content.length);
  },
);

test.each([
  ['text', chunk({ content: WORDS }), 'longer than 2 MB'],
  ['events that say nothing', { ...chunk({}), padding: WORDS }, 'larger than 64 MB'],
])("OpenRouter's endless %s is cut off", async (_name, repeated, words) => {
  const harness = await openHarness('compatible/maker/model');
  const listing = { data: [{ id: 'maker/model', canonical_slug: 'maker/model' }] };
  const closed = await flood(harness, { more: () => event(repeated), listing });
  await expect(harness.send('Go')).rejects.toThrow(words);
  expect(await Promise.all(closed)).toHaveLength(1);
});
