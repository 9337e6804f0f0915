import { rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createFakeGguf, writeLlamaServer } from '../../../../../e2e/support/local-model.ts';
import { KEY } from '../../../../../e2e/support/strict/server.ts';
import { temporaryDirectory } from '../../../folders/testing/tree.ts';
import { LocalModels } from '../../llm/local/local-models.ts';
import { createLocalProvider } from '../../llm/local/provider.ts';
import { Models } from '../../llm/models.ts';
import { buildRequest, openRelay, PATHS } from '../../testing/relay.ts';
import { MAX_FAILURES_IN_A_ROW } from './service.ts';

const LONG_KEY = 'sk-a-long-key/0123456789abcdef';
const answersEmpty = ({ json }) => json({});

describe.each([
  ['anthropic/claude-sonnet-4-6', 'messages', { type: 'error', error: { type: 'invalid_request_error' } }],
  ['openai/gpt-5', 'responses', { error: { type: 'invalid_request_error' } }],
  ['google/gemini-3-pro-preview', 'gemini', { error: { code: 400, status: 'INVALID_ARGUMENT' } }],
  ['compatible/qwen3', 'chat', { error: { type: 'invalid_request_error' } }],
])('%s', (model, format, errorShape) => {
  test('a request gets the key, and its tokens are counted', async () => {
    const { send, strict, harness, route } = await openRelay(model, format);
    strict.next('Hi');
    const { status, text } = await send();
    expect([status, strict.refusals]).toEqual([200, []]);
    expect(text).toMatch(/^data: /);
    expect(JSON.stringify(harness.last().headers)).not.toContain(route.token);
    const { input, output } = harness.last().usage;
    expect(harness.usage()).toMatchObject({
      requests: 1,
      input,
      output,
      estimated: false,
      context: { used: input + output },
    });
    expect((await send(null, { path: '/v1/models' })).text).toContain(route.model);
  });

  test("a provider's own tool is refused in the format's shape, and the user is told once in each turn", async () => {
    const { send, begin, strict, harness, ended } = await openRelay(model, format);
    const body = buildRequest(format, 'Hi', {
      tools: [format === 'gemini' ? { google_search: {} } : { type: 'web_search' }],
    });
    const [{ status, text }] = [await send(body), await send(body)];
    expect([status, JSON.parse(text)]).toMatchObject([400, errorShape]);
    expect(harness.shown('notice')).toEqual([expect.stringMatching(/refused, because it had tools.*_search/)]);
    begin();
    await send(body);
    expect([harness.shown('notice').length, strict.requests, ended]).toEqual([2, [], []]);
  });

  test('a rejected key ends the turn, and is not quoted to the agent', async () => {
    const { send, harness, ended } = await openRelay(model, format);
    harness.strict.next({ status: 401, message: `Incorrect key ${KEY}` });
    expect((await send()).text).toContain('The turn has ended');
    expect(ended).toMatchObject([{ code: 'model_key_rejected', message: expect.not.stringContaining(KEY) }]);
  });
});

