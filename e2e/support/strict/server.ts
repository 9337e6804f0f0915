import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { removeDateNotes } from '../dates.ts';
import { applyChangeNote, CHANGE_NOTE } from '../instructions.ts';
import { anthropic } from './anthropic.ts';
import { compatible } from './chat.ts';
import { google } from './gemini.ts';
import { ollama, ollamaV1 } from './ollama.ts';
import { openrouter } from './openrouter.ts';
import { checkModelRules, skipsReasoning } from './reasoning.ts';
import { openai } from './responses.ts';
import { BadRequestError, checkConversation, requireValid } from './rules.ts';

export const KEY = 'strict-key-81d2';

const FORMATS = { anthropic, openai, google, compatible };

/** The products that the `compatible/` address can imitate, with the formats that each speaks there. */
const PRODUCTS = { Ollama: { compatible: ollamaV1, ollama }, OpenRouter: { compatible: openrouter } };

/** There is one model for each format, named so that the SDK treats it as a reasoning model. */
export const MODELS = [
  'anthropic/claude-sonnet-4-6',
  'openai/gpt-5',
  'google/gemini-3-pro-preview',
  'compatible/qwen3',
];

export const stringifyWithoutCacheMarks = (value) =>
  JSON.stringify(value, (key, inner) => (key === 'cache_control' ? undefined : inner));

/** The engine remembers what a server at an address has told it, so no two servers of one process get the same port. */
const usedPorts = new Set();

