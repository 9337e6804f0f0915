import type { Verdict } from '../../../protocol/gate.ts';
import { hasFullAccess } from '../../../protocol/isolation.ts';
import type { Policy, Subject } from '../subject.ts';
import { collectCommandFindings, getCommandRules, listCallsToExplain, parseCalls } from './command.ts';
import { findFloorReason } from './floor.ts';
import { canonicalHost, matchesHost } from './hosts.ts';
import { toFoldedSegments } from './path-folding.ts';
import { createPathRuleMatcher, findPathRulesOutsideRoots, locateInRoots } from './paths.ts';
import { findToolRules, getRulesOfKind } from './pattern.ts';
import { findPlanningRefusal } from './planning.ts';
import { resolveVerdict, type VerdictFindings } from './precedence.ts';
import { collectScratchFindings, describeScratchFolder } from './scratch.ts';
import { dropImplicitAllowRules, findRouteInPattern, findServerInPattern, toRouteToolName } from './tool-names.ts';
import { collectSearchFindings } from './web-search.ts';
import { quoteUntrusted } from './wording.ts';

const NEEDS_NO_RULE = 'This only prepares for the other commands, so it needs no rule of its own.';
const BROWSE_REASON = 'A page runs its own scripts, so using the browser counts as one.';
const OTHER_TOOL_REASON = "A tool of the agent's own counts as one.";
const UNCLEAR_REASON =
  'The agent does not say what this would run, read or change, so your rules cannot be matched to it.';
const FULL_ACCESS_READ_REASON =
  'With full access, reading outside the copies reads your own computer, and counts as one.';

function collectFileFindings(subject: Extract<Subject, { target: string }>, policy: Policy): VerdictFindings {
  const place = locateInRoots(subject.target, policy);
  const paths = place
    ? createPathRuleMatcher(place.root, policy)(place.path, false)
    : findPathRulesOutsideRoots(subject.target, policy);
  const findings = { class: subject.class, rules: [...findToolRules(subject.tool, policy), ...paths] };
  if (subject.class === 'read') {
    const isOwn = place !== null || policy.own?.some((folder) => subject.target.startsWith(`${folder}/`));
    return hasFullAccess(policy.isolation) && !isOwn
      ? { ...findings, class: 'command', miss: FULL_ACCESS_READ_REASON }
      : findings;
  }
  const scratch = !place && collectScratchFindings(subject.target, findings.rules, policy);
  if (scratch) return scratch;
  const inside = policy.roots.length > 0 ? 'the connected folders' : `the working folder ${quoteUntrusted(policy.cwd)}`;
  const floor = place
    ? findFloorReason(place.root, toFoldedSegments(place.path))
    : `${quoteUntrusted(subject.target)} is outside ${inside}.`;
  return { ...findings, floor: floor && `${floor} ${describeScratchFolder(policy)}` };
}

/** Only a rule for the browser allows running a page. Rules for the file, or for the tool that calls, can hold it back. */
function collectBrowseFindings(
  { tool, target }: Extract<Subject, { class: 'browse' }>,
  policy: Policy,
): VerdictFindings {
  const onFile = target === null ? [] : collectFileFindings({ class: 'read', tool, target }, policy).rules;
  const others = [...onFile.filter(({ kind }) => kind === 'path'), ...findToolRules(tool, policy)];
  const rules = [...findToolRules('browser', policy), ...others.filter(({ effect }) => effect !== 'allow')];
  return { class: 'command', rules, miss: BROWSE_REASON };
}

/** A call that does not say what it runs or changes might be one that a rule holds back. */
function collectOtherFindings(
  { tool, isUnclear }: Extract<Subject, { class: 'other' }>,
  policy: Policy,
): VerdictFindings {
  const mayBeRestricted = isUnclear && policy.rules.some(({ kind, effect }) => kind !== 'host' && effect !== 'allow');
  const always = mayBeRestricted ? UNCLEAR_REASON : null;
  return { class: 'command', rules: findToolRules(tool, policy), always, miss: OTHER_TOOL_REASON };
}

