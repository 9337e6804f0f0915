import { LLMock } from '@copilotkit/aimock';

export const KEY = 'test-key-4f1c';

export const call = (name, args, id?) => ({
  name,
  arguments: typeof args === 'string' ? args : JSON.stringify(args),
  id,
});
export const bash = (command) => call('bash', { command });

export const textOf = (message) =>
  Array.isArray(message.content) ? message.content.map((part) => part.text ?? '').join('') : (message.content ?? '');

/** In Anthropic's format, results and the user's next words share a message. The mock puts those words first. */
function restoreOrder(messages) {
  for (let at = 0; at + 1 < messages.length; at++) {
    if (messages[at].role === 'user' && messages[at + 1].role === 'tool')
      messages.splice(at, 2, messages[at + 1], messages[at]);
  }
}

/** What real providers refuse: a call without exactly one result straight after it, or an empty message. */
function malformed(messages) {
  let open = [];
  for (const message of messages) {
    if (message.role === 'tool') {
      if (!open.includes(message.tool_call_id)) return `result without a call: ${message.tool_call_id}`;
      open = open.filter((id) => id !== message.tool_call_id);
      continue;
    }
    if (open.length > 0) return `calls without a result: ${open}`;
    open = (message.tool_calls ?? []).map((toolCall) => toolCall.id);
    if (open.length === 0 && !textOf(message).trim()) return `empty ${message.role} message`;
  }
  return open.length > 0 ? `calls without a result: ${open}` : null;
}

/**
 * A provider on loopback that speaks Anthropic's and OpenAI's formats and wants KEY.
 *
 * `script(prompt, ...steps)` gives the answers that follow a user message containing `prompt`. A step is a text, a
 * call, a list of texts and calls, or a function from the tool results so far to one of those. After the last step,
 * and for any other prompt, the answer is "Done."
 */
export async function startModel(options = {}) {
  const scripts = new Map();
  const requests = [];
  const mock = new LLMock({ port: 0, host: '127.0.0.1', auth: { apiKeys: [KEY] }, chunkSize: 64, ...options });

  mock.addFixture({
    match: { predicate: () => true },
    response: async (request) => {
      if (request.model.startsWith('claude')) restoreOrder(request.messages);
      requests.push(request);
      const problem = malformed(request.messages);
      if (problem) return { error: { message: problem, type: 'invalid_request_error' }, status: 400 };
      const start = request.messages.findLastIndex((message) => message.role === 'user');
      const prompt = [...scripts.keys()].findLast((key) => textOf(request.messages[start]).includes(key));
      const since = request.messages.slice(start);
      let step = scripts.get(prompt)?.[since.filter((message) => message.role === 'assistant').length] ?? 'Done.';
      if (typeof step === 'function') step = await step(since.filter((m) => m.role === 'tool').map(textOf), request);
      if (step.error) return step;
      const parts = [step].flat();
      const content = parts.filter((part) => typeof part === 'string').join('');
      const toolCalls = parts.filter((part) => typeof part !== 'string');
      return { ...(content ? { content } : {}), ...(toolCalls.length > 0 ? { toolCalls } : {}) };
    },
  });
  const url = await mock.start();

  return {
    mock,
    url: `${url}/v1`,
    /** Every request so far, in OpenAI's shape whichever format it came in. */
    requests,
    env: {
      GUESTHOUSE_MODEL_URL: `${url}/v1`,
      GUESTHOUSE_MODEL_KEY: KEY,
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: KEY,
    },
    script: (prompt, ...steps) => void scripts.set(prompt, steps),
    /** The tool results that the model has been sent since the last user message containing `prompt`. */
    resultsAfter(prompt) {
      const isPrompt = (message) => message.role === 'user' && textOf(message).includes(prompt);
      const { messages } = requests.findLast((request) => request.messages.some(isPrompt));
      return messages
        .slice(messages.findLastIndex(isPrompt))
        .filter((message) => message.role === 'tool')
        .map(textOf);
    },
    stop: () => mock.stop(),
  };
}
