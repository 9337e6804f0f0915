import { chunk, compatible } from './chat.ts';
import { requireValid, splitInHalf } from './rules.ts';

const MODELS = ['google/gemini-3-pro-preview', 'anthropic/claude-sonnet-4.6'];

/** OpenRouter's own message says nothing. The error of the provider behind it is a string of JSON. */
function error(code, message) {
  const metadata = { provider_name: 'Upstream', raw: JSON.stringify({ error: { code, message } }) };
  return { error: { code, message: 'Provider returned error', metadata } };
}

export const openrouter = {
  ...compatible,
  error,
  overloaded: { ...chunk({ content: '' }, 'error'), ...error(502, 'Overloaded') },
  describe: (path, _body, { context }) =>
    path === '/v1/models' && { data: MODELS.map((id) => ({ id, canonical_slug: id, context_length: context })) },

  /** Claude's prompts are cached only if the request asks for it. */
  isCached: (body) => !body.model.startsWith('anthropic/') || JSON.stringify(body).includes('"cache_control"'),

  read(body, seal) {
    const read = compatible.read(body);
    const lastPrompt = read.turns.findLastIndex(({ role }) => role === 'user');
    for (const [at, turn] of read.turns.entries()) {
      const signature = body.messages[at + 1].reasoning_details?.find(({ data }) => data)?.data;
      requireValid(!signature || seal.holds(signature), 'Corrupted thought signature.');
      requireValid(
        signature || turn.calls.length === 0 || at < lastPrompt || !body.model.startsWith('google/'),
        'Function call is missing a thought_signature in functionCall parts.',
      );
      turn.signature = signature;
    }
    return { ...read, system: typeof read.system === 'string' ? read.system : read.system[0].text };
  },

  events({ reasoning, signature, ...answer }, usage) {
    const format = 'google-gemini-v1';
    const thoughts = (reasoning ? splitInHalf(reasoning) : []).map((text) =>
      chunk({ reasoning: text, reasoning_details: [{ type: 'reasoning.text', text, format }] }),
    );
    const sealed = chunk({ reasoning_details: [{ type: 'reasoning.encrypted', data: signature, format }] });
    // OpenRouter always sends the token counts.
    const { body, end } = compatible.events(answer, usage, { stream_options: { include_usage: true } });
    const counted = (event) =>
      event.usage ? { ...event, usage: { ...event.usage, total_tokens: usage.input + usage.output } } : event;
    return { body: [...thoughts, sealed, ...body], end: end.map(counted) };
  },
};
