import { APICallError, type LanguageModelMiddleware, wrapLanguageModel } from 'ai';
import { createOllama, type OllamaClient, type OllamaProvider } from 'ai-sdk-ollama';
import * as z from 'zod';
import { Failure, getErrorMessage } from '../../../../protocol/failure.ts';
import { LOCAL_STALL_MS } from '../local/llama-server.ts';
import { createOverflowError } from './errors.ts';
import { ContextSize, getJson } from './http.ts';
import { ModelInfoCache } from './model-info-cache.ts';
import { streamFromOllama } from './ollama-stream.ts';
import { findV1Context } from './ollama-v1.ts';
import type { ConnectOptions, ModelConnection } from './provider.ts';
import { limitReplyResponse } from './response-limits.ts';
import { pingServer, postToSlowServer } from './slow-server.ts';

/** At this size the context of a typical 8B model takes about 4 GB of memory, beside its weights. */
const DEFAULT_CONTEXT = 32_768;
/** When memory is short, the context is halved down to this size. */
const MIN_CONTEXT = 8192;
const CLOUD_NAME = /[:-]cloud$/i;
const OUT_OF_MEMORY = /requires more system memory|out of memory|unable to allocate/i;
/** Ollama drops a call that it cannot parse, or that names no tool of the request, and reports no error. */
const DROPPED_CALL_NOTE =
  'Your reply arrived empty. If it was a call, it named a tool that you do not have, or was not valid JSON. ' +
  'Make the call again, with one of your tools.';

type ChatRequest = Parameters<OllamaClient['chat']>[0];
type CallOptions = Parameters<NonNullable<LanguageModelMiddleware['transformParams']>>[0]['params'];

const ModelInfo = z
  .object({
    capabilities: z.array(z.string()).catch([]),
    /** The parameters of the model's Modelfile, one on each line. */
    parameters: z.string().catch(''),
    model_info: z.record(z.string(), z.unknown()).catch({}),
    remote_host: z.string().catch(''),
  })
  .transform(({ capabilities, parameters, model_info: facts, remote_host }) => ({
    capabilities,
    trainedContext: ContextSize.parse(facts[`${facts['general.architecture']}.context_length`]),
    modelfileContext: ContextSize.parse(Number(/^num_ctx\s+(\d+)/m.exec(parameters)?.[1])),
    isInCloud: remote_host !== '',
  }));
type ModelInfo = z.infer<typeof ModelInfo>;

const infoCache = new ModelInfoCache<ModelInfo>();

function describeModel(connecting: ConnectOptions, root: string): Promise<ModelInfo | null> {
  const { name, signal } = connecting;
  return infoCache.getOrFetch(connecting, () =>
    getJson(`${root}/api/show`, {}, ModelInfo, signal, { model: name }).catch((error: unknown) => {
      // The user may be about to pull a model that is missing, so that answer is not cached.
      if (APICallError.isInstance(error) && error.statusCode === 404) return undefined;
      throw error;
    }),
  );
}

/** Whether Ollama passes this model's requests on to its paid service. A copy of such a model may have any name. */
export async function isInOllamaCloud(connecting: ConnectOptions, root: string): Promise<boolean> {
  return CLOUD_NAME.test(connecting.name) || ((await describeModel(connecting, root))?.isInCloud ?? false);
}

/** The size must not vary between requests, since Ollama loads the model again for each new size. */
function chooseContext(model: ModelInfo | null, { chosen, learned }: ConnectOptions['contextLimits'] = {}): number {
  const usual = (model?.isInCloud && model.trainedContext) || Math.max(DEFAULT_CONTEXT, model?.modelfileContext ?? 0);
  return Math.min(chosen ?? usual, learned ?? Infinity, model?.trainedContext ?? Infinity);
}

