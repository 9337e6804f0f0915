import { createGoogle } from '@ai-sdk/google';
import * as z from 'zod';
import { DEFAULT_PROVIDER_URLS, URL_VARIABLES } from '../../../../protocol/models.ts';
import { ContextSize, getJson, lenientArray, ModelName, modelFetch } from './http.ts';
import { ModelInfoCache } from './model-info-cache.ts';
import type { Endpoint, ProviderEntry } from './provider.ts';

const NOT_FOR_AGENTS = /tts|image|audio/;

const ModelInfo = z.object({
  name: ModelName,
  inputTokenLimit: ContextSize,
  thinking: z.boolean().catch(false),
  supportedGenerationMethods: z.array(z.string()).catch([]),
});

const infoCache = new ModelInfoCache<z.infer<typeof ModelInfo>>();

export function googleHeaders({ key }: Endpoint): Record<string, string> {
  return { 'x-goog-api-key': key ?? '' };
}

function stripModelsPrefix(name: string): string {
  return name.replace(/^models\//, '');
}

export const google: ProviderEntry = {
  label: 'Google',
  address: {
    defaultUrl: DEFAULT_PROVIDER_URLS.google,
    version: 'v1beta',
    urlVariable: URL_VARIABLES.google,
    keyVariable: 'GEMINI_API_KEY',
  },

  async list(endpoint, signal) {
    const shape = z.object({ models: lenientArray(ModelInfo) });
    const { models } = await getJson(`${endpoint.url}/models?pageSize=1000`, googleHeaders(endpoint), shape, signal);
    return models
      .filter((model) => model.supportedGenerationMethods.includes('generateContent'))
      .filter((model) => !NOT_FOR_AGENTS.test(model.name))
      .map((model) => ({ name: stripModelsPrefix(model.name), context: model.inputTokenLimit }));
  },

  async connect(connecting) {
    const { endpoint, omitOptions, signal } = connecting;
    // The name is encoded because it becomes part of the URL's path.
    const name = encodeURIComponent(stripModelsPrefix(connecting.name));
    const model = await infoCache.getOrFetch(connecting, () =>
      getJson(`${endpoint.url}/models/${name}`, googleHeaders(endpoint), ModelInfo, signal),
    );
    const providerOptions = { google: { thinkingConfig: { includeThoughts: true } } };
    return {
      ...endpoint,
      client: createGoogle({ baseURL: endpoint.url, apiKey: endpoint.key ?? '', fetch: modelFetch })(name),
      context: model?.inputTokenLimit ?? null,
      // Only newer models accept a picture inside a tool result, but all accept one after the result.
      pictures: { inResults: false, types: ['image/png', 'image/jpeg', 'image/webp'] },
      hasEmptyReplies: true,
      addProviderOptions: (prompt) => (model?.thinking && !omitOptions ? { ...prompt, providerOptions } : prompt),
    };
  },
};
