import { compatible } from './chat.ts';
import { createTurn, parsePictureUrl, requireValid, splitInHalf } from './rules.ts';

function readParts(content) {
  const parts = typeof content === 'string' ? [{ text: content }] : content;
  return {
    text: parts.flatMap((part) => part.text ?? []).join('\n'),
    pictures: parts.flatMap((part) => (part.type === 'input_image' ? parsePictureUrl(part.image_url) : [])),
  };
}

export const openai = {
  matches: (path) => path === '/v1/responses',
  keyOf: compatible.keyOf,
  error: (_status, message) => ({ error: { message, type: 'invalid_request_error', code: null } }),
  overloaded: {
    type: 'error',
    sequence_number: 1,
    error: { type: 'server_error', code: 'server_error', message: 'Overloaded' },
  },
  tooLong: () => 'Your input exceeds the context window of this model. Please adjust your input and try again.',

  read(body, seal) {
    requireValid(body.store === false, 'This organization does not allow store');
    const [system, ...items] = body.input;
    const turns = [];
    const own = () =>
      turns.at(-1)?.role === 'assistant' ? turns.at(-1) : turns[turns.push(createTurn('assistant')) - 1];
    for (const [at, item] of items.entries()) {
      requireValid(item.type !== 'item_reference', 'Items are not persisted when `store` is set to false');
      requireValid((item.call_id ?? '').length <= 64, 'call_id: string too long');
      if (item.type === 'reasoning') {
        const next = items[at + 1];
        requireValid(
          next?.type === 'function_call' || next?.role === 'assistant',
          "Item of type 'reasoning' lacks its following item",
        );
        const text = item.summary.map((part) => part.text).join('');
        requireValid(seal.holds(item.encrypted_content, text), 'The encrypted content could not be verified');
        own().signature = item.encrypted_content;
      } else if (item.type === 'function_call') {
        own().calls.push({ id: item.call_id, name: item.name, input: JSON.parse(item.arguments) });
      } else if (item.type === 'function_call_output') {
        const { text, pictures } = readParts(item.output);
        turns.push(createTurn('tool', { results: [{ id: item.call_id, text }], pictures }));
      } else if (item.role === 'assistant') own().text += readParts(item.content).text;
      else turns.push(createTurn(item.role, readParts(item.content)));
    }
    return { system: readParts(system.content).text, tools: (body.tools ?? []).map(({ name }) => name), turns };
  },

  events({ reasoning, signature, text, calls, length }, { input, cached, output }, body) {
    const items = [];
    if (reasoning) {
      const [id, at] = [`rs_${signature}`, { item_id: `rs_${signature}`, summary_index: 0 }];
      const encrypted = body.include?.includes('reasoning.encrypted_content') ? signature : null;
      items.push([
        { type: 'reasoning', id },
        { type: 'reasoning', id, encrypted_content: encrypted },
        { type: 'response.reasoning_summary_part.added', ...at },
        ...splitInHalf(reasoning).map((delta) => ({ type: 'response.reasoning_summary_text.delta', ...at, delta })),
        { type: 'response.reasoning_summary_part.done', ...at },
      ]);
    }
    if (text) {
      const item = { type: 'message', id: `msg_${signature}` };
      items.push([
        item,
        item,
        ...splitInHalf(text).map((delta) => ({ type: 'response.output_text.delta', item_id: item.id, delta })),
      ]);
    }
    for (const { id, name, arguments: json } of calls) {
      const item = { type: 'function_call', id: `fc_${id}`, call_id: id, name, arguments: '' };
      const deltas = splitInHalf(json).map((delta) => ({
        type: 'response.function_call_arguments.delta',
        item_id: item.id,
        delta,
      }));
      items.push([item, { ...item, arguments: json, status: 'completed' }, ...deltas]);
    }
    const usage = { input_tokens: input, output_tokens: output, input_tokens_details: { cached_tokens: cached } };
    return {
      body: [
        { type: 'response.created', response: { id: 'resp_1', created_at: 1, model: 'm' } },
        ...items.flatMap(([added, done, ...between], index) =>
          [
            { type: 'response.output_item.added', item: added },
            ...between,
            { type: 'response.output_item.done', item: done },
          ].map((event) => ({ ...event, output_index: index })),
        ),
      ],
      end: [
        length
          ? { type: 'response.incomplete', response: { usage, incomplete_details: { reason: 'max_output_tokens' } } }
          : { type: 'response.completed', response: { usage } },
      ],
    };
  },
};
