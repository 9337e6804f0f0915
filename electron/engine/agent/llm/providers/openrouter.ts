import { createOpenRouter } from '@openrouter/ai-sdk-provider';
import { type LanguageModelMiddleware, wrapLanguageModel } from 'ai';
import * as z from 'zod';
import { getOrCreate } from '../../../base/collections.ts';
import type { StreamPart } from '../merge-deltas.ts';
import { modelFetch } from './http.ts';
import { ALL_PICTURE_TYPES, type ConnectOptions, type ModelConnection } from './provider.ts';

const CallDelta = z.object({
  index: z.number().nullish(),
  id: z.string().nullish(),
  function: z.object({ arguments: z.string().nullish() }).nullish(),
});
const Choice = z.object({
  error: z.looseObject({ message: z.string() }).nullish(),
  delta: z.object({ tool_calls: z.array(CallDelta).nullish() }).nullish(),
});
const Chunk = z.object({ choices: z.array(Choice) });

/**
 * Corrects three cases that OpenRouter's SDK reads as success: an error inside a choice, a stream that ends without a
 * finish reason, and a call whose arguments are not JSON, which it would run with no arguments or leave out.
 */
function createStreamCorrector(): TransformStream<StreamPart, StreamPart> {
  const written = new Map<number, { id?: string | null; input: string }>();
  const unfinished = new Map<string, string>();
  const inputOf = (id: string): string | undefined => [...written.values()].find((call) => call.id === id)?.input;
  return new TransformStream({
    transform(part, controller) {
      if (part.type === 'raw') {
        const choice = Chunk.safeParse(part.rawValue).data?.choices[0];
        if (choice?.error) controller.enqueue({ type: 'error', error: choice.error });
        for (const { index, id, function: call } of choice?.delta?.tool_calls ?? []) {
          const at = index ?? Math.max(0, written.size - 1);
          getOrCreate(written, at, () => ({ id, input: '' })).input += call?.arguments ?? '';
        }
      }
      if (part.type === 'tool-input-start') unfinished.set(part.id, part.toolName);
      if (part.type === 'tool-call') {
        unfinished.delete(part.toolCallId);
        if (part.input === '{}') return controller.enqueue({ ...part, input: inputOf(part.toolCallId) || '{}' });
      }
      if (part.type !== 'finish') return controller.enqueue(part);
      for (const [toolCallId, toolName] of unfinished)
        controller.enqueue({ type: 'tool-call', toolCallId, toolName, input: inputOf(toolCallId) ?? '' });
      const isBroken = part.finishReason.raw === undefined;
      controller.enqueue(isBroken ? { ...part, finishReason: { unified: 'interrupted', raw: undefined } } : part);
    },
  });
}

const corrections: LanguageModelMiddleware = {
  // The SDK ignores the standard setting for reasoning effort.
  async transformParams({ params }) {
    const { reasoning: effort, providerOptions } = params;
    if (!effort || effort === 'provider-default') return params;
    const openrouter = { ...providerOptions?.openrouter, reasoning: { effort } };
    return { ...params, providerOptions: { ...providerOptions, openrouter } };
  },
  async wrapStream({ doStream }) {
    const { stream, ...rest } = await doStream();
    // Cancelling the SDK's stream after an abort causes an unhandled rejection. The abort itself closes the connection.
    return { ...rest, stream: stream.pipeThrough(createStreamCorrector(), { preventCancel: true }) };
  },
};

export function isOpenRouterUrl(url: string): boolean {
  return /(^|\.)openrouter\.ai$/.test(new URL(url).hostname);
}

export function isOpenRouter({ client }: ModelConnection): boolean {
  return client.provider.startsWith('openrouter');
}

/** Connects through OpenRouter's own SDK, which sends each model's signed reasoning back to it. */
export function connectOpenRouter(
  { name, endpoint, omitOptions }: ConnectOptions,
  context: number | null,
): ModelConnection {
  const provider = createOpenRouter({ baseURL: endpoint.url, apiKey: endpoint.key ?? '', fetch: modelFetch });
  // A name that starts with a tilde is an alias for a maker's latest model.
  const maker = /^~?([^/]+)\//.exec(name)?.[1];
  const providerOptions = { openrouter: { cacheControl: { type: 'ephemeral' } } };
  return {
    ...endpoint,
    client: wrapLanguageModel({ model: provider.chat(name), middleware: corrections }),
    context,
    pictures: { inResults: false, types: ALL_PICTURE_TYPES },
    hasEmptyReplies: maker === 'google',
    // Claude caches only when asked. That costs extra, and a request without tools is never followed by a similar one.
    addProviderOptions: (prompt) =>
      maker === 'anthropic' && !omitOptions && Object.keys(prompt.tools).length > 0
        ? { ...prompt, providerOptions }
        : prompt,
  };
}
