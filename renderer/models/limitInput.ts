import { getErrorMessage } from '../../electron/protocol/failure.ts';
import { formatExactMoney } from '../../electron/protocol/money.ts';
import {
  type LimitChoices,
  type LimitsInForce,
  parseCostLimit,
  toLimitChoices,
} from '../../electron/protocol/usage.ts';

/** The limits as a form holds them. The cost is the text that was typed. */
export type LimitInput = Omit<LimitChoices, 'cost'> & { cost: string };

export function toLimitInput(limits: LimitsInForce): LimitInput {
  return { ...toLimitChoices(limits), cost: limits.cost === null ? '' : formatExactMoney(limits.cost) };
}

/** Parses a field's text, and names the field if that fails. */
export function parseField<T>(label: string, text: string, parse: (text: string) => T): T {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`${label}: ${getErrorMessage(error)}`);
  }
}

export const COST_LIMIT_LABEL = 'Cost of one turn';

/** Returns only the limits that were changed, so that a task keeps following the global ones for the rest. */
export function readLimitChanges(input: LimitInput, stored: LimitsInForce): Partial<LimitChoices> {
  const before = toLimitInput(stored);
  const cost = input.cost.trim() ? parseField(COST_LIMIT_LABEL, input.cost, parseCostLimit) : null;
  return {
    steps: input.steps === before.steps ? undefined : input.steps,
    tokens: input.tokens === before.tokens ? undefined : input.tokens,
    cost: input.cost === before.cost ? undefined : cost,
  };
}
