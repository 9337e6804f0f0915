import { wrapLanguageModel } from 'ai';
import { EFFORT_LABELS, type Effort } from '../../../../protocol/effort.ts';
import { classifyProviderError, ProviderError } from '../providers/errors.ts';
import type { ModelConnection } from '../providers/provider.ts';
import { addEffort, type EffortLevel } from './request-options.ts';

/** The level to try when a server refuses one. After that, the request is sent with no level. */
const NEAREST: Partial<Record<EffortLevel, EffortLevel>> = { none: 'low', xhigh: 'high', max: 'high' };

export interface EffortOptions {
  effort: Effort;
  /** The level that has worked in place of `effort`, or null if only a request with no level has. */
  replacement: EffortLevel | null | undefined;
  /** Called when a request has worked only with another level. `notice` is for the user, if they chose the level. */
  onReplaced(level: EffortLevel | null, notice: string | null): void;
}

/** Several of OpenAI's models do no reasoning unless an effort is sent. The SDK sends none to a model that has none. */
function chooseLevel(effort: Effort, { provider }: ModelConnection['client']): EffortLevel | null {
  if (effort !== 'auto') return effort;
  return provider.startsWith('openai.') ? 'medium' : null;
}

function mayBeRefusalOfLevel(error: unknown, effort: Effort): boolean {
  if (!(error instanceof ProviderError)) return false;
  const { remedy, shortMessage } = error;
  if (remedy === 'unknown') return effort !== 'auto' || /effort|reasoning/i.test(shortMessage);
  // Local servers refuse with status 500, which otherwise means that they are busy.
  if (remedy === 'wait') return /effort/i.test(shortMessage);
  return remedy === 'drop-options' && /think/i.test(shortMessage);
}

function describeReplacement(name: string, effort: Effort, level: EffortLevel | null): string | null {
  if (effort === 'auto') return null;
  const instead = level ? `"${EFFORT_LABELS[level]}"` : 'its own default';
  return `${name} refused the reasoning effort "${EFFORT_LABELS[effort]}", so it goes on with ${instead}.`;
}

/**
 * Returns the connection's client with a reasoning effort in every request. A refused request is sent again with the
 * nearest level, and then with none. Only a success shows that the level was the cause, so only that is reported.
 */
export function withEffort(
  connection: ModelConnection,
  { effort, replacement, onReplaced }: EffortOptions,
): ModelConnection['client'] {
  const first = replacement === undefined ? chooseLevel(effort, connection.client) : replacement;
  if (first === null) return connection.client;
  return wrapLanguageModel({
    model: connection.client,
    middleware: {
      async wrapStream({ model, params }) {
        for (let level: EffortLevel | null = first; ; level = NEAREST[level] ?? null) {
          try {
            const result = await model.doStream(level ? addEffort(params, level, model) : params);
            if (level !== first) onReplaced(level, describeReplacement(model.modelId, effort, level));
            return result;
          } catch (error) {
            if (!level || !mayBeRefusalOfLevel(classifyProviderError(error, connection, model.modelId), effort))
              throw error;
          }
        }
      },
    },
  });
}