/** Starts a server on a free loopback port. `handle` gets each request with its body already read. */
export async function startJsonServer(handle) {
  const server = createServer(async (request, response) => {
    const json = (value, status = 200, headers = {}) =>
      void response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(value));
    const body = await text(request).catch(() => null);
    if (body !== null)
      await handle({ path: request.url.split('?')[0], headers: request.headers, body, json, response });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const stop = () => new Promise((closed) => server.close(closed).closeAllConnections());
  if (usedPorts.has(port)) return stop().then(() => startJsonServer(handle));
  usedPorts.add(port);
  return { port, url: `http://127.0.0.1:${port}`, stop };
}

function findChangeNotes(value) {
  if (typeof value === 'string') return value.startsWith(CHANGE_NOTE) ? [value] : [];
  return value && typeof value === 'object' ? Object.values(value).flatMap(findChangeNotes) : [];
}

function getModelListing(path, { context, tells, thinking }) {
  const size = tells ? context : undefined;
  const capabilities = { thinking: { types: { [thinking]: { supported: true } } } };
  const claude = { id: 'claude-sonnet-4-6', max_input_tokens: size, max_tokens: 64_000, capabilities };
  const gemini = { name: 'models/gemini-3-pro-preview', inputTokenLimit: size, thinking: true };
  const others = ['gpt-5', 'qwen3', 'text-embedding-3-small'].map((id, created) => ({
    id,
    created,
    context_length: size,
  }));
  const models = [
    { ...gemini, supportedGenerationMethods: ['generateContent'] },
    { name: 'models/embedder', supportedGenerationMethods: ['embedContent'] },
  ];
  if (path.startsWith('/v1beta/models')) return path === '/v1beta/models' ? { models } : gemini;
  return path.startsWith('/v1/models/') ? claude : path === '/v1/models' ? { claude, others } : null;
}

/**
 * A provider that reads each of the four formats by its own rules, refuses what breaks them, signs its reasoning and
 * counts tokens.
 *
 * `next(...answers)` queues answers, and `otherwise` gives the rest. An answer is a text, a function of the request, or
 * `{reasoning, text, calls, length, finish, tokens}`, where `finish` is a raw finish reason and `tokens` the reply's size.
 * `{status, message, headers}` is an error, and `{events}` a raw stream. With `fault`, the stream does not reach its end:
 * `error`, `close`, `drop` or `stall`. The option `product` names one of `PRODUCTS`.
 */
export async function startStrictProvider(options = {}) {
  const queue = [];
  const signatures = new Map();
  const formats = { ...FORMATS, ...PRODUCTS[options.product] };
  const strict = {
    context: 200_000,
    /** This says whether model listings include the context size. */
    tells: true,
    thinking: 'adaptive',
    /**
     * This says whether Anthropic's signatures are valid only while everything before them in the request is unchanged.
     */
    binds: false,
    /** If this is set, the key is one that needs this workspace's id in Anthropic's format. */
    workspace: null,
    /** A proxy in front of Ollama wants the key for the paths of Ollama's own API that begin with this. */
    guarded: null,
    /** A test adds a rule here, by returning the message of a refusal or null. */
    refuses: (_request) => null,
    otherwise: () => 'Done.',
    summary: () => 'Notes on the work so far.',
    ...options,
    /** This holds the requests that passed the rules. */
    requests: [],
    refusals: [],
    /** This holds the requests that were too long, and of which a real server would have dropped a part in silence. */
    truncated: [],
    next: (...answers) => void queue.push(...answers),
    signatures,
  };

  function admit(name, body, headers) {
    const format = formats[name];
    const bond = (index) =>
      strict.binds && format.before ? stringifyWithoutCacheMarks(format.before(body, index)) : '';
    const holds = (signature, reasoning) => {
      const signed = signatures.get(signature);
      return signed?.name === name && signed.reasoning === (reasoning ?? signed.reasoning);
    };
    const isBound = (signature, index) => signatures.get(signature).bond === bond(index);
    const read = format.read(body, { holds, isBound }, headers);
    checkConversation(read.turns);
    const pictures = read.turns.flatMap((turn) => turn.pictures);
    // The token count is higher than the engine's first estimate, as a real count is for code.
    const words = JSON.stringify([
      read.system,
      body.tools,
      read.turns.map(({ text, calls, results }) => [text, calls, results]),
    ]);
    const tokens = Math.ceil(Buffer.byteLength(words) / 3.3) + 1000 * pictures.length;
    // The date notes are removed from `turns`, but stay in `body` and `words`.
    const turns = read.turns.map((turn) => ({ ...turn, text: removeDateNotes(turn.text) }));
    // `system` is the prompt as it was sent, and `instructions` is that prompt with the later changes to it.
    const instructions = findChangeNotes(body).reduce(applyChangeNote, read.system);
    const request = {
      format: name,
      body,
      headers,
      ...read,
      instructions,
      turns,
      pictures,
      tokens,
      words,
      bond: bond(),
    };
    const context = Math.min(strict.context, format.contextOf?.(body) ?? Infinity);
    if (tokens > context && format.truncates?.(body)) strict.truncated.push(request);
    else requireValid(tokens <= context, format.tooLong(tokens, context));
    checkModelRules(request, strict);
    const reason = strict.refuses(request);
    requireValid(!reason, reason);
    return request;
  }

  async function respond(request, json, response) {
    const format = formats[request.format];
    let answer = request.tools.length === 0 ? strict.summary : (queue.shift() ?? strict.otherwise);
    if (typeof answer === 'function') answer = await answer(request);
    if (typeof answer === 'string') answer = { text: answer };
    if (skipsReasoning(request)) answer = { ...answer, reasoning: undefined };
    if (answer.status)
      return json(answer.body ?? format.error(answer.status, answer.message), answer.status, answer.headers);

    const signature = `sig${signatures.size}`;
    signatures.set(signature, { name: request.format, reasoning: answer.reasoning ?? '', bond: request.bond });
    const calls = (answer.calls ?? []).map((call, index) => ({ ...call, id: call.id ?? `call_${signature}_${index}` }));
    const isCached = request.turns.length > 1 && (format.isCached?.(request.body) ?? true);
    request.usage = { input: request.tokens, cached: isCached ? 100 : 0, output: answer.tokens ?? 20 };
    const { body, end } = format.events({ ...answer, signature, calls }, request.usage, request.body, request);
    const events = answer.events ?? [
      ...body,
      ...(answer.fault === 'error' ? [format.overloaded] : answer.fault ? [] : end),
    ];
    const wire = events
      .map((event) => (typeof event === 'string' ? event : JSON.stringify(event)))
      .map((event) => (format.streamsLines ? `${event}\n` : `data: ${event}\n\n`))
      .join('');
    response.writeHead(200, { 'content-type': format.streamsLines ? 'application/x-ndjson' : 'text/event-stream' });
    if (answer.fault === 'drop') response.write(wire, () => response.destroy());
    else if (answer.fault === 'stall') response.write(wire);
    else response.end(wire);
  }

  const server = await startJsonServer(async ({ path, headers, body, json, response }) => {
    const [name, format] = Object.entries(formats).find(([, { matches }]) => matches(path)) ?? [];
    const isGoogle = path.startsWith('/v1beta');
    const key = format
      ? format.keyOf(headers)
      : Object.values(FORMATS)
          .map(({ keyOf }) => keyOf(headers))
          .find(Boolean);
    if (key !== KEY && isGoogle) return json(google.error(400, 'API key not valid. Please pass a valid API key.'), 400);
    // Ollama's own API lies outside the address that the key is for.
    const isOpen =
      'ollama' in formats && path.startsWith('/api/') && !(strict.guarded && path.startsWith(strict.guarded));
    if (isOpen && key) return json(ollama.error(400, 'The key has left its address'), 400);
    if (key !== KEY && !isOpen)
      return json((format ?? compatible).error(401, `Incorrect API key provided: ${key}`), 401);
    if (format === ollama && !JSON.parse(body).model) return json(ollama.error(400, 'model is required'), 400);
    const denial = headers['x-api-key'] && anthropic.checkWorkspace(headers, strict.workspace);
    if (denial) return json(anthropic.error(...denial), denial[0]);
    if (!format) {
      const described = formats.compatible.describe?.(path, body, strict);
      if (described) return json(described);
      const listed = getModelListing(path, strict);
      if (!listed) return json(compatible.error(404, 'Not found'), 404);
      return json(listed.claude ? { data: headers['x-api-key'] ? [listed.claude] : listed.others } : listed);
    }
    let request: ReturnType<typeof admit>;
    try {
      request = admit(name, JSON.parse(body), headers);
    } catch (error) {
      const message = error instanceof BadRequestError ? error.message : `Malformed request: ${error.stack}`;
      strict.refusals.push(message);
      return json(format.error(400, message), 400);
    }
    strict.requests.push(request);
    return respond(request, json, response);
  });

  const { url, port, stop } = server;
  const env = {
    ...{ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY, OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: KEY },
    ...{
      GOOGLE_GEMINI_BASE_URL: url,
      GEMINI_API_KEY: KEY,
      GUESTHOUSE_MODEL_URL: `${url}/v1`,
      GUESTHOUSE_MODEL_KEY: KEY,
    },
    GUESTHOUSE_MODEL_PORTS: String(port),
  };
  return Object.assign(strict, { url, port, env, stop });
}

/**
 * Starts a server that needs no key and answers GET requests from a table, like a local model server. `asked` records
 * its requests.
 */
export async function startKeylessServer(answers) {
  const asked = [];
  const server = await startJsonServer(({ path, headers, json }) => {
    asked.push({ path, key: compatible.keyOf(headers) });
    json(answers[path] ?? { error: 'Not found' }, answers[path] ? 200 : 404);
  });
  return { ...server, asked };
}