function collectNetworkFindings(subject: Extract<Subject, { class: 'network' }>, policy: Policy): VerdictFindings {
  const host = canonicalHost(subject.host);
  if (host === null)
    return { class: 'network', rules: [], floor: `${quoteUntrusted(subject.host)} is not a valid host name.` };
  const rules = getRulesOfKind(policy, 'host').filter((rule) => matchesHost(rule.pattern, host, subject.port));
  if (subject.route) {
    // A rule that allows the host, or every tool, must not hand over the user's credential.
    const own = dropImplicitAllowRules(
      findToolRules(toRouteToolName(subject.route.name), policy),
      (each) => findRouteInPattern(each) !== null,
    );
    const miss = `Your credential for it would be used. ${own.miss ?? ''}`.trim();
    return { class: 'network', rules: [...rules.filter(({ effect }) => effect !== 'allow'), ...own.rules], miss };
  }
  return { class: subject.packageSource ? 'packages' : 'network', rules };
}

function collectServerFindings(
  { tool, server }: Extract<Subject, { class: 'server' }>,
  policy: Policy,
): VerdictFindings {
  const rules = findToolRules(tool, policy);
  if (!server.remote) return { class: 'server', rules };
  return {
    class: 'remote',
    ...dropImplicitAllowRules(rules, (pattern) => findServerInPattern(pattern) === server.name),
  };
}

function collectFindings(subject: Subject, policy: Policy): VerdictFindings {
  switch (subject.class) {
    case 'read':
    case 'edit':
      return collectFileFindings(subject, policy);
    case 'command': {
      const rules = getCommandRules(policy);
      const calls = rules.length > 0 ? parseCalls(subject.command, policy) : [];
      return collectCommandFindings(calls, rules, findToolRules(subject.tool, policy));
    }
    case 'browse':
      return collectBrowseFindings(subject, policy);
    case 'other':
      return collectOtherFindings(subject, policy);
    case 'delegate':
      return { class: 'delegate', rules: findToolRules(subject.tool, policy) };
    case 'internal':
      return {
        class: 'read',
        description: `the tool ${quoteUntrusted(subject.tool)}`,
        rules: findToolRules(subject.tool, policy),
      };
    case 'question':
      return { class: 'read', rules: findToolRules(subject.tool, policy), always: 'The agent has a question for you.' };
    case 'plan':
      return { class: 'read', rules: [], always: 'Only you can accept a plan.' };
    case 'search':
      return collectSearchFindings(subject, policy);
    case 'server':
      return collectServerFindings(subject, policy);
    case 'network':
      return collectNetworkFindings(subject, policy);
  }
}

/**
 * Decides whether an action is allowed, denied or needs approval. This is a pure function of its arguments. It leaves
 * Plan first aside, so that the tools which are offered by this verdict stay the same while a task plans.
 */
export function computeVerdict(subject: Subject, policy: Policy): Verdict {
  const judge = (each: Subject): Verdict => resolveVerdict(collectFindings(each, policy), policy.mode);
  if (subject.class !== 'network' || subject.packageSource || !subject.together) return judge(subject);
  // The card for a page's hosts waits while any of them needs a decision. Each connection is still judged by itself.
  const verdicts = subject.together.map((endpoint) => {
    const colon = endpoint.lastIndexOf(':');
    return judge({ ...subject, host: endpoint.slice(0, colon), port: Number(endpoint.slice(colon + 1)) });
  });
  const find = (wanted: Verdict['effect']): Verdict | undefined => verdicts.find(({ effect }) => effect === wanted);
  return find('ask') ?? find('allow') ?? judge(subject);
}

/** The verdict that the gate acts on. Plan first comes before every rule and mode. */
export function judgeAction(subject: Subject, policy: Policy): Verdict {
  return findPlanningRefusal(subject, policy) ?? computeVerdict(subject, policy);
}

/** Returns the verdict on a line for the `bash` tool, together with a verdict on each command in the line. */
export function explainCommand(
  command: string,
  policy: Policy,
): Verdict & { parts: (Verdict & { command: string })[] } {
  const refusal = findPlanningRefusal({ class: 'command', tool: 'bash', command }, policy);
  if (refusal) return { ...refusal, parts: [] };
  const calls = parseCalls(command, policy);
  const rules = getCommandRules(policy);
  const tool = findToolRules('bash', policy);
  const parts = listCallsToExplain(calls, rules).map((call): Verdict & { command: string } => {
    const own = resolveVerdict(collectCommandFindings([call], rules, tool), policy.mode);
    const free = call.role === 'free' && call.whyNotAllowable === null && own.source === 'mode' && own.effect === 'ask';
    return { ...own, ...(free && { effect: 'allow', reason: NEEDS_NO_RULE }), command: call.text };
  });
  return { ...resolveVerdict(collectCommandFindings(calls, rules, tool), policy.mode), parts };
}
