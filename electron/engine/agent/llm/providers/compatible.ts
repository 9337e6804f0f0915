import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import * as z from 'zod';
import { type ListedModel, URL_VARIABLES } from '../../../../protocol/models.ts';
import { LOCAL_STALL_MS } from '../local/llama-server.ts';
import { loosenToolSchemas } from '../local/schemas.ts';
import {
  bearerHeader,
  ContextSize,
  createNoAnswerError,
  getJson,
  lenientArray,
  ModelName,
  modelFetch,
} from './http.ts';
import { ModelInfoCache } from './model-info-cache.ts';
import { connectOllama, isOllamaApiOpen } from './ollama.ts';
import { LoadedModels, OLLAMA_V1_CONTEXT } from './ollama-v1.ts';
import { connectOpenRouter, isOpenRouterUrl } from './openrouter.ts';
import {
  ALL_PICTURE_TYPES,
  type ConnectOptions,
  type Endpoint,
  type ModelConnection,
  type ProviderEntry,
  type WireRequest,
} from './provider.ts';
import { limitReplyResponse } from './response-limits.ts';
import { pingServer, postToSlowServer } from './slow-server.ts';

const NATIVE_DEADLINE_MS = 3000;
/** Several hosted services take no more pictures than this in one request. */
const MAX_PICTURES = 8;

/** Whom a server lists as the owner of its models. Ollama calls its own registry "library". */
const LISTED_OWNERS = new Map([
  ['library', 'Ollama'],
  ['llamacpp', 'llama.cpp'],
]);

/** OpenAI's format has no field for the context size, so each server has invented its own. */
const Entry = z
  .object({
    id: ModelName,
    context_length: ContextSize,
    context_window: ContextSize,
    max_model_len: ContextSize,
    max_context_length: ContextSize,
    meta: z.object({ n_ctx: ContextSize }).nullable().catch(null),
    owned_by: z.string().catch(''),
    canonical_slug: z.string().catch(''),
  })
  .transform(({ id, meta, owned_by, canonical_slug, ...sizes }) => ({
    name: id,
    // Only OpenRouter gives models a canonical slug.
    looksLike: LISTED_OWNERS.get(owned_by) ?? (canonical_slug ? 'OpenRouter' : null),
    context: meta?.n_ctx ?? Object.values(sizes).find(Boolean) ?? null,
  }));

/** Ollama sends null for an empty list. */
const Listing = z.object({ data: lenientArray(Entry).nullable() });

/**
 * The native APIs in which local servers report a loaded model's context size, which is often far below its maximum.
 */
const NATIVE_APIS: Record<
  string,
  { path: string; loaded: z.ZodType<{ name: string | null; context: number | null }[]> }
> = {
  Ollama: { path: '/api/ps', loaded: LoadedModels },
  'LM Studio': {
    path: '/api/v0/models',
    loaded: z
      .object({ data: lenientArray(z.object({ id: ModelName, loaded_context_length: ContextSize })) })
      .transform(({ data }) =>
        data.map(({ id, loaded_context_length }) => ({ name: id, context: loaded_context_length })),
      ),
  },
  'llama.cpp': {
    path: '/props',
    loaded: z
      .object({ default_generation_settings: z.object({ n_ctx: ContextSize }) })
      .transform((props) => [{ name: null, context: props.default_generation_settings.n_ctx }]),
  },
};

/** The API to speak to a server, and the model's context size there, if the server reports it. */
interface ServerKind {
  /** `slow-chat` is chat completions on llama.cpp or LM Studio, which may be silent for long. */
  api: 'chat' | 'slow-chat' | 'openrouter' | 'ollama' | 'ollama-v1';
  context: number | null;
}

const kindCache = new ModelInfoCache<ServerKind>();

export function stripVersion(url: string): string {
  return url.replace(/\/v1$/, '');
}

/** Finds out which local server this is, if any. No key is sent, since these paths lie outside the key's URL. */
export async function probeNativeApi(
  url: string,
  signal: AbortSignal,
): Promise<{ product: string; contextOf(name: string): number | null } | null> {
  if (!url.endsWith('/v1')) return null;
  const soon = AbortSignal.any([signal, AbortSignal.timeout(NATIVE_DEADLINE_MS)]);
  const asked = Object.entries(NATIVE_APIS).map(async ([product, { path, loaded }]) => {
    const models = await getJson(stripVersion(url) + path, {}, loaded, soon);
    const contextOf = (name: string): number | null =>
      models.find((model) => [name, `${name}:latest`, null].includes(model.name))?.context ?? null;
    return { product, contextOf };
  });
  return (await Promise.allSettled(asked)).find((answer) => answer.status === 'fulfilled')?.value ?? null;
}

async function fetchEntries({ url, key }: Endpoint, signal: AbortSignal): Promise<z.infer<typeof Entry>[]> {
  const { data } = await getJson(`${url}/models`, bearerHeader(key), Listing, signal);
  return (data ?? []).filter(({ name }) => !/embed/i.test(name));
}

