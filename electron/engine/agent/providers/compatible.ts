import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import * as z from 'zod';
import { type ListedModel, URL_VARIABLES } from '../../../protocol/models.ts';
import { withLooseTools } from '../local/schemas.ts';
import { Facts } from './facts.ts';
import { bearer, entries, getJson, modelFetch, Name, Size } from './http.ts';
import { ALL_PICTURES, type Connecting, type Connection, type Endpoint, type ProviderEntry } from './provider.ts';

const NATIVE_DEADLINE_MS = 3000;

/** OpenAI's format has no field for the context size, so each server has invented its own. */
const Entry = z
  .object({
    id: Name,
    context_length: Size,
    context_window: Size,
    max_model_len: Size,
    max_context_length: Size,
    meta: z.object({ n_ctx: Size }).nullable().catch(null),
  })
  .transform(({ id, meta, ...sizes }) => ({
    name: id,
    context: meta?.n_ctx ?? Object.values(sizes).find(Boolean) ?? null,
  }));

/** Ollama sends null for an empty list. */
const Listing = z.object({ data: entries(Entry).nullable() });

/**
 * The native APIs in which local servers report a loaded model's context size, which is often far below its maximum.
 */
const NATIVE: Record<string, { path: string; loaded: z.ZodType<{ name: string | null; context: number | null }[]> }> = {
  Ollama: {
    path: '/api/ps',
    loaded: z
      .object({ models: entries(z.object({ name: Name, context_length: Size })) })
      .transform(({ models }) => models.map(({ name, context_length }) => ({ name, context: context_length }))),
  },
  'LM Studio': {
    path: '/api/v0/models',
    loaded: z
      .object({ data: entries(z.object({ id: Name, loaded_context_length: Size })) })
      .transform(({ data }) =>
        data.map(({ id, loaded_context_length }) => ({ name: id, context: loaded_context_length })),
      ),
  },
  'llama.cpp': {
    path: '/props',
    loaded: z
      .object({ default_generation_settings: z.object({ n_ctx: Size }) })
      .transform((props) => [{ name: null, context: props.default_generation_settings.n_ctx }]),
  },
};

const facts = new Facts<number>();

/** Finds out which local server this is, if any. No key is sent, since these paths lie outside the key's URL. */
export async function askNatively(
  url: string,
  signal: AbortSignal,
): Promise<{ product: string; contextOf(name: string): number | null } | null> {
  if (!url.endsWith('/v1')) return null;
  const soon = AbortSignal.any([signal, AbortSignal.timeout(NATIVE_DEADLINE_MS)]);
  const asked = Object.entries(NATIVE).map(async ([product, { path, loaded }]) => {
    const models = await getJson(url.slice(0, -'/v1'.length) + path, {}, loaded, soon);
    const contextOf = (name: string): number | null =>
      models.find((model) => [name, `${name}:latest`, null].includes(model.name))?.context ?? null;
    return { product, contextOf };
  });
  return (await Promise.allSettled(asked)).find((answer) => answer.status === 'fulfilled')?.value ?? null;
}

async function list({ url, key }: Endpoint, signal: AbortSignal): Promise<ListedModel[]> {
  const { data } = await getJson(`${url}/models`, bearer(key), Listing, signal);
  return (data ?? []).filter(({ name }) => !/embed/i.test(name));
}

async function contextOf({ name, endpoint, signal }: Connecting): Promise<number | null | undefined> {
  const models = await list(endpoint, signal);
  // A server with a single model usually answers to any name.
  const listed = models.length === 1 ? models[0] : models.find((model) => model.name === name);
  if (listed?.context) return listed.context;
  const server = await askNatively(endpoint.url, signal);
  return server && (server.contextOf(name) ?? undefined);
}

/** Connects to any server that speaks OpenAI's chat completions. */
export function chatCompletions(
  { name, endpoint, omitOptions }: Pick<Connecting, 'name' | 'endpoint' | 'omitOptions'>,
  context: number | null,
): Connection {
  const client = createOpenAICompatible({
    name: 'compatible',
    baseURL: endpoint.url,
    apiKey: endpoint.key ?? undefined,
    fetch: modelFetch,
    includeUsage: !omitOptions,
    transformRequestBody: withLooseTools,
  })(name);
  return { ...endpoint, client, context, pictures: { inResults: false, types: ALL_PICTURES } };
}

export const compatible: ProviderEntry = {
  label: 'an OpenAI-compatible server',
  address: { usual: null, urlVariable: URL_VARIABLES.compatible, keyVariable: 'GUESTHOUSE_MODEL_KEY' },
  list,
  connect: async (connecting) =>
    chatCompletions(connecting, await facts.about(connecting, () => contextOf(connecting))),
};
