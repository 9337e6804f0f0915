import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import * as z from 'zod';
import { type ListedModel, URL_VARIABLES } from '../../../../protocol/models.ts';
import { loosenToolSchemas } from '../local/schemas.ts';
import { bearerHeader, ContextSize, getJson, lenientArray, ModelName, modelFetch } from './http.ts';
import { ModelInfoCache } from './model-info-cache.ts';
import {
  ALL_PICTURE_TYPES,
  type ConnectOptions,
  type Endpoint,
  type ModelConnection,
  type ProviderEntry,
} from './provider.ts';

const NATIVE_DEADLINE_MS = 3000;

/** OpenAI's format has no field for the context size, so each server has invented its own. */
const Entry = z
  .object({
    id: ModelName,
    context_length: ContextSize,
    context_window: ContextSize,
    max_model_len: ContextSize,
    max_context_length: ContextSize,
    meta: z.object({ n_ctx: ContextSize }).nullable().catch(null),
  })
  .transform(({ id, meta, ...sizes }) => ({
    name: id,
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
  Ollama: {
    path: '/api/ps',
    loaded: z
      .object({ models: lenientArray(z.object({ name: ModelName, context_length: ContextSize })) })
      .transform(({ models }) => models.map(({ name, context_length }) => ({ name, context: context_length }))),
  },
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

const contextCache = new ModelInfoCache<number>();

/** Finds out which local server this is, if any. No key is sent, since these paths lie outside the key's URL. */
export async function probeNativeApi(
  url: string,
  signal: AbortSignal,
): Promise<{ product: string; contextOf(name: string): number | null } | null> {
  if (!url.endsWith('/v1')) return null;
  const soon = AbortSignal.any([signal, AbortSignal.timeout(NATIVE_DEADLINE_MS)]);
  const asked = Object.entries(NATIVE_APIS).map(async ([product, { path, loaded }]) => {
    const models = await getJson(url.slice(0, -'/v1'.length) + path, {}, loaded, soon);
    const contextOf = (name: string): number | null =>
      models.find((model) => [name, `${name}:latest`, null].includes(model.name))?.context ?? null;
    return { product, contextOf };
  });
  return (await Promise.allSettled(asked)).find((answer) => answer.status === 'fulfilled')?.value ?? null;
}

async function list({ url, key }: Endpoint, signal: AbortSignal): Promise<ListedModel[]> {
  const { data } = await getJson(`${url}/models`, bearerHeader(key), Listing, signal);
  return (data ?? []).filter(({ name }) => !/embed/i.test(name));
}

async function fetchContextSize({ name, endpoint, signal }: ConnectOptions): Promise<number | null | undefined> {
  const models = await list(endpoint, signal);
  // A server with a single model usually answers to any name.
  const listed = models.length === 1 ? models[0] : models.find((model) => model.name === name);
  if (listed?.context) return listed.context;
  const server = await probeNativeApi(endpoint.url, signal);
  return server && (server.contextOf(name) ?? undefined);
}

/** Connects to any server that speaks OpenAI's chat completions. */
export function connectChatCompletions(
  { name, endpoint, omitOptions }: Pick<ConnectOptions, 'name' | 'endpoint' | 'omitOptions'>,
  context: number | null,
): ModelConnection {
  const client = createOpenAICompatible({
    name: 'compatible',
    baseURL: endpoint.url,
    apiKey: endpoint.key ?? undefined,
    fetch: modelFetch,
    includeUsage: !omitOptions,
    transformRequestBody: loosenToolSchemas,
  })(name);
  return { ...endpoint, client, context, pictures: { inResults: false, types: ALL_PICTURE_TYPES } };
}

export const compatible: ProviderEntry = {
  label: 'an OpenAI-compatible server',
  address: { defaultUrl: null, urlVariable: URL_VARIABLES.compatible, keyVariable: 'GUESTHOUSE_MODEL_KEY' },
  list,
  connect: async (connecting) =>
    connectChatCompletions(connecting, await contextCache.getOrFetch(connecting, () => fetchContextSize(connecting))),
};
