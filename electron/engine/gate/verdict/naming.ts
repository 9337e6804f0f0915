import type { RuleTerms } from '../subject.ts';
import { quote } from './wording.ts';

export const ROUTE_PREFIX = 'route:';
const SERVER_PREFIX = 'mcp__';

/** The name under which tool rules know a credential route. */
export function routeTool(name: string): string {
  return ROUTE_PREFIX + name;
}

/** What the names of all the tools of an MCP server begin with. */
export function prefixOf(server: string): string {
  return `${SERVER_PREFIX}${server}__`;
}

/** The MCP server that a tool pattern spells out in full. No server's name holds two underscores in a row. */
export function serverNamedBy(pattern: string): string | null {
  return /^mcp__(.+?)__/.exec(pattern)?.[1] ?? null;
}

export function routeNamedBy(pattern: string): string | null {
  return pattern.startsWith(ROUTE_PREFIX) && !pattern.endsWith('*') ? pattern.slice(ROUTE_PREFIX.length) : null;
}

/**
 * Sorts the matching rules for a route or a remote server. Deny and ask rules all count, and an allow rule only if it names
 * the thing. `miss` tells of one that was passed over.
 */
export function namingOnly(
  rules: readonly RuleTerms[],
  names: (pattern: string) => boolean,
): { rules: RuleTerms[]; miss: string | null } {
  const passedOver = rules.filter(({ effect, pattern }) => effect === 'allow' && !names(pattern));
  const [first] = passedOver;
  return {
    rules: rules.filter((rule) => !passedOver.includes(rule)),
    miss: first ? `The rule that allows ${quote(first.pattern)} does not count, because it does not name this.` : null,
  };
}

/** For an allow rule whose wildcard seems to cover routes or remote servers: that it does not, and what would. */
export function wildcardNote({ effect, kind, pattern }: Omit<RuleTerms, 'id'>): string | null {
  if (effect !== 'allow' || kind !== 'tool' || !pattern.endsWith('*')) return null;
  const stem = pattern.slice(0, -1);
  const reaches = (prefix: string): boolean => prefix.startsWith(stem) || stem.startsWith(prefix);
  const closed = [
    ...(reaches(ROUTE_PREFIX) ? [['credential route', 'route:NAME']] : []),
    ...(reaches(SERVER_PREFIX) && serverNamedBy(pattern) === null ? [['remote MCP server', 'mcp__NAME__*']] : []),
  ];
  if (closed.length === 0) return null;
  const [things, examples] = [closed.map(([thing]) => thing), closed.map(([, example]) => example)];
  return `This opens no ${things.join(' and no ')}. Each needs a rule that names it: ${examples.join(' or ')}.`;
}