async function list(endpoint: Endpoint, signal: AbortSignal): Promise<ListedModel[]> {
  return (await fetchEntries(endpoint, signal)).map(({ name, context }) => ({ name, context }));
}

async function identifyServer({ name, endpoint, signal }: ConnectOptions): Promise<ServerKind> {
  const models = await fetchEntries(endpoint, signal);
  const find = (wanted: string): ListedModel | undefined => models.find((model) => model.name === wanted);
  // A server with a single model usually answers to any name.
  const listed = models.length === 1 ? models[0] : find(name);
  // OpenRouter does not list the names that end in a way of routing, such as ":nitro".
  if (models.some(({ looksLike }) => looksLike === 'OpenRouter'))
    return { api: 'openrouter', context: (listed ?? find(name.replace(/:\w+$/, '')))?.context ?? null };
  const isLlamaCpp = models.some(({ looksLike }) => looksLike === 'llama.cpp');
  if (listed?.context) return { api: isLlamaCpp ? 'slow-chat' : 'chat', context: listed.context };
  // Ollama's hosted service gives each model its full context, and its own API needs the key.
  if (new URL(endpoint.url).hostname === 'ollama.com') return { api: 'chat', context: null };
  const isListedByOllama = models.some(({ looksLike }) => looksLike === 'Ollama');
  const server = isListedByOllama ? null : await probeNativeApi(endpoint.url, signal);
  if (isListedByOllama || server?.product === 'Ollama') {
    const isOpen = await isOllamaApiOpen(stripVersion(endpoint.url), endpoint.key !== null, signal);
    return { api: isOpen ? 'ollama' : 'ollama-v1', context: null };
  }
  return { api: server || isLlamaCpp ? 'slow-chat' : 'chat', context: server?.contextOf(name) ?? null };
}

/** A local server knows the context size only once it has loaded the model, so until then it is asked each time. */
async function findServerKind(connecting: ConnectOptions): Promise<ServerKind | null> {
  let unloaded: ServerKind | null = null;
  const cached = await kindCache.getOrFetch(connecting, async () => {
    const kind = await identifyServer(connecting);
    if (kind.api !== 'slow-chat' || kind.context) return kind;
    unloaded = kind;
    return undefined;
  });
  return cached ?? unloaded;
}

/** Connects to any server that speaks OpenAI's chat completions. */
export function connectChatCompletions(
  { name, endpoint, omitOptions }: Pick<ConnectOptions, 'name' | 'endpoint' | 'omitOptions'>,
  context: number | null,
  send = modelFetch,
): ModelConnection {
  const client = createOpenAICompatible({
    name: 'compatible',
    baseURL: endpoint.url,
    apiKey: endpoint.key ?? undefined,
    fetch: send,
    includeUsage: !omitOptions,
    transformRequestBody: loosenToolSchemas,
  })(name);
  return { ...endpoint, client, context, pictures: { inResults: false, types: ALL_PICTURE_TYPES, most: MAX_PICTURES } };
}

function connectSlowServer(connecting: ConnectOptions, context: number | null): ModelConnection {
  const { url } = connecting.endpoint;
  const post = async (to: string, request: WireRequest): Promise<Response> =>
    limitReplyResponse(await postToSlowServer(to, request), LOCAL_STALL_MS);
  // The SDK posts a string, with its headers in a plain object.
  const send: typeof fetch = (to, init) =>
    post(String(to), init as WireRequest).catch((cause: unknown) => Promise.reject(createNoAnswerError(url, cause)));
  return {
    ...connectChatCompletions(connecting, context, send),
    stallMs: LOCAL_STALL_MS,
    checkAlive: (signal) => pingServer(`${url}/models`, signal),
    post: (path, request) => post(url + path, request),
  };
}

export const compatible: ProviderEntry = {
  label: 'an OpenAI-compatible server',
  address: { defaultUrl: null, urlVariable: URL_VARIABLES.compatible, keyVariable: 'GUESTHOUSE_MODEL_KEY' },
  list,
  async connect(connecting) {
    const { endpoint, contextLimits } = connecting;
    const { api, context = null } = (await findServerKind(connecting)) ?? {};
    if (api === 'openrouter' || isOpenRouterUrl(endpoint.url)) return connectOpenRouter(connecting, context);
    if (api === 'ollama') return connectOllama(connecting, stripVersion(endpoint.url));
    if (api === 'slow-chat') return connectSlowServer(connecting, context);
    if (api !== 'ollama-v1') return connectChatCompletions(connecting, context);
    // Ollama's own API is closed, so the size can only be taken on trust.
    const size = contextLimits?.chosen ?? OLLAMA_V1_CONTEXT;
    return { ...connectChatCompletions(connecting, size), findSilentLimit: async () => size };
  },
};
