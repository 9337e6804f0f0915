import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { boundedReply } from '../providers/bounds.ts';
import type { ProviderEntry } from '../providers/provider.ts';
import type { Local } from './local.ts';
import { withLooseTools } from './schemas.ts';
import { SILENCE_MS } from './server.ts';

/** The provider of `local/` models. */
export function localProvider(local: Local): ProviderEntry {
  return {
    label: 'this computer',
    list: async () =>
      local.library
        .list()
        .filter(({ state }) => state === 'ready')
        .map(({ name }) => ({ name, context: null })),
    async connect({ name, omitOptions, signal, progress }) {
      const { url, fetch, context } = await local.open(name, signal, () => progress('Loading the model'));
      return {
        url: 'this computer',
        key: null,
        client: createOpenAICompatible({
          name: 'local',
          baseURL: url,
          fetch: async (input, init) => boundedReply(await fetch(input, init), SILENCE_MS),
          includeUsage: !omitOptions,
          transformRequestBody: withLooseTools,
        })(name),
        context,
        // Vision needs a second model file, which we do not download.
        pictures: { inResults: false, types: [] },
        stallMs: SILENCE_MS,
      };
    },
  };
}
