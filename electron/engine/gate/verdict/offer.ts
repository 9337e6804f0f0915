import { posix } from 'node:path';
import type { RuleOffer } from '../../../protocol/gate.ts';
import type { Policy, RuleTerms, Subject } from '../subject.ts';
import { callsOf, commandRules, coverageOf } from './command.ts';
import { canonicalHost } from './hosts.ts';
import { routeTool } from './naming.ts';
import { locate } from './paths.ts';
import { normalOrNull } from './pattern.ts';
import { shellText } from './shell/literal.ts';
import { narrowPrefix } from './shell/prefix.ts';
import { verdict } from './verdict.ts';
import { quote } from './wording.ts';

/** A person would not read more rules than this before clicking "Always allow". */
const MAX_OFFERS = 6;

function commandOffers(command: string, policy: Policy): RuleOffer[] {
  const patterns = new Set<string>();
  for (const call of coverageOf(callsOf(command, policy), commandRules(policy)).gaps) {
    const prefix = narrowPrefix(call.words);
    if (prefix === null) return [];
    patterns.add(shellText(prefix));
  }
  return [...patterns].map((pattern) => ({
    kind: 'command',
    pattern,
    description: `Run ${quote(pattern)} with any arguments`,
  }));
}

function editOffers(target: string, policy: Policy): RuleOffer[] {
  const place = locate(target, policy);
  if (place === null || place.path === '') return [];
  const atTop = !place.path.includes('/');
  const path = atTop ? place.path : posix.dirname(place.path);
  const pattern = policy.roots.length > 1 ? `${place.root.name}/${path}` : path;
  const what = atTop ? `the file ${quote(pattern)}` : `any file in ${quote(pattern)} and the folders below it`;
  return [{ kind: 'path', pattern, description: `Edit ${what}, in the sandbox's copy` }];
}

function candidates(subject: Subject, policy: Policy): RuleOffer[] {
  switch (subject.class) {
    case 'command':
      return commandOffers(subject.command, policy);
    case 'edit':
      return editOffers(subject.target, policy);
    case 'server': {
      const { name, tool } = subject.server;
      const description = `Use ${quote(tool)} of the MCP server ${quote(name)} with any arguments`;
      return [{ kind: 'tool', pattern: subject.tool, description }];
    }
    case 'network': {
      const route = subject.route?.name;
      if (route) return [{ kind: 'tool', pattern: routeTool(route), description: `Use the credential route ${route}` }];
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
export function offerRules(subject: Subject, policy: Policy): RuleOffer[] {
  if (verdict(subject, policy).effect !== 'ask') return [];
  const offers = candidates(subject, policy);
  // The agent chooses names, so a folder called `**` must not become the pattern for everything.
  const exact = offers.every(({ kind, pattern }) => normalOrNull(kind, pattern) === pattern);
  if (!exact || offers.length === 0 || offers.length > MAX_OFFERS) return [];
  const added = offers.map(({ kind, pattern }): RuleTerms => ({ id: 'offer', effect: 'allow', kind, pattern }));
  return verdict(subject, { ...policy, rules: [...policy.rules, ...added] }).effect === 'allow' ? offers : [];
}
