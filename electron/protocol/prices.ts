import * as z from 'zod';
import { plural } from './format.ts';
import { formatExactMoney, formatMoney, MAX_AMOUNT } from './money.ts';

const Rate = z.number().min(0).max(MAX_AMOUNT);

/** The rates are in US dollars for a million tokens. A cache rate that is left out is the same as `input`. */
export const Price = z.object({ input: Rate, output: Rate, cacheRead: Rate.optional(), cacheWrite: Rate.optional() });
export type Price = z.infer<typeof Price>;

/**
 * Where a price comes from. `catalog` is the price of the provider whose address is used. `list` is the price of the
 * model's maker, used at another address, such as a gateway's. `reported` comes with each reply.
 */
export type PriceSource = 'reported' | 'user' | 'catalog' | 'list' | 'local';

/** A price that the user has given for a model, written as `provider/name`, at one address. */
export interface UserPrice extends Price {
  model: string;
  url: string;
}

/** What a model costs at one address. `source` is null if that is unknown. */
export interface ModelPrice {
  source: PriceSource | null;
  price: Price | null;
  /** A request with more input tokens than this is charged at higher rates. */
  higherAbove: number | null;
}

/** What some requests have cost. */
export interface Cost {
  /** The sum for the requests whose price is known, in US dollars. It is null if nothing is known to have cost money. */
  usd: number | null;
  /** This many requests have no known price. If there are any, the real cost is above `usd`. */
  unpriced: number;
  /** Some requests went to another address than the provider's own, and were counted at the provider's list price. */
  listPrice: boolean;
}

/** Writes a cost in a few characters, such as "$0.42", "at least $0.42" or "unknown". */
export function formatCost({ usd, unpriced }: Cost): string {
  if (usd === null) return 'unknown';
  return `${unpriced > 0 ? 'at least ' : ''}${formatMoney(usd)}`;
}

/** Returns a sentence for each way in which a cost may differ from the bill. */
export function listCostCaveats({ unpriced, listPrice }: Cost): string[] {
  return [
    ...(unpriced > 0 ? [`The price of ${plural(unpriced, 'request')} is unknown.`] : []),
    ...(listPrice ? ["This counts the provider's list price. The server that was used may charge another."] : []),
  ];
}

export function formatRates({ input, output, cacheRead, cacheWrite }: Price): string {
  const rates = { sent: input, written: output, 'read from the cache': cacheRead, 'put in the cache': cacheWrite };
  const named = Object.entries(rates).flatMap(([name, rate]) =>
    rate === undefined ? [] : `${formatExactMoney(rate)} ${name}`,
  );
  return `${named.join(', ')}, for a million tokens`;
}

export function describePrice({ source, price, higherAbove }: ModelPrice): string {
  if (source === 'local') return 'This model runs on this computer, and costs nothing.';
  if (!price) return 'The price of this model at this address is unknown.';
  const tier = higherAbove ? ` A request of over ${plural(higherAbove, 'token')} has higher rates.` : '';
  const caveat = source === 'list' ? " This address is not the provider's own, and may charge another price." : '';
  return `${source === 'user' ? 'Your price' : 'List price'}: ${formatRates(price)}.${tier}${caveat}`;
}
