import { isSameService, WEB_SEARCH } from '../../../protocol/search-services.ts';
import type { Policy, Subject } from '../subject.ts';
import { findToolRules } from './pattern.ts';
import type { VerdictFindings } from './precedence.ts';
import { dropImplicitAllowRules } from './tool-names.ts';

export const NO_SEARCH_SERVICE =
  'No search service is set up, so the web cannot be searched. The user can choose one under Settings → Web search.';
export const SEARCH_SERVICE_CHANGED = 'The search service was changed or removed after this search was proposed.';

/** A query can carry out whatever the agent has read. So no mode allows it, and an allow rule must name the tool. */
export function collectSearchFindings(
  { service }: Extract<Subject, { class: 'search' }>,
  policy: Policy,
): VerdictFindings {
  if (!service) return { class: 'search', rules: [], floor: NO_SEARCH_SERVICE };
  if (!isSameService(service, policy.searchService))
    return { class: 'search', rules: [], floor: SEARCH_SERVICE_CHANGED };
  return {
    class: 'search',
    ...dropImplicitAllowRules(findToolRules(WEB_SEARCH, policy), (pattern) => pattern === WEB_SEARCH),
  };
}
