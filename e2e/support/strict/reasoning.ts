import { requireValid } from './rules.ts';

/** OpenAI's models: the efforts that each takes, the one that it uses if none is sent, and its limit on input. */
const OPENAI_MODELS = {
  'gpt-4.1': { efforts: [], usual: 'none', input: 1_047_576 },
  'gpt-5': { efforts: ['minimal', 'low', 'medium', 'high'], usual: 'medium', input: 272_000 },
  'gpt-5-pro': { efforts: ['high'], usual: 'high', input: 272_000 },
  'gpt-5.1': { efforts: ['none', 'low', 'medium', 'high'], usual: 'none', input: 272_000 },
  'gpt-5.4': { efforts: ['none', 'low', 'medium', 'high', 'xhigh'], usual: 'none', input: 922_000 },
};

const RULES = {
  openai({ model, reasoning }, tokens) {
    const { efforts, input } = OPENAI_MODELS[model] ?? {};
    if (!efforts) return;
    requireValid(tokens <= input, 'Your input exceeds the context window of this model.');
    if (!reasoning?.effort) return;
    requireValid(efforts.length > 0, "Unsupported parameter: 'reasoning.effort' is not supported with this model.");
    requireValid(
      efforts.includes(reasoning.effort),
      `Unsupported value: '${reasoning.effort}' is not supported with the '${model}' model.`,
    );
  },
  anthropic({ thinking, output_config: output }) {
    requireValid(thinking?.type !== 'enabled' || thinking.budget_tokens >= 1024, 'budget_tokens must be at least 1024');
    requireValid(
      ['low', 'medium', 'high', 'xhigh', 'max', undefined].includes(output?.effort),
      'output_config.effort: Input should be a known level',
    );
  },
  ollama({ model, think }, _tokens, { capabilities = ['thinking'] }) {
    requireValid([true, false, 'low', 'medium', 'high', undefined].includes(think), `invalid think value: "${think}"`);
    requireValid(!think || capabilities.includes('thinking'), `"${model}" does not support thinking`);
  },
  google({ generationConfig }) {
    const { thinkingBudget, thinkingLevel } = generationConfig?.thinkingConfig ?? {};
    requireValid(
      thinkingBudget === undefined || thinkingLevel === undefined,
      'You can only set one of thinking budget and thinking level.',
    );
  },
};

/** Checks what depends on the model: the reasoning effort, and a limit on input that is below the context window. */
export const checkModelRules = ({ format, body, tokens }, options) => RULES[format]?.(body, tokens, options);

/** Whether the model answers this request without reasoning. */
export function skipsReasoning({ format, body }) {
  return format === 'openai' && (body.reasoning?.effort ?? OPENAI_MODELS[body.model]?.usual) === 'none';
}