describe('what reaches the provider', () => {
  test('nothing does without the token or outside a turn', async () => {
    const relay = await openRelay('openai/gpt-5', 'responses');
    expect((await relay.send(undefined, { headers: { authorization: 'Bearer wrong' } })).status).toBe(401);
    relay.service[Symbol.dispose]();
    expect(await relay.send()).toMatchObject({ status: 400, text: expect.stringContaining('only while a turn runs') });
    expect(relay.strict.requests).toEqual([]);
    relay.begin();
    expect((await relay.send()).status).toBe(200);
  });

  test('no other path or format does', async () => {
    const { route, seen, ended, send } = await openRelay('openai/gpt-5', 'responses', { upstream: answersEmpty });
    const ask = (line, more = {}) =>
      new Promise((resolve, reject) => {
        const [method, path] = line.split(' ');
        const headers = { 'x-api-key': route.token, ...more };
        request(route.origin, { method, path, headers }, (answer) => resolve(answer.resume().statusCode))
          .on('error', reject)
          .end(method === 'POST' ? '{}' : undefined);
      });
    for (const line of [
      'POST /v1/files',
      'POST /v1/messages/batches',
      'GET /v1/responses/resp_1',
      'DELETE /v1/models/gpt-5',
      'POST /v1/responses/../files',
      'POST /v1/responses/%2e%2e/files',
      'POST //v1/responses',
      `POST ${route.origin}/v1/responses`,
      'POST /v1beta/cachedContents',
      'POST /v1beta/models/x:predict',
      'POST /v1/messages',
    ])
      expect([line, await ask(line)]).toEqual([line, 404]);
    expect(await ask('GET /v1/responses', { connection: 'upgrade', upgrade: 'websocket' })).toBe(404);
    expect((await send('not JSON')).status).toBe(400);
    expect((await send('x'.repeat(34_000_000))).status).toBe(413);
    expect([seen, ended]).toEqual([[], []]);
  });

  test("only the task's model, the checked JSON and the needed headers do", async () => {
    const { send, seen, harness } = await openRelay('anthropic/claude-sonnet-4-6', 'messages', {
      upstream: answersEmpty,
    });
    harness.variables.ANTHROPIC_WORKSPACE_ID = 'wrkspc_mine';
    const headers = { 'anthropic-beta': 'a,b', 'anthropic-workspace-id': 'wrkspc_other', cookie: 'c' };
    await send('{"model": "other", "tools": [{"type": "web_search"}], "tools": []}', { headers });
    expect(seen[0].body).toBe('{"tools":[],"model":"claude-sonnet-4-6"}');
    expect(seen[0].response.req.url).toBe('/v1/messages');
    expect(seen[0].headers).toMatchObject({
      'x-api-key': KEY,
      'anthropic-beta': 'a,b',
      'anthropic-workspace-id': 'wrkspc_mine',
    });
    expect(Object.keys(seen[0].headers).filter((name) => /cookie|authorization/.test(name))).toEqual([]);
  });

  test("Gemini's path and wrapped request name the task's model, and a count is free", async () => {
    const { send, seen, route, harness } = await openRelay('google/gemini-x', 'gemini', { upstream: answersEmpty });
    const path = `/v1beta/models/small:countTokens?key=${route.token}&callback=x`;
    await send({ generateContentRequest: { model: 'models/small' } }, { path, headers: { authorization: '' } });
    expect(seen[0].response.req.url).toBe('/v1beta/models/gemini-x:countTokens');
    expect(JSON.parse(seen[0].body)).toEqual({ generateContentRequest: { model: 'models/gemini-x' } });
    expect(harness.usage().requests).toBe(0);
  });

  test('a change of model or key holds from the next request, unless the new model lacks the format', async () => {
    const { send, seen, harness, ended } = await openRelay('openai/gpt-5', 'responses', { upstream: answersEmpty });
    harness.model = 'openai/gpt-5-mini';
    harness.variables.OPENAI_API_KEY = LONG_KEY;
    await send();
    expect([JSON.parse(seen[0].body).model, seen[0].headers.authorization]).toEqual([
      'gpt-5-mini',
      `Bearer ${LONG_KEY}`,
    ]);
    harness.model = 'anthropic/claude-sonnet-4-6';
    await send();
    expect([seen.length, ended]).toMatchObject([1, [{ message: expect.stringContaining('Retry') }]]);
  });

  test('a redirect is not followed', async () => {
    const upstream = ({ json }) => json({}, 307, { location: '/elsewhere' });
    const { send, seen, ended } = await openRelay('openai/gpt-5', 'responses', { upstream });
    await send();
    expect([seen.length, ended[0].message]).toEqual([1, expect.stringContaining('redirects')]);
  });

  test('a model that searches the web by its name is not asked', async () => {
    const { send, strict, ended } = await openRelay('compatible/qwen3:online', 'chat');
    await send();
    expect([strict.requests, ended[0].message]).toEqual([[], expect.stringContaining('without ":online"')]);
  });
});

