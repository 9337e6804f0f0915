import { createGoogle } from '@ai-sdk/google';
import * as z from 'zod';
import { URL_VARIABLES, USUAL_URLS } from '../../../protocol/models.ts';
import { Facts } from './facts.ts';
import { entries, getJson, modelFetch, Name, Size } from './http.ts';
import type { Endpoint, ProviderEntry } from './provider.ts';

const NOT_FOR_AGENTS = /tts|image|audio/;

const Described = z.object({
  name: Name,
  inputTokenLimit: Size,
  thinking: z.boolean().catch(false),
  supportedGenerationMethods: z.array(z.string()).catch([]),
});

const facts = new Facts<z.infer<typeof Described>>();

function headers({ key }: Endpoint): Record<string, string> {
  return { 'x-goog-api-key': key ?? '' };
}

function bare(name: string): string {
  return name.replace(/^models\//, '');
}

export const google: ProviderEntry = {
  label: 'Google',
  address: {
    usual: USUAL_URLS.google,
    version: 'v1beta',
    urlVariable: URL_VARIABLES.google,
    keyVariable: 'GEMINI_API_KEY',
  },

  async list(endpoint, signal) {
    const shape = z.object({ models: entries(Described) });
    const { models } = await getJson(`${endpoint.url}/models?pageSize=1000`, headers(endpoint), shape, signal);
    return models
      .filter((model) => model.supportedGenerationMethods.includes('generateContent'))
      .filter((model) => !NOT_FOR_AGENTS.test(model.name))
      .map((model) => ({ name: bare(model.name), context: model.inputTokenLimit }));
  },

  async connect(connecting) {
    const { endpoint, omitOptions, signal } = connecting;
    // The name is encoded because it becomes part of the URL's path.
    const name = encodeURIComponent(bare(connecting.name));
    const model = await facts.about(connecting, () =>
      getJson(`${endpoint.url}/models/${name}`, headers(endpoint), Described, signal),
    );
    const providerOptions = { google: { thinkingConfig: { includeThoughts: true } } };
    return {
      ...endpoint,
      client: createGoogle({ baseURL: endpoint.url, apiKey: endpoint.key ?? '', fetch: modelFetch })(name),
      context: model?.inputTokenLimit ?? null,
      // Only newer models accept a picture inside a tool result, but all accept one after the result.
      pictures: { inResults: false, types: ['image/png', 'image/jpeg', 'image/webp'] },
      shape: (prompt) => (model?.thinking && !omitOptions ? { ...prompt, providerOptions } : prompt),
    };
  },
};
