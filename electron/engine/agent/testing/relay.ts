import { createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { startJsonServer } from '../../../../e2e/support/strict/server.ts';
import { listenOnLoopback } from '../../base/listen.ts';
import { ModelRelay } from '../acp/relay/relay.ts';
import { openHarness } from './harness.ts';

export const PATHS = {
  messages: '/v1/messages?beta=true',
  responses: '/v1/responses',
  chat: '/v1/chat/completions',
  gemini: '/v1beta/models/small:streamGenerateContent?alt=sse',
};

/** Returns a small request in each format, with one tool. Like an agent's side request, it names another model. */
export function buildRequest(format, text = 'Hello', more = {}) {
  const tool = { name: 'run', description: 'Runs.' };
  const parameters = { type: 'object', properties: {} };
  const usual = { model: 'small', stream: true };
  const bodies = {
    messages: {
      ...usual,
      max_tokens: 100,
      system: [{ type: 'text', text: 'Help.' }],
      messages: [{ role: 'user', content: [{ type: 'text', text }] }],
      tools: [{ ...tool, input_schema: parameters }],
    },
    responses: {
      ...usual,
      input: [
        { role: 'developer', content: 'Help.' },
        { role: 'user', content: [{ type: 'input_text', text }] },
      ],
      tools: [{ type: 'function', ...tool, parameters }],
    },
    chat: {
      ...usual,
      messages: [
        { role: 'system', content: 'Help.' },
        { role: 'user', content: text },
      ],
      tools: [{ type: 'function', function: { ...tool, parameters } }],
    },
    gemini: {
      systemInstruction: { parts: [{ text: 'Help.' }] },
      contents: [{ role: 'user', parts: [{ text }] }],
      tools: [{ functionDeclarations: [tool] }],
    },
  };
  return { ...bodies[format], ...more };
}

/**
 * Opens a relay in front of the strict mock server, and begins a turn. A server on the host's loopback stands in for
 * the sandbox's port. With `upstream`, that handler answers in place of the mock, and `seen` has its POST requests.
 */
export async function openRelay(model, format, { upstream = null, key = null, ...options } = {}) {
  const harness = await openHarness(model, options);
  const seen = [];
  if (upstream) {
    const server = await startJsonServer((request) => {
      if (request.body) seen.push(request);
      return request.body || options.answersGet ? upstream(request) : request.json({ error: 'Not found' }, 404);
    });
    onTestFinished(server.stop);
    const moved = Object.entries(harness.variables).map(([name, value]) => [
      name,
      name.endsWith('_KEY') ? (key ?? value) : value.replace(harness.strict.url, server.url),
    ]);
    harness.variables = Object.fromEntries(moved);
  }
  await options.prepare?.(harness);
  const door = createServer();
  const sandbox = {
    modelPort: await listenOnLoopback(door),
    async listen(_port, listener) {
      door.on('connection', listener);
      return { [Symbol.dispose]: () => door.close() };
    },
  };
  const relay = await ModelRelay.open(harness, sandbox, await harness.resolve(), format);
  onTestFinished(() => relay[Symbol.dispose]());

  const fixture = {
    harness,
    strict: harness.strict,
    route: relay.route,
    seen,
    /** The reasons for which the relay has ended a turn. */
    ended: [],
    usageUpdates: 0,
    service: null,
    begin() {
      const position = harness.position();
      harness.chat.addPrompt('t', 'main', 'Work.', 'complete');
      const onWait = (_agent, wait) => wait && harness.waits.push(wait);
      fixture.service = relay.serve({
        turn: { task: 't', position, onWait, onUsage: () => fixture.usageUpdates++ },
        signal: new AbortController().signal,
        resolveModel: () => harness.resolve(),
        end: (reason) => fixture.ended.push(reason),
      });
    },
    open: (body = buildRequest(format), { path = PATHS[format], headers = {}, ...init } = {}) =>
      fetch(relay.route.origin + path, {
        method: body === null ? 'GET' : 'POST',
        headers: { authorization: `Bearer ${relay.route.token}`, ...headers },
        body: body === null || typeof body === 'string' ? body : JSON.stringify(body),
        ...init,
      }),
    async send(body?, init?) {
      const response = await fixture.open(body, init);
      return { status: response.status, headers: response.headers, text: await response.text() };
    },
  };
  fixture.begin();
  return fixture;
}
