import { posix } from 'node:path';
import type { SuggestedRule } from '../../../protocol/gate.ts';
import type { Policy, RuleTerms, Subject } from '../subject.ts';
import { computeCoverage, getCommandRules, parseCalls } from './command.ts';
import { canonicalHost } from './hosts.ts';
import { locateInRoots } from './paths.ts';
import { tryNormalizePattern } from './pattern.ts';
import { formatShellCommand } from './shell/literal.ts';
import { findNarrowPrefix } from './shell/prefix.ts';
import { toRouteToolName } from './tool-names.ts';
import { computeVerdict } from './verdict.ts';
import { quoteUntrusted } from './wording.ts';

/**
 * A person would not read more rules than this before clicking "Always allow". Hosts have no such limit, since their
 * rules only repeat the list that the card is about.
 */
const MAX_OFFERS = 6;

function suggestCommandRules(command: string, policy: Policy): SuggestedRule[] {
  const patterns = new Set<string>();
  for (const call of computeCoverage(parseCalls(command, policy), getCommandRules(policy)).uncovered) {
    const prefix = findNarrowPrefix(call.words);
    if (prefix === null) return [];
    patterns.add(formatShellCommand(prefix));
  }
  return [...patterns].map((pattern) => ({
    kind: 'command',
    pattern,
    description: `Run ${quoteUntrusted(pattern)} with any arguments`,
  }));
}

function suggestEditRules(target: string, policy: Policy): SuggestedRule[] {
  const place = locateInRoots(target, policy);
  if (place === null || place.path === '') return [];
  const atTop = !place.path.includes('/');
  const path = atTop ? place.path : posix.dirname(place.path);
  const pattern = policy.roots.length > 1 ? `${place.root.name}/${path}` : path;
  const what = atTop
    ? `the file ${quoteUntrusted(pattern)}`
    : `any file in ${quoteUntrusted(pattern)} and the folders below it`;
  return [{ kind: 'path', pattern, description: `Edit ${what}, in the sandbox's copy` }];
}

function listCandidateRules(subject: Subject, policy: Policy): SuggestedRule[] {
  switch (subject.class) {
    case 'command':
      return suggestCommandRules(subject.command, policy);
    case 'browse':
      return [{ kind: 'tool', pattern: 'browser', description: 'Use any page in the browser. New hosts still ask' }];
    case 'search':
      return [
        {
          kind: 'tool',
          pattern: subject.tool,
          description: 'Send any query to the search service that is chosen in Settings',
        },
      ];
    case 'edit':
      return suggestEditRules(subject.target, policy);
    case 'server': {
      const { name, tool } = subject.server;
      const description = `Use ${quoteUntrusted(tool)} of the MCP server ${quoteUntrusted(name)} with any arguments`;
      return [{ kind: 'tool', pattern: subject.tool, description }];
    }
    case 'network': {
      const route = subject.route?.name;
      if (route)
        return [{ kind: 'tool', pattern: toRouteToolName(route), description: `Use the credential route ${route}` }];
      const endpoints = subject.together ?? [`${canonicalHost(subject.host) ?? ''}:${subject.port}`];
      return endpoints.map((pattern) => ({
        kind: 'host',
        pattern,
        description: `Connect to ${pattern.replace(/:(\d+)$/, ' on port $1')}, and send it anything`,
      }));
    }
    default:
      return [];
  }
}

/**
 * Proposes narrow allow rules that together would allow this subject, for "Always allow". The list is empty if none
 * would.
 */
export function suggestRules(subject: Subject, policy: Policy): SuggestedRule[] {
  if (computeVerdict(subject, policy).effect !== 'ask') return [];
  const offers = listCandidateRules(subject, policy);
  // The agent chooses names, so a folder called `**` must not become the pattern for everything.
  const exact = offers.every(({ kind, pattern }) => tryNormalizePattern(kind, pattern) === pattern);
  if (!exact || offers.length === 0 || (offers.length > MAX_OFFERS && subject.class !== 'network')) return [];
  const added = offers.map(({ kind, pattern }): RuleTerms => ({ id: 'offer', effect: 'allow', kind, pattern }));
  return computeVerdict(subject, { ...policy, rules: [...policy.rules, ...added] }).effect === 'allow' ? offers : [];
}
