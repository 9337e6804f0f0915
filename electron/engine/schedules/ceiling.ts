import { type Ceiling, DEFAULT_CEILING } from '../../protocol/schedules.ts';
import { parseModelId } from '../agent/llm/models.ts';
import { findPricing } from '../agent/llm/pricing.ts';
import { isOpenRouterUrl } from '../agent/llm/providers/openrouter.ts';
import { getTurnLimits } from '../agent/loop/limits.ts';
import type { Database } from '../store/database.ts';
import type { RunSettings } from '../store/tables/schedules.ts';

export async function hasPrice(db: Database, { model, destination }: RunSettings): Promise<boolean> {
  if (!model || !destination) return false;
  const { provider, name } = parseModelId(model);
  // OpenRouter reports the cost with each reply.
  if (isOpenRouterUrl(destination.url)) return true;
  return (await findPricing(db, { provider, name, url: destination.url }, () => undefined)).source !== null;
}

/**
 * Returns what one run may spend. A default is never above the limit for all tasks. Without a price, a limit on cost
 * would pause the run before its first request, so by default such a run is limited by tokens alone.
 */
export async function findCeiling(db: Database, settings: RunSettings): Promise<Ceiling> {
  const { cost: chosenCost = 'default', tokens: chosenTokens = 'default' } = settings.limits ?? {};
  const forAll = getTurnLimits(db, null);
  const lower = (name: keyof Ceiling): number => Math.min(DEFAULT_CEILING[name], forAll[name] ?? Infinity);
  const findDefaultCost = async (): Promise<number | null> =>
    forAll.cost !== null || (await hasPrice(db, settings)) ? lower('cost') : null;
  const cost = chosenCost === 'default' ? await findDefaultCost() : chosenCost;
  const needsDefault = chosenTokens === 'default' || (chosenTokens === null && cost === null);
  return { cost, tokens: needsDefault ? lower('tokens') : chosenTokens };
}
