import * as z from 'zod';
import type { SearchKind } from '../../../../protocol/search-services.ts';
import { parseJson } from '../../../base/json.ts';

export const MAX_RESULTS = 10;

/** One result as the service gave it. All of it is untrusted. */
export interface SearchResult {
  title: string;
  url: string;
  excerpt: string;
}

export interface SearchAnswer {
  results: SearchResult[];
  /** The engines behind a SearXNG that failed, each with its cause. */
  failedEngines?: string[];
}

export type RefusalCause = 'key' | 'quota' | 'rate' | 'json-off' | 'limiter' | 'other';

/** How one kind of service is spoken to. */
interface SearchFormat {
  /** `path` is added to the service's address. A request with a `body` is a POST. */
  buildRequest(query: string, key: string): { path: string; headers: Record<string, string>; body?: string };
  answer: z.ZodType<SearchAnswer>;
  /** Reads the cause of a failed request, and the service's own words for it. */
  readRefusal(status: number, body: string): { cause: RefusalCause; said?: string };
}

const OptionalText = z.string().catch('');

/** Every service has a title and an address in each result. They differ in the name of the excerpt. */
function listOfResults(excerpt: 'content' | 'description'): z.ZodType<SearchResult[]> {
  const Result = z.object({ title: OptionalText, url: z.string(), content: OptionalText, description: OptionalText });
  return z
    .array(Result.nullable().catch(null))
    .transform((results) =>
      results.flatMap((result) => (result ? [{ title: result.title, url: result.url, excerpt: result[excerpt] }] : [])),
    );
}

const SEARXNG_CAUSES: Record<number, RefusalCause> = { 403: 'json-off', 429: 'limiter' };

const searxng: SearchFormat = {
  buildRequest: (q) => ({ path: `/search?${new URLSearchParams({ q, format: 'json' })}`, headers: {} }),
  answer: z
    .object({ results: listOfResults('content'), unresponsive_engines: z.array(z.array(z.string())).catch([]) })
    .transform(({ results, unresponsive_engines: failed }) => ({
      results,
      failedEngines: failed.map((engineAndCause) => engineAndCause.join(': ')),
    })),
  readRefusal: (status, body) => ({
    cause: SEARXNG_CAUSES[status] ?? 'other',
    said: parseJson(body, z.object({ error: z.string() }))?.error,
  }),
};

const BraveError = z.object({ error: z.object({ code: z.string(), detail: OptionalText }) });
/** Brave's status does not tell the cause: a wrong key is 422, and a spent quota is 429 like a rate limit. */
const BRAVE_CAUSES = new Map<string, RefusalCause>([
  ['SUBSCRIPTION_TOKEN_INVALID', 'key'],
  ['QUOTA_LIMITED', 'quota'],
  ['USAGE_LIMIT_EXCEEDED', 'quota'],
]);
const USUAL_CAUSES: Record<number, RefusalCause> = { 401: 'key', 402: 'quota', 429: 'rate' };

const brave: SearchFormat = {
  buildRequest: (q, key) => ({
    path: `/res/v1/web/search?${new URLSearchParams({ q, count: String(MAX_RESULTS), result_filter: 'web', text_decorations: 'false' })}`,
    headers: { 'x-subscription-token': key },
  }),
  // An answer without results has no `web`.
  answer: z
    .object({ type: z.literal('search'), web: z.object({ results: listOfResults('description') }).nullish() })
    .transform(({ web }) => ({ results: web?.results ?? [] })),
  readRefusal(status, body) {
    const { code = '', detail } = parseJson(body, BraveError)?.error ?? {};
    return { cause: BRAVE_CAUSES.get(code) ?? USUAL_CAUSES[status] ?? 'other', said: detail };
  },
};

/** Tavily has statuses of its own for the limit of a plan, and for the limit on paying as you go. */
const TAVILY_CAUSES: Record<number, RefusalCause> = { ...USUAL_CAUSES, 432: 'quota', 433: 'quota' };

const tavily: SearchFormat = {
  buildRequest: (query, key) => ({
    path: '/search',
    headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json' },
    body: JSON.stringify({ query, max_results: MAX_RESULTS, search_depth: 'basic' }),
  }),
  answer: z.object({ results: listOfResults('content') }),
  readRefusal: (status, body) => ({
    cause: TAVILY_CAUSES[status] ?? 'other',
    said: parseJson(body, z.object({ detail: z.object({ error: z.string() }) }))?.detail.error,
  }),
};

export const SEARCH_FORMATS: Record<SearchKind, SearchFormat> = { searxng, brave, tavily };
