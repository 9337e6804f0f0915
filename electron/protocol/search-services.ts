import * as z from 'zod';

export const WEB_SEARCH = 'web_search';

export const SearchKind = z.enum(['searxng', 'brave', 'tavily']);
export type SearchKind = z.infer<typeof SearchKind>;

/** The service that the user has chosen for web searches. */
export const SearchService = z.object({ kind: SearchKind, url: z.string() });
export type SearchService = z.infer<typeof SearchService>;

interface SearchKindFacts {
  label: string;
  /** This is null for a service that users run themselves. */
  url: string | null;
  needsKey: boolean;
}

export const SEARCH_KINDS: Record<SearchKind, SearchKindFacts> = {
  searxng: { label: 'SearXNG', url: null, needsKey: false },
  brave: { label: 'Brave Search', url: 'https://api.search.brave.com', needsKey: true },
  tavily: { label: 'Tavily', url: 'https://api.tavily.com', needsKey: true },
};

/** Saving a service searches for this, to see whether the service works. */
export const TEST_QUERY = 'weather';

export function describeSearchService({ kind, url }: SearchService): string {
  return `${SEARCH_KINDS[kind].label} at ${url}`;
}

export function isSameService(a: SearchService, b: SearchService | null | undefined): boolean {
  return a.kind === b?.kind && a.url === b.url;
}

/** Returns the warning on the approval card of a web search. */
export function describeSearchCaution(service: SearchService): string {
  const onward = service.kind === 'searxng' ? ', which passes it on to other search engines' : '';
  return `Approving sends this query to ${describeSearchService(service)}${onward}.`;
}