describe('what reaches the agent', () => {
  test('the key is masked in an error, in a header and across the chunks of a stream', async () => {
    const answers = [
      ({ json }) =>
        json({ error: { message: `Slow down, ${encodeURIComponent(LONG_KEY)}` } }, 429, {
          'retry-after': '7',
          'x-key': LONG_KEY,
        }),
      ({ response }) =>
        response.write(`data: {"delta":"${LONG_KEY.slice(0, 9)}`, () =>
          setTimeout(() => response.end(`${LONG_KEY.slice(9)}"}\n\n`), 10),
        ),
    ];
    const upstream = (asked) => answers.shift()(asked);
    const { send, ended } = await openRelay('openai/gpt-5', 'responses', { upstream, key: LONG_KEY });
    const { status, text, headers } = await send();
    expect([status, text, headers.get('retry-after'), headers.get('x-key')]).toEqual([
      429,
      '{"error":{"message":"Slow down, [the key]"}}',
      '7',
      null,
    ]);
    expect([(await send()).text, ended]).toEqual(['data: {"delta":"[the key]"}\n\n', []]);
  });

  test('a key that is a mere word is masked only in errors', async () => {
    const upstream = ({ response }) => response.end('data: {"delta":"lm-studio"}\n\ndata: {"error":"lm-studio"}\n\n');
    const { send } = await openRelay('compatible/qwen3', 'chat', { upstream, key: 'lm-studio' });
    expect((await send()).text).toBe('data: {"delta":"lm-studio"}\n\ndata: {"error":"[the key]"}\n\n');
  });

  test('a full context is left to the agent', async () => {
    const { send, ended, harness } = await openRelay('anthropic/claude-sonnet-4-6', 'messages', { context: 300 });
    const { status, text } = await send(buildRequest('messages', 'word '.repeat(1000)));
    expect([status, text, ended, harness.usage().requests]).toEqual([
      400,
      expect.stringContaining('prompt is too long'),
      [],
      0,
    ]);
  });

  test('a reply that the agent does not read is not buffered, and is given up', async () => {
    let [written, isClosed] = [0, false];
    const event = `data: {"pad":"${'x'.repeat(100_000)}"}\n\n`;
    const upstream = ({ response }) => {
      const pour = () => {
        do written += event.length;
        while (response.write(event));
      };
      response.on('drain', pour).on('close', () => (isClosed = true));
      pour();
    };
    const { route, harness } = await openRelay('openai/gpt-5', 'responses', { upstream });
    harness.retryTiming.stallMs = 300;
    const headers = { 'x-api-key': route.token };
    request(route.origin + PATHS.responses, { method: 'POST', headers }, (answer) => answer.on('error', () => {})).end(
      '{}',
    );
    await vi.waitUntil(() => isClosed, 20_000);
    // The relay would have cut the stream at 64 MB, had it read on.
    expect(written).toBeLessThan(50e6);
  });
});

