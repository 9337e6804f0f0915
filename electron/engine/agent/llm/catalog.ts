import type { Provider as CatalogProvider, ModelPrice as CatalogRates, ModelInfo } from '@pydantic/genai-prices';
import type { Provider } from '../../../protocol/models.ts';
import type { Price } from '../../../protocol/prices.ts';

/**
 * From GPT-5 on, OpenAI keeps this much of a large context window for the reply, and refuses a request that reaches into
 * it. So a window of 400,000 tokens takes 272,000 of input. The catalogue has only the window.
 */
const OPENAI_REPLY_RESERVE = { tokens: 128_000, fromWindow: 400_000 };

/** The tokens of one request. `input` includes those that were read from the cache and those that were put in it. */
export interface BilledTokens {
  input: number;
  cacheRead: number;
  cacheWrite: number;
  output: number;
}

/** What the catalogue says about a model. */
export interface CatalogEntry {
  /** Whether the address is that of the provider whose entry this is. */
  isOwnAddress: boolean;
  /** The most input tokens that the model takes. */
  context: number | null;
  /** The rates of a short request today. It is null if the catalogue has none for text. */
  price: Price | null;
  /** A request with more input tokens than this has higher rates. */
  higherAbove: number | null;
  /** Returns the cost in US dollars of a request made now. */
  calculate(tokens: BilledTokens): number | null;
}

/** The catalogue's patterns match any address that begins like the provider's, even on another host. */
function ownsAddress({ api_pattern: pattern }: CatalogProvider, url: string): boolean {
  const { origin } = new URL(url);
  const isWholeMatch = (text: string): boolean => new RegExp(`^(?:${pattern})(?:(?<=/)|/|$)`).test(text);
  // A pattern without a path must match the host itself, and not a path that looks like the host.
  const hasPath = pattern.replace('://', '').includes('/');
  return isWholeMatch(hasPath ? url : origin);
}

function getInputLimit(provider: CatalogProvider, { id, context_window: window }: ModelInfo): number | null {
  if (!window) return null;
  const isReserved = provider.id === 'openai' && window >= OPENAI_REPLY_RESERVE.fromWindow && !id.startsWith('gpt-4');
  return isReserved ? window - OPENAI_REPLY_RESERVE.tokens : window;
}

/** The catalogue leaves out the rates of free models, but also those that it does not know. Both count as unknown. */
function toPrice(rates: CatalogRates): Price | null {
  const [input, output, cacheRead, cacheWrite] = ['input', 'output', 'cache_read', 'cache_write']
    .map((kind) => rates[`${kind}_mtok`])
    .map((rate) => (typeof rate === 'object' ? rate.base : rate));
  return input === undefined || output === undefined ? null : { input, output, cacheRead, cacheWrite };
}

/**
 * Looks a model up in the catalogue that is bundled with @pydantic/genai-prices. The package fetches nothing unless its
 * `updatePrices` is called. At an address that the catalogue does not know, the provider's format picks the entry.
 */
export async function findCatalogEntry(format: Provider, name: string, url: string): Promise<CatalogEntry | null> {
  if (format === 'local') return null;
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  const atAddress = findProvider({ providerApiUrl: url });
  const isOwnAddress = atAddress !== undefined && ownsAddress(atAddress, url);
  if (!isOwnAddress && format === 'compatible') return null;
  const options = { providerId: isOwnAddress ? atAddress.id : format };
  const id = name.replace(/^models\//, '');
  const found = calcPrice({}, id, options);
  if (!found) return null;
  const { input_mtok: inputRate } = found.model_price;
  return {
    isOwnAddress,
    context: getInputLimit(found.provider, found.model),
    price: toPrice(found.model_price),
    higherAbove: typeof inputRate === 'object' ? (inputRate.tiers[0]?.start ?? null) : null,
    calculate({ input, cacheRead, cacheWrite, output }) {
      const cache = { cache_read_tokens: cacheRead, cache_write_tokens: cacheWrite };
      return calcPrice({ input_tokens: input, output_tokens: output, ...cache }, id, options)?.total_price ?? null;
    },
  };
}
