import { Failure } from '../../protocol/failure.ts';
import type { Rule } from '../../protocol/gate.ts';
import { NOTES_TOOL } from '../../protocol/memory.ts';
import { PROPOSE_PLAN } from '../../protocol/plans-and-questions.ts';
import { SCHEDULE_TOOL } from '../../protocol/schedule-proposal.ts';
import { WEB_SEARCH } from '../../protocol/search-services.ts';
import { OTHER_TOOL } from '../agent/acp/describe-call.ts';
import { BUILT_IN_TOOL_NAMES } from '../agent/loop/dispatcher.ts';
import { FINISH_TOOL_NAME } from '../agent/prompt/external-agent.ts';
import { SEARCH_TOOL } from '../agent/tools/mcp/tool-search.ts';
import { rankNearNames } from '../agent/tools/similar-names.ts';
import { matchesTool, normalizePattern } from '../gate/verdict/pattern.ts';
import { findRouteInPattern, findServerInPattern, ROUTE_PREFIX, SERVER_PREFIX } from '../gate/verdict/tool-names.ts';

type Terms = Pick<Rule, 'effect' | 'kind' | 'pattern'>;

/** The names of the MCP servers and credential routes that exist where a rule holds. */
export interface NamedThings {
  servers: readonly string[];
  routes: readonly string[];
}

/** The name of every tool, apart from those of MCP tools and routes. */
const TOOL_NAMES = [
  ...BUILT_IN_TOOL_NAMES,
  ...[WEB_SEARCH, NOTES_TOOL, SCHEDULE_TOOL, SEARCH_TOOL, FINISH_TOOL_NAME, OTHER_TOOL],
  ...[PROPOSE_PLAN, 'delete_file', 'apply'],
].sort();

/** Deny and ask rules ignore letter case. */
function fold({ effect }: Terms, text: string): string {
  return effect === 'allow' ? text : text.toLowerCase();
}

/** A server or a route may be added later, so any name of one will do. */
function canEverMatch(rule: Terms): boolean {
  const pattern = fold(rule, rule.pattern);
  const isWildcard = pattern.endsWith('*');
  return (
    [...TOOL_NAMES, ...(isWildcard ? [ROUTE_PREFIX, SERVER_PREFIX] : [])].some((name) =>
      matchesTool({ ...rule, id: '' }, name),
    ) ||
    (pattern.startsWith(ROUTE_PREFIX) && pattern !== ROUTE_PREFIX) ||
    (isWildcard ? pattern.startsWith(SERVER_PREFIX) : findServerInPattern(pattern) !== null)
  );
}

/** Refuses a tool rule that could never match, since a mistyped deny rule would look like protection. */
export function checkToolExists(given: Terms): void {
  if (given.kind !== 'tool') return;
  const pattern = normalizePattern('tool', given.pattern);
  if (canEverMatch({ ...given, pattern })) return;
  const [near] = pattern.startsWith(SERVER_PREFIX) ? [`${pattern}__*`] : rankNearNames(pattern, TOOL_NAMES);
  const advice = near
    ? `Did you mean "${near}"?`
    : `The tools are ${TOOL_NAMES.join(', ')}, mcp__SERVER__TOOL and route:NAME. A program takes a command rule, and a site a host rule.`;
  throw new Failure('rule_invalid', `No tool matches "${pattern}". ${advice}`);
}

/** Says why a tool rule matches nothing at present, or returns null. */
export function describeMissingTool(rule: Terms, { servers, routes }: NamedThings): string | null {
  if (rule.kind !== 'tool') return null;
  if (rule.pattern === PROPOSE_PLAN) return 'Rules do not apply to plans. Only you can accept one.';
  if (!canEverMatch(rule)) return 'No tool has this name.';
  const pattern = fold(rule, rule.pattern);
  const isMissing = (name: string | null, names: readonly string[]): boolean =>
    name !== null && !names.some((each) => fold(rule, each) === name);
  if (isMissing(findServerInPattern(pattern), servers)) return 'No MCP server has this name now.';
  return isMissing(findRouteInPattern(pattern), routes) ? 'No route has this name now.' : null;
}
