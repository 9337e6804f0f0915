import type { Provider } from '../../../protocol/models.ts';
import type { ModelPrice, Price, PriceSource, UserPrice } from '../../../protocol/prices.ts';
import type { Database } from '../../store/database.ts';
import type { Billing } from './billing.ts';
import { type BilledTokens, findCatalogEntry } from './catalog.ts';

/** The price of a model at one address, and the way to work out a request's cost from it. */
export interface Pricing extends ModelPrice {
  calculate(tokens: BilledTokens): number | null;
}

interface PricedModel {
  provider: Provider;
  name: string;
  url: string;
}

const UNKNOWN: Pricing = { source: null, price: null, higherAbove: null, calculate: () => null };
const FREE: Pricing = { ...UNKNOWN, source: 'local', calculate: () => 0 };

export function listUserPrices(db: Database): UserPrice[] {
  return JSON.parse(db.getSetting('prices') ?? '[]');
}

/** A price holds for one address only, since the same model may be free on one server and charged for on another. */
export function saveUserPrice(db: Database, model: string, url: string, price: Price | null): void {
  const others = listUserPrices(db).filter((each) => each.model !== model || each.url !== url);
  db.saveSetting('prices', JSON.stringify(price ? [...others, { model, url, ...price }] : others));
  db.emit({ type: 'model/updated' });
}

function toUserPricing({ model: _model, url: _url, ...price }: UserPrice): Pricing {
  const calculate = ({ input, cacheRead, cacheWrite, output }: BilledTokens): number =>
    ((input - cacheRead - cacheWrite) * price.input +
      cacheRead * (price.cacheRead ?? price.input) +
      cacheWrite * (price.cacheWrite ?? price.input) +
      output * price.output) /
    1e6;
  return { source: 'user', price, higherAbove: null, calculate };
}

/** The user's own price comes first, then the catalogue's. Only without either is `runsHere` asked. */
export async function findPricing(
  db: Database,
  model: PricedModel,
  runsHere: () => Promise<boolean> | undefined,
): Promise<Pricing> {
  const { provider, name, url } = model;
  if (provider === 'local') return FREE;
  const own = listUserPrices(db).find((each) => each.model === `${provider}/${name}` && each.url === url);
  if (own) return toUserPricing(own);
  const listed = await findCatalogEntry(provider, name, url);
  if (listed?.price) {
    const { price, higherAbove, calculate } = listed;
    return { source: listed.isOwnAddress ? 'catalog' : 'list', price, higherAbove, calculate };
  }
  return url && (await runsHere()) ? FREE : UNKNOWN;
}

/** Returns what a request cost in US dollars, or null if that is unknown. A cost that the provider reports wins. */
export function priceRequest(
  { source, calculate }: Pricing,
  { input, cached, output }: { input: number; cached: number; output: number },
  { cacheWrite, reportedCost }: Billing,
): { usd: number; source: PriceSource } | null {
  if (reportedCost !== null) return { usd: reportedCost, source: 'reported' };
  // A server may report more cached tokens than input tokens.
  const cacheRead = Math.min(cached, input);
  const usd = calculate({ input, cacheRead, cacheWrite: Math.min(cacheWrite, input - cacheRead), output });
  return usd === null || source === null ? null : { usd, source };
}
