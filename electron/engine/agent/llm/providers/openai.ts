import { createOpenAI } from '@ai-sdk/openai';
import * as z from 'zod';
import { DEFAULT_PROVIDER_URLS, URL_VARIABLES } from '../../../../protocol/models.ts';
import { bearerHeader, getJson, lenientArray, ModelName, modelFetch } from './http.ts';
import { ALL_PICTURE_TYPES, type ProviderEntry } from './provider.ts';

/** The listing does not say what a model is for. */
const NOT_FOR_AGENTS = /embedding|whisper|tts|dall-e|image|audio|realtime|transcribe|moderation|sora|davinci|babbage/;

const Listing = z.object({ data: lenientArray(z.object({ id: ModelName, created: z.number().catch(0) })) });

export const openai: ProviderEntry = {
  label: 'OpenAI',
  address: {
    defaultUrl: DEFAULT_PROVIDER_URLS.openai,
    urlVariable: URL_VARIABLES.openai,
    keyVariable: 'OPENAI_API_KEY',
  },

  async list({ url, key }, signal) {
    const { data } = await getJson(`${url}/models`, bearerHeader(key), Listing, signal);
    return data
      .filter(({ id }) => !NOT_FOR_AGENTS.test(id))
      .sort((a, b) => b.created - a.created)
      .map(({ id }) => ({ name: id, context: null }));
  },

  async connect({ name, endpoint, omitOptions }) {
    return {
      ...endpoint,
      client: createOpenAI({ baseURL: endpoint.url, apiKey: endpoint.key ?? '', fetch: modelFetch }).responses(name),
      context: null,
      pictures: { inResults: true, types: ALL_PICTURE_TYPES },
      // With `store` off, the SDK asks for the reasoning in encrypted form, and sends that back in later requests.
      addProviderOptions: (prompt, thread) => ({
        ...prompt,
        providerOptions: {
          openai: { store: false, ...(omitOptions ? {} : { reasoningSummary: 'auto', promptCacheKey: thread }) },
        },
      }),
    };
  },
};
