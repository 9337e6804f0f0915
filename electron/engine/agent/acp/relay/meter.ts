import * as z from 'zod';
import type { WireFormat } from '../../../../protocol/agents.ts';
import { isObject } from '../../../base/json.ts';
import type { CountedRequest } from '../../history/usage.ts';
import { readOpenRouterCost } from '../../llm/billing.ts';
import { estimateTextTokens } from './estimate.ts';

type Fields = Record<string, unknown>;

/** What a server has counted so far. `input` includes the cached tokens and those that were written to the cache. */
interface Counts {
  input: number;
  cached: number;
  cacheWrite: number;
  output: number;
}

interface UsageFormat {
  /** Returns the counts in an event, or in a whole reply. */
  findUsage(event: Fields): unknown;
  /** Whether the counts in this event cover the whole reply. */
  isFinal(event: Fields): boolean;
  counts: z.ZodType<Counts>;
}

/** The fields that hold what the model wrote, in the events and replies of all formats. */
const WRITTEN_FIELD = /^(text|thinking|partial_json|delta|content|reasoning|reasoning_content|arguments|input|args)$/;
/** These events of the Responses format repeat what its deltas have said, or echo the request. */
const REPEATING_EVENT = /^response\.(?!.*\.delta$)/;

const Count = z
  .number()
  .min(0)
  .transform((count) => Math.min(Math.round(count), 2 ** 31))
  .catch(0);
const CacheDetails = z
  .object({ cached_tokens: Count, cache_write_tokens: Count })
  .catch({ cached_tokens: 0, cache_write_tokens: 0 });
const AnthropicCounts = z.object({
  input_tokens: Count,
  cache_read_input_tokens: Count,
  cache_creation_input_tokens: Count,
  output_tokens: Count,
});

function getField(value: unknown, name: string): unknown {
  return isObject(value) ? value[name] : undefined;
}

function toOpenAiCounts(input: number, details: z.infer<typeof CacheDetails>, output: number): Counts {
  return { input, cached: details.cached_tokens, cacheWrite: details.cache_write_tokens, output };
}

const FORMATS: Record<WireFormat, UsageFormat> = {
  messages: {
    findUsage: (event) => event.usage ?? getField(event.message, 'usage'),
    isFinal: ({ type }) => type !== 'message_start',
    counts: AnthropicCounts.extend({
      iterations: z.array(AnthropicCounts.extend({ type: z.string() })).catch([]),
    }).transform((usage) => {
      // Anthropic leaves the tokens of a compaction out of the totals.
      const parts = [usage, ...usage.iterations.filter(({ type }) => type === 'compaction')];
      const sum = (name: keyof z.infer<typeof AnthropicCounts>): number =>
        parts.reduce((total, part) => total + part[name], 0);
      const [cached, cacheWrite] = [sum('cache_read_input_tokens'), sum('cache_creation_input_tokens')];
      return { input: sum('input_tokens') + cached + cacheWrite, cached, cacheWrite, output: sum('output_tokens') };
    }),
  },
  responses: {
    findUsage: (event) => event.usage ?? getField(event.response, 'usage'),
    isFinal: ({ type }) => type !== 'response.created' && type !== 'response.in_progress',
    counts: z
      .object({ input_tokens: Count, input_tokens_details: CacheDetails, output_tokens: Count })
      .transform((usage) => toOpenAiCounts(usage.input_tokens, usage.input_tokens_details, usage.output_tokens)),
  },
  chat: {
    findUsage: (event) => event.usage,
    // A server that counts in every chunk gives the total so far.
    isFinal: () => true,
    counts: z
      .object({ prompt_tokens: Count, prompt_tokens_details: CacheDetails, completion_tokens: Count })
      .transform((usage) => toOpenAiCounts(usage.prompt_tokens, usage.prompt_tokens_details, usage.completion_tokens)),
  },
  gemini: {
    findUsage: (event) => event.usageMetadata,
    isFinal: ({ candidates }) =>
      !Array.isArray(candidates) || candidates.some((each) => getField(each, 'finishReason')),
    counts: z
      .object({
        promptTokenCount: Count,
        cachedContentTokenCount: Count,
        candidatesTokenCount: Count,
        thoughtsTokenCount: Count,
      })
      .transform((usage) => ({
        input: usage.promptTokenCount,
        cached: usage.cachedContentTokenCount,
        cacheWrite: 0,
        output: usage.candidatesTokenCount + usage.thoughtsTokenCount,
      })),
  },
};

function estimateWritten(value: unknown, name = ''): number {
  if (typeof value === 'string') return WRITTEN_FIELD.test(name) ? estimateTextTokens(value) : 0;
  if (typeof value !== 'object' || value === null) return 0;
  if (name === 'args' || name === 'input') return estimateTextTokens(JSON.stringify(value));
  return Object.entries(value).reduce((total, [key, inner]) => total + estimateWritten(inner, key), 0);
}

/** Reads the token counts from one reply as it passes, and estimates those that never come. */
export class UsageMeter {
  readonly #format: UsageFormat;
  /** Anthropic spreads the counts over two events, so each field keeps its latest value. */
  readonly #usage = new Map<string, unknown>();
  #isFinal = false;
  #written = 0;

  constructor(format: WireFormat) {
    this.#format = FORMATS[format];
  }

  /** Takes an event of a stream, or a whole reply. */
  read(event: Fields): void {
    if (!REPEATING_EVENT.test(String(event.type))) this.#written += estimateWritten(event);
    const usage = this.#format.findUsage(event);
    if (!isObject(usage)) return;
    // Some gateways send a zero for a count that an earlier event gave.
    for (const [name, value] of Object.entries(usage))
      if (value !== null && (value !== 0 || !this.#usage.has(name))) this.#usage.set(name, value);
    this.#isFinal = this.#format.isFinal(event);
  }

  /** Returns the counts. `estimatedInput` stands in if the server gave none. Only OpenRouter's cost is in dollars. */
  total(estimatedInput: number, reportsCost: boolean): Pick<CountedRequest, 'tokens' | 'isEstimated' | 'billing'> {
    const usage = Object.fromEntries(this.#usage);
    const { input, cached, cacheWrite, output } = this.#format.counts.parse(usage);
    const isEstimated = !this.#isFinal || input === 0;
    const upstreamInferenceCost = getField(usage.cost_details, 'upstream_inference_cost');
    const reported = {
      cost: usage.cost,
      costDetails: typeof upstreamInferenceCost === 'number' ? { upstreamInferenceCost } : undefined,
    };
    return {
      tokens: {
        input: input || estimatedInput,
        cached,
        output: isEstimated ? Math.max(output, this.#written) : output,
      },
      isEstimated,
      billing: { cacheWrite, reportedCost: reportsCost ? readOpenRouterCost(reported, usage.is_byok === true) : null },
    };
  }
}
