import { type AnthropicLanguageModelOptions, createAnthropic } from '@ai-sdk/anthropic';
import type { ModelMessage } from 'ai';
import * as z from 'zod';
import { DEFAULT_PROVIDER_URLS, URL_VARIABLES } from '../../../../protocol/models.ts';
import { ContextSize, getJson, lenientArray, ModelName, modelFetch } from './http.ts';
import { ModelInfoCache } from './model-info-cache.ts';
import { ALL_PICTURE_TYPES, type Endpoint, type Prompt, type ProviderEntry } from './provider.ts';

const THINKING_BUDGET = 8000;
/** The API counts the longest possible reply against the context, and compaction leaves a fifth free. */
const REPLY_SHARE = 0.15;
const CACHE_MARK = { anthropic: { cacheControl: { type: 'ephemeral' } } };
/**
 * The newest models bind a thinking block to everything that came before it. If that has changed, as after a
 * compaction, this makes the API drop the block where it would otherwise refuse the request.
 */
const DROP_STALE_THINKING = { prefixMismatchBehavior: 'drop_block' } as const;

const Supported = z.object({ supported: z.boolean() }).nullish();
const ModelInfo = z.object({
  id: ModelName,
  max_input_tokens: ContextSize,
  max_tokens: ContextSize,
  capabilities: z
    .object({ thinking: z.object({ types: z.object({ adaptive: Supported, enabled: Supported }) }) })
    .nullable()
    .catch(null),
});
type ModelInfo = z.infer<typeof ModelInfo>;

const infoCache = new ModelInfoCache<ModelInfo>();

function workspaceHeader({ workspace }: Endpoint): Record<string, string> {
  return workspace ? { 'anthropic-workspace-id': workspace } : {};
}

export function anthropicHeaders(endpoint: Endpoint): Record<string, string> {
  return { 'x-api-key': endpoint.key ?? '', 'anthropic-version': '2023-06-01', ...workspaceHeader(endpoint) };
}

function chooseThinking(
  model: ModelInfo | null,
  messages: ModelMessage[],
  omitBinding: boolean,
): AnthropicLanguageModelOptions['thinking'] {
  const types = model?.capabilities?.thinking.types;
  if (types?.adaptive?.supported)
    return { type: 'adaptive', display: 'summarized', blockBinding: omitBinding ? undefined : DROP_STALE_THINKING };
  // With a thinking budget, a run of tool calls must have begun with thinking. A run begun by another model has not.
  const first = messages[messages.findLastIndex(({ role }) => role === 'user') + 1]?.content;
  const mayThink = !Array.isArray(first) || first[0]?.type === 'reasoning';
  return types?.enabled?.supported && mayThink ? { type: 'enabled', budgetTokens: THINKING_BUDGET } : undefined;
}

/**
 * The API allows four cache marks: the tools, the instructions, and the ends of the previous and the current request.
 */
function withCacheMarks({ instructions, messages, tools }: Prompt): Prompt {
  const marked = [messages.findLastIndex(({ role }) => role === 'assistant') - 1, messages.length - 1];
  const [name, last] = Object.entries(tools).at(-1) ?? [];
  return {
    instructions: { ...instructions, providerOptions: CACHE_MARK },
    messages: messages.map((message, at) =>
      marked.includes(at) ? { ...message, providerOptions: CACHE_MARK } : message,
    ),
    tools: name && last ? { ...tools, [name]: { ...last, providerOptions: CACHE_MARK } } : tools,
  };
}

export const anthropic: ProviderEntry = {
  label: 'Anthropic',
  address: {
    defaultUrl: DEFAULT_PROVIDER_URLS.anthropic,
    version: 'v1',
    urlVariable: URL_VARIABLES.anthropic,
    keyVariable: 'ANTHROPIC_API_KEY',
  },

  async list(endpoint, signal) {
    const shape = z.object({ data: lenientArray(ModelInfo) });
    const { data } = await getJson(`${endpoint.url}/models?limit=1000`, anthropicHeaders(endpoint), shape, signal);
    return data.map((model) => ({ name: model.id, context: model.max_input_tokens }));
  },

  async connect(connecting) {
    const { name, endpoint, omitOptions, omitBinding = false, signal } = connecting;
    const model = await infoCache.getOrFetch(connecting, () =>
      getJson(`${endpoint.url}/models/${encodeURIComponent(name)}`, anthropicHeaders(endpoint), ModelInfo, signal),
    );
    const context = model?.max_input_tokens ?? null;
    const maxOutputTokens =
      context && model?.max_tokens ? Math.min(model.max_tokens, Math.floor(context * REPLY_SHARE)) : undefined;
    return {
      ...endpoint,
      client: createAnthropic({
        baseURL: endpoint.url,
        apiKey: endpoint.key ?? '',
        headers: workspaceHeader(endpoint),
        fetch: modelFetch,
      })(name),
      context,
      pictures: { inResults: true, types: ALL_PICTURE_TYPES },
      addProviderOptions(prompt) {
        if (omitOptions) return { ...prompt, maxOutputTokens };
        const thinking = chooseThinking(model, prompt.messages, omitBinding);
        // Writing to the cache costs extra, and a request without tools is never followed by a similar one.
        const marked = Object.keys(prompt.tools).length > 0 ? withCacheMarks(prompt) : prompt;
        return { ...marked, maxOutputTokens, providerOptions: { anthropic: { thinking } } };
      },
    };
  },
};
