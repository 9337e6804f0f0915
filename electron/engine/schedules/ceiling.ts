import { formatExactMoney } from '../../protocol/money.ts';
import { type Ceiling, DEFAULT_CEILING } from '../../protocol/schedules.ts';
import type { Problem } from '../../protocol/task.ts';
import { parseModelId } from '../agent/llm/models.ts';
import { findPricing } from '../agent/llm/pricing.ts';
import { isOpenRouterUrl } from '../agent/llm/providers/openrouter.ts';
import { getTurnLimits } from '../agent/loop/limits.ts';
import type { Database } from '../store/database.ts';
import type { RunSettings } from '../store/tables/schedules.ts';
import type { Services } from '../tasks/services.ts';

type PriceServices = Pick<Services, 'db' | 'models'>;

/** How long a server on this computer has to show that it runs the model itself. */
const PROBE_MS = 3000;

/** It asks no server, so that a ceiling does not change with whether one is running. */
async function hasPrice(db: Database, { model, destination }: RunSettings): Promise<boolean> {
  if (!model || !destination) return false;
  const { provider, name } = parseModelId(model);
  // OpenRouter reports the cost with each reply.
  if (isOpenRouterUrl(destination.url)) return true;
  return (await findPricing(db, { provider, name, url: destination.url }, () => undefined)).source !== null;
}

/** Unlike `hasPrice`, it knows that a model which runs on this computer is free, as a run does. */
export async function isPriceUnknown({ db, models }: PriceServices, settings: RunSettings): Promise<boolean> {
  const { model, destination } = settings;
  if (!model || !destination || (await hasPrice(db, settings))) return false;
  const choice = { ...parseModelId(model), url: destination.url };
  const found = await models.price(choice, {}, AbortSignal.timeout(PROBE_MS)).catch(() => null);
  return !found?.source;
}

/** Says so if every run would be paused before its first request. */
export async function findPriceProblem(
  services: PriceServices,
  settings: RunSettings,
  { cost }: Ceiling,
): Promise<Problem | null> {
  if (cost === null || !(await isPriceUnknown(services, settings))) return null;
  const { model, destination } = settings;
  return {
    code: 'price_unknown',
    message:
      `The price of ${model} is unknown, so the limit of ${formatExactMoney(cost)} pauses each run before it begins. ` +
      `Set the schedule's limit on cost to "none", or give the price under "More settings" in the model dialog or with ` +
      `"guesthouse models price ${model} --url ${destination?.url} --input N --output N".`,
  };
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
