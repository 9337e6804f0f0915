import { LLMock } from '@copilotkit/aimock';
import { findDateNotes, removeDateNotes } from './dates.ts';
import { applyChangeNote } from './instructions.ts';

export const KEY = 'test-key-4f1c';

export const call = (name, args, id?) => ({
  name,
  arguments: typeof args === 'string' ? args : JSON.stringify(args),
  id,
});
export const bash = (command) => call('bash', { command });

export const getMessageText = (message) =>
  Array.isArray(message.content) ? message.content.map((part) => part.text ?? '').join('') : (message.content ?? '');

/**
 * In Anthropic's format, tool results and the user's next words share a message. The mock library puts the words first,
 * so this moves them back behind the results.
 */
function restoreOrder(messages) {
  for (let at = 0; at + 1 < messages.length; at++) {
    if (messages[at].role === 'user' && messages[at + 1].role === 'tool')
      messages.splice(at, 2, messages[at + 1], messages[at]);
  }
}

const isEngineNote = (message, opening) =>
  message.role === 'user' && getMessageText(message).startsWith(`[Guesthouse] ${opening}`);

/** Instructions that change arrive as a user message. This moves them into the system message. */
function gatherInstructions(messages) {
  for (const note of messages.filter((message) => isEngineNote(message, 'Your instructions have changed'))) {
    messages[0] = { ...messages[0], content: applyChangeNote(getMessageText(messages[0]), getMessageText(note)) };
    messages.splice(messages.indexOf(note), 1);
  }
}

/** Moves the dates from the user's messages to `request.dates`, so that no script's prompt can match a part of one. */
function separateDates(request) {
  const users = request.messages.filter(({ role }) => role === 'user');
  request.dates = users.flatMap((message) => findDateNotes(getMessageText(message)));
  for (const message of users) {
    if (typeof message.content === 'string') message.content = removeDateNotes(message.content);
    else for (const part of message.content ?? []) if (part.text) part.text = removeDateNotes(part.text);
  }
}

const FOLDER_NOTE = /(?:^|\n\n)\[Guesthouse\] (The top level of .*|The user's folder for .*)/g;

/** Moves the notes on what folders hold to `request.folderNotes`, for the same reason. A note may be a message by itself. */
function separateFolderNotes(request) {
  request.folderNotes = [];
  const take = (text) => {
    request.folderNotes.push(...[...text.matchAll(FOLDER_NOTE)].map(([, note]) => note));
    return text.replace(FOLDER_NOTE, '');
  };
  request.messages = request.messages.filter((message) => {
    if (message.role !== 'user' || !getMessageText(message).match(FOLDER_NOTE)) return true;
    if (typeof message.content === 'string') message.content = take(message.content);
    else for (const part of message.content) if (part.text) part.text = take(part.text);
    return getMessageText(message) !== '';
  });
}

/** The contexts are so large that no test's conversation is compacted. */
const CONTEXT = 10_000_000;
const modelListHandler = {
  async handleRequest(request, response, path) {
    if (request.method !== 'GET') return false;
    const data = ['mock', 'local-coder'].map((id) => ({ id, context_length: CONTEXT }));
    const one = { id: path, name: path, max_input_tokens: CONTEXT, inputTokenLimit: CONTEXT };
    response.setHeader('content-type', 'application/json').end(JSON.stringify(path === '/' ? { data } : one));
    return true;
  },
};

/**
 * Describes a fault that real providers refuse: a call without exactly one result straight after it, or an empty
 * message. Returns null if there is none.
 */
function findMalformedMessage(messages) {
  let open = [];
  for (const message of messages) {
    if (message.role === 'tool') {
      if (!open.includes(message.tool_call_id)) return `result without a call: ${message.tool_call_id}`;
      open = open.filter((id) => id !== message.tool_call_id);
      continue;
    }
    if (open.length > 0) return `calls without a result: ${open}`;
    open = (message.tool_calls ?? []).map((toolCall) => toolCall.id);
    if (open.length === 0 && !getMessageText(message).trim()) return `empty ${message.role} message`;
  }
  return open.length > 0 ? `calls without a result: ${open}` : null;
}

/**
 * A provider on loopback that speaks every format and wants KEY. For each format's own rules, see strict/server.ts.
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
      gatherInstructions(request.messages);
      separateDates(request);
      separateFolderNotes(request);
      requests.push(request);
      const problem = findMalformedMessage(request.messages);
      if (problem) return { error: { message: problem, type: 'invalid_request_error' }, status: 400 };
      const start = request.messages.findLastIndex(
        (message) => message.role === 'user' && !isEngineNote(message, 'Pictures from'),
      );
      const prompt = [...scripts.keys()].findLast((key) => getMessageText(request.messages[start]).includes(key));
      const since = request.messages.slice(start);
      let step = scripts.get(prompt)?.[since.filter((message) => message.role === 'assistant').length] ?? 'Done.';
      if (typeof step === 'function')
        step = await step(since.filter((m) => m.role === 'tool').map(getMessageText), request);
      if (step.error) return step;
      const parts = [step].flat();
      const content = parts.filter((part) => typeof part === 'string').join('');
      const toolCalls = parts.filter((part) => typeof part !== 'string');
      return { ...(content ? { content } : {}), ...(toolCalls.length > 0 ? { toolCalls } : {}) };
    },
  });
  mock.mount('/v1/models', modelListHandler);
  mock.mount('/v1beta/models', modelListHandler);
  const url = await mock.start();

  return {
    mock,
    url: `${url}/v1`,
    /** This holds every request so far, converted to OpenAI's format. */
    requests,
    env: {
      GUESTHOUSE_MODEL_URL: `${url}/v1`,
      GUESTHOUSE_MODEL_KEY: KEY,
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: KEY,
      OPENAI_BASE_URL: `${url}/v1`,
      OPENAI_API_KEY: KEY,
      GOOGLE_GEMINI_BASE_URL: url,
      GEMINI_API_KEY: KEY,
      GUESTHOUSE_MODEL_PORTS: new URL(url).port,
    },
    script: (prompt, ...steps) => void scripts.set(prompt, steps),
    /** Forgets all scripts and requests. */
    reset() {
      scripts.clear();
      requests.length = 0;
      mock.clearRequests();
    },
    /** Returns the tool results that the model has been sent since the last user message containing `prompt`. */
    resultsAfter(prompt) {
      const isPrompt = (message) => message.role === 'user' && getMessageText(message).includes(prompt);
      const { messages } = requests.findLast((request) => request.messages.some(isPrompt));
      return messages
        .slice(messages.findLastIndex(isPrompt))
        .filter((message) => message.role === 'tool')
        .map(getMessageText);
    },
    stop: () => mock.stop(),
  };
}
