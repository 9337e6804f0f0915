import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { ProviderEntry } from '../providers/provider.ts';
import { limitReplyResponse } from '../providers/response-limits.ts';
import { LOCAL_STALL_MS } from './llama-server.ts';
import type { LocalModels } from './local-models.ts';
import { loosenToolSchemas } from './schemas.ts';

/** The provider of `local/` models. */
export function createLocalProvider(local: LocalModels): ProviderEntry {
  return {
    label: 'this computer',
    list: async () =>
      local.library
        .list()
        .filter(({ state }) => state === 'ready')
        .map(({ name }) => ({ name, context: null })),
    async connect({ name, omitOptions, signal, progress }) {
      const { url, fetch, ping, context } = await local.open(name, signal, () => progress('Loading the model'));
      const send: typeof globalThis.fetch = async (input, init) =>
        limitReplyResponse(await fetch(input, init), LOCAL_STALL_MS);
      return {
        url: 'this computer',
        key: null,
        client: createOpenAICompatible({
          name: 'local',
          baseURL: url,
          fetch: send,
          includeUsage: !omitOptions,
          transformRequestBody: loosenToolSchemas,
        })(name),
        context,
        // Vision needs a second model file, which we do not download.
        pictures: { inResults: false, types: [] },
        stallMs: LOCAL_STALL_MS,
        checkAlive: ping,
        post: (path, request) => send(url + path, request),
      };
    },
  };
}
