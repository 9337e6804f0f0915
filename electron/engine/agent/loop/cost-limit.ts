import { plural } from '../../../protocol/format.ts';
import { getModelName } from '../../../protocol/models.ts';
import { formatExactMoney, formatMoney } from '../../../protocol/money.ts';
import type { Database } from '../../store/database.ts';
import { getLargestRecentCost, sumCost } from '../history/usage.ts';
import type { Model } from '../llm/models.ts';
import { isOpenRouter } from '../llm/providers/openrouter.ts';
import { getCostLimit } from './limits.ts';
import { TurnPause } from './pause.ts';

/** A request's cost could not be counted against the task's limit, because its model has no price. */
export class UnknownPricePause extends TurnPause {
  /** What to tell the user instead if the request was for /compact, which cannot be continued. */
  readonly compactionMessage: string;

  constructor(limit: number, { id, url }: Model) {
    const cause = `Your limit of ${formatExactMoney(limit)} cannot be kept without the price of ${getModelName(id)}`;
    const advice = `Lift the limit, or give the price under "More settings" in the model dialog or with "guesthouse models price ${id} --url ${url} --input N --output N".`;
    super('price_unknown', cause, `${advice} Then continue.`);
    this.compactionMessage = `${cause}, so nothing was summarised. ${advice} Then send /compact again.`;
  }
}

/** Pauses the turn before a request whose cost could not be counted against the task's limit. */
export function requireKnownPrice(db: Database, task: string, model: Model): void {
  const limit = getCostLimit(db, task);
  // OpenRouter reports the cost with each reply. If it leaves one out, `checkCostLimit` pauses the turn.
  if (limit === null || model.pricing.source !== null || isOpenRouter(model)) return;
  throw new UnknownPricePause(limit, model);
}

/**
 * Returns a pause if the turn has reached its limit on cost, or would have after `more` steps that each cost as much as
 * the dearest of the `recent` latest requests.
 */
export function checkCostLimit(
  db: Database,
  { task, turn }: { task: string; turn: number },
  { more, recent }: { more: number; recent: number },
): TurnPause | null {
  const limit = getCostLimit(db, task);
  if (limit === null) return null;
  const { usd, unpriced, listPrice } = sumCost(db, task, turn);
  if (usd === null || unpriced > 0) {
    const cause = `The cost of ${plural(unpriced, 'request')} is unknown, and may be over your limit of ${formatExactMoney(limit)}`;
    return new TurnPause('price_unknown', cause);
  }
  if (usd + more * getLargestRecentCost(db, task, recent) < limit) return null;
  const spent = `${formatMoney(usd)}${listPrice ? ' at list prices' : ''}`;
  return new TurnPause('cost_limit', `The turn has cost ${spent} and your limit is ${formatExactMoney(limit)}`);
}
