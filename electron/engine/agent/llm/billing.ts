import type { LanguageModelUsage, ProviderMetadata } from 'ai';
import * as z from 'zod';
import { MAX_AMOUNT } from '../../../protocol/money.ts';

/** What a reply tells about its cost, besides the plain counts of tokens. */
export interface Billing {
  /** The input tokens that were put in the provider's cache. */
  cacheWrite: number;
  /** The cost in US dollars, if the provider reports it. */
  reportedCost: number | null;
}

const Amount = z.number().min(0).max(MAX_AMOUNT);
const OpenRouterUsage = z.object({
  cost: Amount,
  costDetails: z.object({ upstreamInferenceCost: Amount }).optional(),
});

/** Reads the cost from OpenRouter's usage, in the form that its SDK gives. */
export function readOpenRouterCost(reported: unknown, hasOwnKey: boolean): number | null {
  const usage = OpenRouterUsage.safeParse(reported).data;
  if (!usage || !hasOwnKey) return usage?.cost ?? null;
  // With the user's own key for the model's provider, `cost` is only OpenRouter's fee, and that provider bills the rest.
  return usage.costDetails ? usage.cost + usage.costDetails.upstreamInferenceCost : null;
}

export function readBilling(step: { usage: LanguageModelUsage; providerMetadata?: ProviderMetadata }): Billing {
  return {
    cacheWrite: Math.max(0, step.usage.inputTokenDetails.cacheWriteTokens || 0),
    reportedCost: readOpenRouterCost(step.providerMetadata?.openrouter?.usage, step.usage.raw?.is_byok === true),
  };
}