/** The SDK would send earlier reasoning as text that the model had said, so it is taken out and sent as `thinking`. */
function separateReasoning({ prompt }: CallOptions): { prompt: CallOptions['prompt']; thinking: string[] } {
  const thinking: string[] = [];
  const withoutReasoning = prompt.map((message) => {
    if (message.role !== 'assistant') return message;
    thinking.push(message.content.map((part) => (part.type === 'reasoning' ? part.text : '')).join(''));
    return { ...message, content: message.content.filter(({ type }) => type !== 'reasoning') };
  });
  return { prompt: withoutReasoning, thinking };
}

function explainMemoryError(error: unknown, name: string, context: number): unknown {
  const said = getErrorMessage(error).slice(0, 300);
  if (!OUT_OF_MEMORY.test(said)) return error;
  if (context > MIN_CONTEXT) return createOverflowError(name, said, { context: Math.max(MIN_CONTEXT, context >> 1) });
  return new Failure(
    'model_failed',
    `Ollama has too little memory for ${name} (${said}). Close other programs, or choose a smaller model.`,
  );
}

/** A proxy in front of Ollama may pass on only `/v1`, or want the key for all other paths or just for chats. */
export async function isOllamaApiOpen(root: string, hasKey: boolean, signal: AbortSignal): Promise<boolean> {
  const version = getJson(`${root}/api/version`, {}, z.object({ version: z.string() }), signal);
  const answers = await version.then(Boolean, () => false);
  signal.throwIfAborted();
  if (!answers || !hasKey) return answers;
  // Ollama itself refuses a chat that names no model, but never for lack of a key.
  const refusal = await getJson(`${root}/api/chat`, {}, z.unknown(), signal, {}).catch((error: unknown) => error);
  return !(APICallError.isInstance(refusal) && [401, 403].includes(refusal.statusCode ?? 0));
}

/**
 * Connects to Ollama's own API, which lies beside `/v1` at `root`. Only there can a request set the context size, and
 * forbid Ollama to drop messages that do not fit. No key is sent, since these paths lie outside the key's URL.
 */
export async function connectOllama(connecting: ConnectOptions, root: string): Promise<ModelConnection> {
  const { name, endpoint, contextLimits } = connecting;
  const model = await describeModel(connecting, root);
  const context = chooseContext(model, contextLimits);
  const can = (capability: string): boolean => model?.capabilities.includes(capability) ?? false;

  function createClient(thinking: string[]): ReturnType<OllamaProvider['chat']> {
    const chat = (request: ChatRequest, options?: { signal?: AbortSignal }): Promise<AsyncIterable<unknown>> => {
      const messages = request.messages?.map((message) =>
        message.role === 'assistant' ? { ...message, thinking: thinking.shift() || undefined } : message,
      );
      const think = can('thinking') ? request.think : undefined;
      const body = { ...request, messages, think, truncate: false, shift: false };
      return streamFromOllama(`${root}/api/chat`, body, options?.signal).catch((error: unknown) =>
        Promise.reject(explainMemoryError(error, name, context)),
      );
    };
    // The SDK uses no other method of its client for a streamed chat.
    return createOllama({ client: { chat } as unknown as OllamaClient }).chat(name, { options: { num_ctx: context } });
  }

  const middleware: LanguageModelMiddleware = {
    wrapStream({ params }) {
      const { prompt, thinking } = separateReasoning(params);
      return createClient(thinking).doStream({ ...params, prompt });
    },
  };
  return {
    ...endpoint,
    client: wrapLanguageModel({ model: createClient([]), middleware }),
    context,
    stallMs: LOCAL_STALL_MS,
    checkAlive: (signal) => pingServer(`${root}/api/version`, signal),
    post: async (path, request) =>
      limitReplyResponse(await postToSlowServer(endpoint.url + path, request), LOCAL_STALL_MS),
    findSilentLimit: model?.isInCloud ? undefined : (needed, signal) => findV1Context(root, name, needed, signal),
    hasEmptyReplies: true,
    emptyReplyNote: DROPPED_CALL_NOTE,
    // Ollama ignores the pictures for a model without vision, which would leave the model to guess what they show.
    pictures: { inResults: false, types: can('vision') ? ['image/png', 'image/jpeg', 'image/webp'] : [] },
  };
}
