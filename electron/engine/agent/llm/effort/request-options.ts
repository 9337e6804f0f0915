import { type AnthropicLanguageModelOptions, anthropicModelCapabilities } from '@ai-sdk/anthropic';
import type { LanguageModelMiddleware } from 'ai';
import type { Effort } from '../../../../protocol/effort.ts';

export type EffortLevel = Exclude<Effort, 'auto'>;

type CallOptions = Parameters<NonNullable<LanguageModelMiddleware['wrapStream']>>[0]['params'];
type OwnOptions = NonNullable<CallOptions['providerOptions']>[string];

/** Older Claude models take a budget of tokens in place of a level. These are multiples of the usual budget. */
const BUDGET_FACTORS = { low: 0.25, medium: 1, high: 2, xhigh: 2.5, max: 3 };

function withOwnOptions(options: CallOptions, provider: string, own: OwnOptions): CallOptions {
  const { providerOptions: all } = options;
  return { ...options, providerOptions: { ...all, [provider]: { ...all?.[provider], ...own } } };
}

function forAnthropic(options: CallOptions, level: EffortLevel, name: string): CallOptions {
  const { thinking } = (options.providerOptions?.anthropic ?? {}) as AnthropicLanguageModelOptions;
  const known = anthropicModelCapabilities(name)?.endpoints.messages?.capabilities.reasoning;
  const withoutThinking = withOwnOptions(options, 'anthropic', { thinking: undefined });
  if (thinking?.type === 'enabled' && thinking.budgetTokens) {
    if (level === 'none') return withoutThinking;
    const budgetTokens = thinking.budgetTokens * BUDGET_FACTORS[level];
    // The SDK adds the budget to the output limit, and the sum must still fit in the part of the context that is free.
    const [limit, extra] = [options.maxOutputTokens, Math.max(0, budgetTokens - thinking.budgetTokens)];
    const maxOutputTokens = limit && Math.max(limit - extra, Math.ceil(limit / 2));
    return { ...withOwnOptions(options, 'anthropic', { thinking: { ...thinking, budgetTokens } }), maxOutputTokens };
  }
  // The SDK would turn on thinking with a budget, which the API refuses in a run of calls that began without it.
  if (!thinking && !known?.adaptive) return options;
  if (level !== 'none') return { ...options, reasoning: level };
  return known?.canDisable ? { ...withoutThinking, reasoning: 'none' } : { ...options, reasoning: 'low' };
}

/**
 * Adds a reasoning effort to a request. The SDK's portable `reasoning` option picks the nearest level that a model
 * takes. The cases here are the providers for which that option is not enough.
 */
export function addEffort(
  options: CallOptions,
  level: EffortLevel,
  { provider, modelId }: { provider: string; modelId: string },
): CallOptions {
  const portable = { ...options, reasoning: level };
  switch (provider.split('.')[0]) {
    case 'anthropic':
      return forAnthropic(options, level, modelId);
    case 'openai':
      // With an effort, the SDK asks for a summary unless it is told not to, and some accounts are refused summaries.
      return withOwnOptions(portable, 'openai', {
        reasoningSummary: options.providerOptions?.openai?.reasoningSummary ?? null,
      });
    case 'google':
      return level === 'none' ? withOwnOptions(portable, 'google', { thinkingConfig: undefined }) : portable;
    case 'ollama':
      // This package ignores "max".
      return level === 'max' ? { ...options, reasoning: 'high' } : portable;
    default:
      return portable;
  }
}
