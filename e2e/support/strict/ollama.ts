import { compatible } from './chat.ts';
import { createTurn, formatPicture, requireValid, splitInHalf } from './rules.ts';

/** This is Ollama's context size on most computers, unless a request to its own API names another. */
const DEFAULT_CONTEXT = 4096;

const CAPABILITIES = ['completion', 'tools', 'thinking', 'vision'];

const line = (message, more = {}) => ({
  message: { role: 'assistant', content: '', ...message },
  done: false,
  ...more,
});

function describe(path, body, { context, capabilities, parameters, remoteHost }) {
  if (path === '/v1/models') return { data: [{ id: 'qwen3:latest', owned_by: 'library' }] };
  if (path === '/api/version') return { version: '0.24.0' };
  if (path === '/api/ps') return { models: [] };
  if (path !== '/api/show' || !/^qwen3(:latest)?$/.test(JSON.parse(body).model)) return null;
  const facts = { 'general.architecture': 'qwen3', 'qwen3.context_length': context };
  return { capabilities: capabilities ?? CAPABILITIES, parameters, model_info: facts, remote_host: remoteHost };
}

/** Ollama's own API. */
export const ollama = {
  matches: (path) => path === '/api/chat',
  keyOf: compatible.keyOf,
  streamsLines: true,
  error: (_status, error) => ({ error }),
  overloaded: { error: 'model runner has unexpectedly stopped' },
  tooLong: () => 'the input length exceeds the context length',
  describe,
  contextOf: (body) => body.options?.num_ctx ?? DEFAULT_CONTEXT,
  /** Unless it is told not to, Ollama drops the oldest messages of a request that is too long, and reports nothing. */
  truncates: (body) => body.truncate !== false || body.shift !== false,

  read({ messages: [system, ...messages], tools = [] }) {
    // Ollama pairs results with calls by their order.
    let open = [];
    const turns = messages.map(({ role, content: text, thinking: reasoning, images = [], tool_calls: calls = [] }) => {
      requireValid(typeof text === 'string', 'json: cannot unmarshal array into Go struct field content');
      if (role === 'tool') return createTurn(role, { results: [{ id: open.shift(), text }] });
      for (const { function: call } of calls)
        requireValid(
          call.arguments?.constructor === Object,
          'json: cannot unmarshal string into Go struct field arguments',
        );
      open = calls.map(({ id }) => id);
      return createTurn(role, {
        text,
        reasoning,
        pictures: images.map((data) => formatPicture('image', data)),
        calls: calls.map(({ id, function: { name, arguments: input } }) => ({ id, name, input })),
      });
    });
    return { system: system.content, tools: tools.map((tool) => tool.function.name), turns };
  },

  events({ reasoning, text, calls, length }, { input, output }) {
    const counts = { prompt_eval_count: input, eval_count: output };
    return {
      body: [
        ...(reasoning ? splitInHalf(reasoning).map((thinking) => line({ thinking })) : []),
        ...(text ? splitInHalf(text).map((content) => line({ content })) : []),
        ...calls.map(({ id, name, arguments: json }) =>
          line({ tool_calls: [{ id, function: { name, arguments: JSON.parse(json) } }] }),
        ),
      ],
      end: [line({}, { done: true, done_reason: length ? 'length' : 'stop', ...counts })],
    };
  },
};

/** Ollama's chat completions, which can neither set the context size nor forbid the dropping of messages. */
export const ollamaV1 = { ...compatible, describe, contextOf: () => DEFAULT_CONTEXT, truncates: () => true };
