import { WEB_SEARCH } from '../../../protocol/search-services.ts';
import type { RuleTerms } from '../subject.ts';
import { quoteUntrusted } from './wording.ts';

export const ROUTE_PREFIX = 'route:';
export const SERVER_PREFIX = 'mcp__';

/** Returns the tool name by which rules refer to a credential route. */
export function toRouteToolName(name: string): string {
  return ROUTE_PREFIX + name;
}

/** Returns the prefix that the names of all tools of an MCP server share. */
export function toServerToolPrefix(server: string): string {
  return `${SERVER_PREFIX}${server}__`;
}

/**
 * Returns the MCP server that a tool pattern names in full, or null. A server's name never has two underscores in a
 * row.
 */
export function findServerInPattern(pattern: string): string | null {
  return /^mcp__(.+?)__/.exec(pattern)?.[1] ?? null;
}

export function findRouteInPattern(pattern: string): string | null {
  return pattern.startsWith(ROUTE_PREFIX) && !pattern.endsWith('*') ? pattern.slice(ROUTE_PREFIX.length) : null;
}

/**
 * Filters the matching rules for a route, a remote server or a web search. All deny and ask rules count, but an allow
 * rule counts only if it names it explicitly. `miss` explains the first rule that was dropped.
 */
export function dropImplicitAllowRules(
  rules: readonly RuleTerms[],
  isExplicit: (pattern: string) => boolean,
): { rules: RuleTerms[]; miss: string | null } {
  const dropped = rules.filter(({ effect, pattern }) => effect === 'allow' && !isExplicit(pattern));
  const [first] = dropped;
  return {
    rules: rules.filter((rule) => !dropped.includes(rule)),
    miss: first
      ? `The rule that allows ${quoteUntrusted(first.pattern)} does not count, because it does not name this.`
      : null,
  };
}

/** Returns a warning for an allow rule whose wildcard seems to cover routes, remote servers or searches, which it never does. */
export function describeWildcardLimit({ effect, kind, pattern }: Omit<RuleTerms, 'id'>): string | null {
  if (effect !== 'allow' || kind !== 'tool' || !pattern.endsWith('*')) return null;
  const stem = pattern.slice(0, -1);
  const reaches = (prefix: string): boolean => prefix.startsWith(stem) || stem.startsWith(prefix);
  const closed = [
    ...(reaches(ROUTE_PREFIX) ? [['credential route', 'route:NAME']] : []),
    ...(reaches(SERVER_PREFIX) && findServerInPattern(pattern) === null ? [['remote MCP server', 'mcp__NAME__*']] : []),
    ...(WEB_SEARCH.startsWith(stem) ? [['web search', WEB_SEARCH]] : []),
  ];
  if (closed.length === 0) return null;
  const [things, examples] = [closed.map(([thing]) => thing), closed.map(([, example]) => example)];
  return `This opens no ${things.join(' and no ')}. Each needs a rule that names it: ${examples.join(' or ')}.`;
}
