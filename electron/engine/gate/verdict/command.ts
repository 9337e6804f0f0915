import type { Policy, RuleTerms } from '../subject.ts';
import { locateInRoots } from './paths.ts';
import { getRulesOfKind } from './pattern.ts';
import type { VerdictFindings } from './precedence.ts';
import { flattenCalls, type ShellCall } from './shell/call.ts';
import { parseLiteralCommand } from './shell/literal.ts';
import { explainPossibleMatch, matchesRestriction, startsWithWords } from './shell/match.ts';
import { parseShellLine } from './shell/parse.ts';
import { quoteUntrusted } from './wording.ts';

export interface CommandRule extends RuleTerms {
  prefix: readonly string[];
}

export function getCommandRules(policy: Policy): CommandRule[] {
  return getRulesOfKind(policy, 'command').flatMap((rule) => {
    const prefix = parseLiteralCommand(rule.pattern);
    return prefix ? [{ ...rule, prefix }] : [];
  });
}

export function parseCalls(command: string, policy: Policy): ShellCall[] {
  return parseShellLine(command, policy.cwd, (path) => locateInRoots(path, policy) !== null);
}

interface Coverage {
  /** The allow rules that cover at least one call. */
  used: CommandRule[];
  /** The calls that no allow rule covers. */
  uncovered: ShellCall[];
}

export function computeCoverage(calls: readonly ShellCall[], rules: readonly CommandRule[]): Coverage {
  const allowing = rules.filter((rule) => rule.effect === 'allow');
  const used = new Set<CommandRule>();
  const uncovered: ShellCall[] = [];
  const cover = (call: ShellCall): void => {
    const rule = allowing.find(({ prefix }) => startsWithWords(call.words, prefix));
    if (call.whyNotAllowable !== null) uncovered.push(call);
    else if (rule) used.add(rule);
    else if (call.role === 'wrapper') call.inner.forEach(cover);
    else if (call.role === 'own') uncovered.push(call);
  };
  calls.forEach(cover);
  return { used: [...used], uncovered };
}

/** Explains why the allow rules do not cover the line, if one of them names a command on it. */
function explainNearMiss(
  all: readonly ShellCall[],
  uncovered: readonly ShellCall[],
  rules: readonly CommandRule[],
): string | null {
  const near = rules.find(
    (rule) => rule.effect === 'allow' && all.some((call) => matchesRestriction(call, rule.prefix)),
  );
  const culprit = uncovered.find((call) => call.whyNotAllowable !== null) ?? uncovered[0];
  if (!near || !culprit) return null;
  const name = culprit.words[0]?.value ?? null;
  const why = (): string => {
    if (culprit.whyNotAllowable !== null) return culprit.whyNotAllowable;
    if (name === 'cd') return 'may change to a directory outside the connected folders';
    if (name !== null && matchesRestriction(culprit, near.prefix))
      return `names the program as ${quoteUntrusted(name)}`;
    if (name !== null && flattenCalls(culprit.inner).some((call) => matchesRestriction(call, near.prefix))) {
      return `runs it through ${quoteUntrusted(name)}`;
    }
    return `also runs ${quoteUntrusted(culprit.text)}, which no rule allows`;
  };
  return `The rule for ${quoteUntrusted(near.pattern)} does not cover this line, because it ${why()}.`;
}

function findSuspectedRules(all: readonly ShellCall[], rules: readonly CommandRule[]): VerdictFindings['suspected'] {
  const found = rules.flatMap((rule) => {
    for (const call of all) {
      const why = explainPossibleMatch(call, rule.prefix);
      if (why !== null) return [{ rule, why }];
    }
    return [];
  });
  const first = found.find(({ rule }) => rule.effect === 'deny') ?? found[0];
  return first ? { rules: found.map(({ rule }) => rule), why: first.why } : null;
}

/** A deny or ask rule that matches any call decides the whole line. Allow rules count only if they cover every call. */
export function collectCommandFindings(
  calls: readonly ShellCall[],
  rules: readonly CommandRule[],
  toolRules: readonly RuleTerms[],
): VerdictFindings {
  const all = flattenCalls(calls);
  const restricting = rules.filter((rule) => rule.effect !== 'allow');
  const matched = restricting.filter((rule) => all.some((call) => matchesRestriction(call, rule.prefix)));
  const { used, uncovered } = computeCoverage(calls, rules);
  return {
    class: 'command',
    rules: [...toolRules, ...matched, ...(uncovered.length === 0 ? used : [])],
    suspected: findSuspectedRules(all, restricting),
    miss: explainNearMiss(all, uncovered, rules),
  };
}

/**
 * Returns the calls to explain one by one. A transparent wrapper, such as `bash -c`, is replaced by the calls inside
 * it.
 */
export function listCallsToExplain(calls: readonly ShellCall[], rules: readonly CommandRule[]): ShellCall[] {
  return calls.flatMap((call) => {
    if (call.whyNotAllowable !== null || rules.some((rule) => matchesRestriction(call, rule.prefix))) return [call];
    if (call.role === 'wrapper') return listCallsToExplain(call.inner, rules);
    return call.role === 'free' && call.words.length === 0 ? [] : [call];
  });
}
