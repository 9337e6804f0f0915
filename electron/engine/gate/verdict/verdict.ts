import type { Verdict } from '../../../protocol/gate.ts';
import { hasFullAccess } from '../../../protocol/isolation.ts';
import type { Policy, Subject } from '../subject.ts';
import { callsOf, commandFindings, commandRules, partsOf } from './command.ts';
import { floorIn } from './floor.ts';
import { canonicalHost, matchesHost } from './hosts.ts';
import { hostNames } from './names.ts';
import { namingOnly, routeNamedBy, routeTool, serverNamedBy } from './naming.ts';
import { locate, pathRulesIn, pathRulesOutside } from './paths.ts';
import { rulesOf, toolRules } from './pattern.ts';
import { decide, type Findings } from './precedence.ts';
import { quote } from './wording.ts';

const NEEDS_NO_RULE = 'This only prepares for the other commands, so it needs no rule of its own.';
const ON_THE_HOST = 'With full access, reading outside the copies reads your own computer, and counts as one.';

function fileFindings(subject: Extract<Subject, { target: string }>, policy: Policy): Findings {
  const place = locate(subject.target, policy);
  const paths = place ? pathRulesIn(place.root, policy)(place.path, false) : pathRulesOutside(subject.target, policy);
  const findings = { class: subject.class, rules: [...toolRules(subject.tool, policy), ...paths] };
  if (subject.class === 'read') {
    const isOwn = place !== null || policy.own?.some((folder) => subject.target.startsWith(`${folder}/`));
    return hasFullAccess(policy.isolation) && !isOwn ? { ...findings, class: 'command', miss: ON_THE_HOST } : findings;
  }
  const inside = policy.roots.length > 0 ? 'the connected folders' : `the working folder ${quote(policy.cwd)}`;
  const floor = place ? floorIn(place.root, hostNames(place.path)) : `${quote(subject.target)} is outside ${inside}.`;
  return { ...findings, floor: floor && `${floor} Scratch files can be made with bash, in /tmp for instance.` };
}

function networkFindings(subject: Extract<Subject, { class: 'network' }>, policy: Policy): Findings {
  const host = canonicalHost(subject.host);
  if (host === null) return { class: 'network', rules: [], floor: `${quote(subject.host)} is not a valid host name.` };
  const rules = rulesOf(policy, 'host').filter((rule) => matchesHost(rule.pattern, host, subject.port));
  if (subject.route) {
    // A rule that allows the host, or every tool, must not hand over the user's credential.
    const own = namingOnly(toolRules(routeTool(subject.route.name), policy), (each) => routeNamedBy(each) !== null);
    const miss = `Your credential for it would be used. ${own.miss ?? ''}`.trim();
    return { class: 'network', rules: [...rules.filter(({ effect }) => effect !== 'allow'), ...own.rules], miss };
  }
  return { class: subject.packageSource ? 'packages' : 'network', rules };
}

function serverFindings({ tool, server }: Extract<Subject, { class: 'server' }>, policy: Policy): Findings {
  const rules = toolRules(tool, policy);
  if (!server.remote) return { class: 'server', rules };
  return { class: 'remote', ...namingOnly(rules, (pattern) => serverNamedBy(pattern) === server.name) };
}

function findingsOf(subject: Subject, policy: Policy): Findings {
  switch (subject.class) {
    case 'read':
    case 'edit':
      return fileFindings(subject, policy);
    case 'command': {
      const rules = commandRules(policy);
      const calls = rules.length > 0 ? callsOf(subject.command, policy) : [];
      return commandFindings(calls, rules, toolRules(subject.tool, policy));
    }
    case 'delegate':
      return { class: 'delegate', rules: toolRules(subject.tool, policy) };
    case 'internal':
      return { class: 'read', rules: toolRules(subject.tool, policy) };
    case 'question':
      return { class: 'read', rules: toolRules(subject.tool, policy), always: 'The agent has a question for you.' };
    case 'server':
      return serverFindings(subject, policy);
    case 'network':
      return networkFindings(subject, policy);
  }
}

/** Decides whether an action is allowed, denied or needs approval. This is a pure function of its arguments. */
export function verdict(subject: Subject, policy: Policy): Verdict {
  return decide(findingsOf(subject, policy), policy.mode);
}

/** Returns the verdict on a line for the `bash` tool, together with a verdict on each command in the line. */
export function explainCommand(
  command: string,
  policy: Policy,
): Verdict & { parts: (Verdict & { command: string })[] } {
  const calls = callsOf(command, policy);
  const rules = commandRules(policy);
  const tool = toolRules('bash', policy);
  const parts = partsOf(calls, rules).map((call): Verdict & { command: string } => {
    const own = decide(commandFindings([call], rules, tool), policy.mode);
    const free = call.role === 'free' && call.obstacle === null && own.source === 'mode' && own.effect === 'ask';
    return { ...own, ...(free && { effect: 'allow', reason: NEEDS_NO_RULE }), command: call.text };
  });
  return { ...decide(commandFindings(calls, rules, tool), policy.mode), parts };
}
