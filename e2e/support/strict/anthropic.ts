import { createTurn, formatPicture, requireValid, splitInHalf } from './rules.ts';

function readBlocks(blocks, into) {
  for (const block of blocks) {
    if (block.type === 'text') {
      requireValid(block.text.trim(), 'text content blocks must contain non-whitespace text');
      into.text += (into.text && '\n') + block.text;
    }
    if (block.type !== 'image') continue;
    requireValid(block.source.type === 'base64', 'Only bytes are taken');
    into.pictures.push(formatPicture(block.source.media_type, block.source.data));
  }
  return into;
}

const BINDING_BETA = 'thinking-binding-controls-2026-08-01';
const MISMATCH =
  'Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the block, or set ' +
  '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".';

/** `dropped` collects the stale thinking blocks. It is null if the request did not allow them to be dropped. */
function readMessage({ role, content }, index, seal, dropped) {
  const read = readBlocks(content, createTurn(role));
  requireValid(content.at(-1)?.type !== 'thinking', 'The final block in an assistant message cannot be `thinking`');
  for (const [at, block] of content.entries()) {
    if (block.type === 'thinking') {
      requireValid(!block.cache_control, 'cache_control cannot be set here');
      requireValid(seal.holds(block.signature, block.thinking), 'Invalid `signature` in `thinking` block');
      // Every block after a stale one is dropped too.
      if (seal.isBound(block.signature, index) && !dropped?.length) read.signature = block.signature;
      else {
        requireValid(dropped, MISMATCH);
        dropped.push({
          type: 'thinking_dropped',
          path: `messages.${index}.content.${at}`,
          reason: 'prefix_binding_mismatch',
        });
      }
    }
    if (block.type === 'tool_use') {
      requireValid(/^[\w-]+$/.test(block.id), 'tool_use.id: String should match pattern');
      requireValid(block.input?.constructor === Object, 'tool_use.input: Input should be a valid dictionary');
      read.calls.push({ id: block.id, name: block.name, input: block.input });
    }
    if (block.type === 'tool_result') {
      requireValid(at === read.results.length, 'tool_result blocks must come first');
      const blocks = typeof block.content === 'string' ? [{ type: 'text', text: block.content }] : block.content;
      const { text, pictures } = readBlocks(blocks, createTurn('tool'));
      read.results.push({ id: block.tool_use_id, text });
      read.pictures.push(...pictures);
    }
  }
  return read;
}

export const anthropic = {
  matches: (path) => path === '/v1/messages',
  keyOf: (headers) => headers['x-api-key'],
  error: (_status, message) => ({ type: 'error', error: { type: 'invalid_request_error', message } }),
  overloaded: { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } },
  tooLong: (tokens, size) => `prompt is too long: ${tokens} tokens > ${size} maximum`,
  /** Returns the part of a request that a reasoning signature is bound to. Earlier thinking may be left out. */
  before: (body, index = body.messages.length) => [
    body.system,
    body.tools,
    body.messages.slice(0, index).map(({ content }) => content.filter(({ type }) => type !== 'thinking')),
  ],

  /** Returns the status and the message with which a key that belongs to no single workspace is refused, if it is. */
  checkWorkspace({ 'anthropic-workspace-id': given }, workspace) {
    if (!workspace || given === workspace) return null;
    return given
      ? [404, `Workspace \`${given}\` not found.`]
      : [400, 'anthropic-workspace-id is required when authenticating with an identity-linked API key'];
  },

  read(body, seal, headers) {
    const binding = body.thinking?.block_binding;
    requireValid(
      !binding || headers['anthropic-beta']?.includes(BINDING_BETA),
      'thinking.adaptive.block_binding: Extra inputs are not permitted',
    );
    const dropped = binding?.prefix_mismatch_behavior === 'drop_block' ? [] : null;
    requireValid(JSON.stringify(body).split('"cache_control"').length <= 5, 'A maximum of 4 blocks may be cached');
    requireValid(body.max_tokens > (body.thinking?.budget_tokens ?? 0), 'max_tokens is too small');
    const turns = body.messages.map((message, index) => readMessage(message, index, seal, dropped));
    const first = turns[turns.findLastIndex(({ role, text }) => role === 'user' && text) + 1];
    requireValid(
      body.thinking?.type !== 'enabled' || !first || first.signature,
      'Expected `thinking`, but found `tool_use`',
    );
    return { system: body.system[0].text, tools: (body.tools ?? []).map(({ name }) => name), turns, dropped };
  },

  events({ reasoning, signature, text, calls, length, finish }, { input, cached, output }, _body, { dropped }) {
    const blocks = [];
    if (reasoning) {
      const deltas = splitInHalf(reasoning).map((thinking) => ({ type: 'thinking_delta', thinking }));
      blocks.push([{ type: 'thinking', thinking: '' }, ...deltas, { type: 'signature_delta', signature }]);
    }
    if (text)
      blocks.push([
        { type: 'text', text: '' },
        ...splitInHalf(text).map((half) => ({ type: 'text_delta', text: half })),
      ]);
    for (const { id, name, arguments: json } of calls) {
      const deltas = splitInHalf(json).map((half) => ({ type: 'input_json_delta', partial_json: half }));
      blocks.push([{ type: 'tool_use', id, name, input: {} }, ...deltas]);
    }
    const usage = { input_tokens: input - cached, cache_read_input_tokens: cached, output_tokens: output };
    const reason = finish ?? (length ? 'max_tokens' : calls.length > 0 ? 'tool_use' : 'end_turn');
    const changes = dropped && { input_transformations: dropped };
    return {
      body: [
        { type: 'message_start', message: { id: 'msg_1', role: 'assistant', model: 'm', usage, ...changes } },
        ...blocks.flatMap(([block, ...deltas], index) => [
          { type: 'content_block_start', index, content_block: block },
          ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
          { type: 'content_block_stop', index },
        ]),
      ],
      end: [{ type: 'message_delta', delta: { stop_reason: reason }, usage }, { type: 'message_stop' }],
    };
  },
};
