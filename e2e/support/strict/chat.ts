import { createTurn, parsePictureUrl, requireValid, splitInHalf } from './rules.ts';

function readMessage({ role, content, tool_calls: calls = [], tool_call_id: id, reasoning_content: reasoning }) {
  requireValid(role !== 'system', 'Only the first message may be a system message');
  if (role === 'tool') {
    requireValid(typeof content === 'string' && !content.includes('"mediaType"'), 'A tool message holds only text');
    return createTurn(role, { results: [{ id, text: content }] });
  }
  const parts = Array.isArray(content) ? content : [{ type: 'text', text: content ?? '' }];
  for (const call of calls) requireValid(call.id && call.id.length <= 40, 'tool_calls.id: string too long');
  return createTurn(role, {
    reasoning,
    text: parts.flatMap((part) => part.text ?? []).join('\n'),
    pictures: parts.flatMap((part) => (part.image_url ? parsePictureUrl(part.image_url.url) : [])),
    calls: calls.map(({ id, function: { name, arguments: json } }) => ({ id, name, input: JSON.parse(json) })),
  });
}

export const chunk = (delta, reason = null) => ({ id: 'c', choices: [{ index: 0, delta, finish_reason: reason }] });

export const compatible = {
  matches: (path) => path === '/v1/chat/completions',
  keyOf: (headers) => headers.authorization?.replace('Bearer ', ''),
  error: (code, message) => ({ error: { code, message, type: 'invalid_request_error' } }),
  overloaded: { error: { code: 503, message: 'Overloaded', type: 'server_error' } },
  tooLong: (tokens, size) =>
    `request (${tokens} tokens) exceeds the available context size (${size} tokens), try increasing it`,

  read(body) {
    const [system, ...messages] = body.messages;
    const tools = (body.tools ?? []).map((tool) => tool.function.name);
    return { system: system.content, tools, turns: messages.map(readMessage) };
  },

  events({ reasoning, text, calls, length, finish }, { input, cached, output }, body) {
    const usage = { prompt_tokens: input, completion_tokens: output, prompt_tokens_details: { cached_tokens: cached } };
    return {
      body: [
        ...(reasoning ? splitInHalf(reasoning).map((half) => chunk({ reasoning_content: half })) : []),
        ...(text ? splitInHalf(text).map((content) => chunk({ content })) : []),
        ...calls.flatMap(({ id, name, arguments: json }, index) => [
          chunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] }),
          ...splitInHalf(json).map((half) => chunk({ tool_calls: [{ index, function: { arguments: half } }] })),
        ]),
      ],
      end: [
        chunk({}, finish ?? (length ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop')),
        ...(body.stream_options?.include_usage ? [{ id: 'c', choices: [], usage }] : []),
        '[DONE]',
      ],
    };
  },
};