describe('failures', () => {
  test.each([
    [402, 'Pay up', 'model_no_credit', /no credit left/],
    [404, 'The model qwen3 does not exist', 'model_not_found', /does not know qwen3/],
    [404, 'Not Found', 'model_failed', /does not offer OpenAI's Responses API/],
  ])('%i %s ends the turn', async (status, message, code, said) => {
    const upstream = ({ json }) => json({ error: { message } }, status);
    const { send, ended, seen } = await openRelay('compatible/qwen3', 'responses', { upstream });
    expect((await send({}, { path: '/v1/responses/input_tokens' })).status).toBe(404);
    expect(ended).toEqual([]);
    await send();
    await send();
    expect([seen.length, ended]).toMatchObject([2, [{ code, message: expect.stringMatching(said) }]]);
  });

  test('a lack of credit that comes in mid-stream ends the turn', async () => {
    const { send, strict, ended } = await openRelay('openai/gpt-5', 'responses');
    strict.next({ events: [{ type: 'error', error: { code: 'insufficient_quota', message: 'Check your plan.' } }] });
    await send().catch(() => {});
    expect(ended).toMatchObject([{ code: 'model_no_credit' }]);
  });

  test('a server that cannot be reached is tried three times', async () => {
    const upstream = ({ response }) => response.destroy();
    const { send, ended, harness } = await openRelay('openai/gpt-5', 'responses', { upstream });
    await send();
    expect(ended).toMatchObject([{ code: 'model_unreachable', message: expect.stringContaining('tried 3 times') }]);
    expect([harness.waits.length, harness.usage().requests]).toEqual([2, 0]);
  });

  test('an agent that tries a failing server without end is stopped', async () => {
    const { send, strict, ended } = await openRelay('openai/gpt-5', 'responses');
    strict.otherwise = { status: 503, message: 'Overloaded' };
    for (let count = 1; count < MAX_FAILURES_IN_A_ROW; count++) expect((await send()).status).toBe(503);
    await send();
    expect(ended).toMatchObject([{ message: expect.stringMatching(/Overloaded.*in a row/) }]);
  });

  test('errors in mid-stream reach the agent whole, and count as failures too', async () => {
    const event = 'data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}\n\n';
    const upstream = ({ response }) => response.end(event);
    const { send, ended } = await openRelay('anthropic/claude-sonnet-4-6', 'messages', { upstream });
    for (let count = 1; count < MAX_FAILURES_IN_A_ROW; count++) expect((await send()).text).toBe(event);
    await send().catch(() => {});
    expect(ended).toMatchObject([{ message: expect.stringMatching(/Overloaded.*in a row/) }]);
  });

  test('a key that is rejected for a count is not quoted in part, and one rejected for a summary ends the turn', async () => {
    const upstream = ({ json }) => json({ error: { message: 'Incorrect API key provided: sk-ab***wxyz' } }, 401);
    const { send, ended } = await openRelay('openai/gpt-5', 'responses', { upstream });
    const withoutKey = expect.not.stringContaining('wxyz');
    expect(await send({}, { path: '/v1/responses/input_tokens' })).toMatchObject({ status: 404, text: withoutKey });
    expect(ended).toEqual([]);
    expect(await send({}, { path: '/v1/responses/compact' })).toMatchObject({ status: 400, text: withoutKey });
    expect(ended).toMatchObject([{ code: 'model_key_rejected' }]);
  });

  test('a silent server is shown as a wait, and then ends the turn', async () => {
    const { send, harness, ended } = await openRelay('openai/gpt-5', 'responses', { upstream: () => {} });
    harness.retryTiming.stallMs = 50;
    expect(await send()).toMatchObject({ status: 400 });
    expect(harness.waits).toMatchObject([{ text: 'Still waiting for the model' }]);
    expect(ended).toMatchObject([{ message: expect.stringContaining('sent nothing for 1 s') }]);
  });

  test('a request that has had no answer goes to the model that is chosen meanwhile', async () => {
    const { send, harness, strict, ended } = await openRelay('openai/gpt-5', 'responses');
    strict.next(() => {
      harness.switchModel('openai/gpt-5-mini');
      return new Promise(() => {});
    });
    expect([(await send()).status, ended, harness.last().body.model]).toEqual([200, [], 'gpt-5-mini']);
  });

  test('a server that refuses the option for token counts is asked without it', async () => {
    const refuses = ({ body }) => (body.stream_options ? 'Unknown field stream_options' : null);
    const { send, harness } = await openRelay('compatible/qwen3', 'chat', { refuses });
    expect(await Promise.all([send(), send(), send()])).toMatchObject(Array(3).fill({ status: 200 }));
    expect(harness.usage()).toMatchObject({ requests: 3, estimated: true });
  });

  test("a refusal of one of the agent's own options does not end the counting", async () => {
    const refuses = ({ body }) => (body.thinking ? 'Unknown field thinking' : null);
    const { send, harness } = await openRelay('compatible/qwen3', 'chat', { refuses });
    expect((await send(buildRequest('chat', 'Hi', { thinking: { type: 'enabled' } }))).status).toBe(400);
    await send();
    expect(harness.usage()).toMatchObject({ requests: 1, estimated: false });
  });
});

describe('Ollama', () => {
  function openOllama(size) {
    const answers = {
      '/v1/models': { data: [{ id: 'qwen3:latest', owned_by: 'library' }] },
      '/api/version': { version: '0.24.0' },
      '/api/generate': { done: true },
      '/api/ps': { models: [{ name: 'qwen3:latest', context_length: size }] },
    };
    const upstream = ({ path, json }) => json(answers[path] ?? {});
    return openRelay('compatible/qwen3', 'messages', { upstream, answersGet: true });
  }
  const countSent = (seen) => seen.filter(({ path }) => path === '/v1/messages').length;

  test('its small default context fails the turn, with the remedy', async () => {
    const { send, seen, ended } = await openOllama(4096);
    await send();
    expect(ended).toMatchObject([
      { code: 'context_too_small', message: expect.stringMatching(/4,096.*OLLAMA_CONTEXT_LENGTH=32768/) },
    ]);
    expect(countSent(seen)).toBe(0);
  });

  test('a request that it would cut is an overflow', async () => {
    const { send, seen, ended, harness } = await openOllama(32_768);
    expect((await send()).status).toBe(200);
    expect((await send(buildRequest('messages', '1234567890'.repeat(3300)))).text).toContain('prompt is too long');
    expect([countSent(seen), ended, harness.shown('notice')]).toEqual([
      1,
      [],
      [expect.stringContaining('silently drop')],
    ]);
  });
});

test("a local model is reached through the engine's own llama-server", async () => {
  async function prepare(harness) {
    const home = temporaryDirectory();
    const local = new LocalModels(harness.db, home, 600_000);
    onTestFinished(() => local.unload().then(() => rmSync(home, { recursive: true })));
    writeFileSync(join(home, 'one.gguf'), createFakeGguf({ upstream: harness.strict.url, key: KEY }));
    await local.library.add(join(home, 'one.gguf'));
    local.configure({ program: writeLlamaServer(join(home, 'bin')) });
    harness.models = new Models(harness.db, harness.secrets, { local: createLocalProvider(local) });
  }
  const { send, harness } = await openRelay('local/one', 'chat', { prepare });
  const parameters = { type: 'object', properties: { path: { type: 'string', pattern: '(?!x)' } } };
  const tools = [{ type: 'function', function: { name: 'read', parameters } }];
  expect((await send(buildRequest('chat', 'Hi', { tools }))).status).toBe(200);
  expect(harness.last().body.tools[0].function.parameters.properties).toEqual({ path: { type: 'string' } });
  expect(harness.usage()).toMatchObject({ requests: 1, estimated: false, context: { size: 8192 } });
});
