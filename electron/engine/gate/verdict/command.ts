import type { Policy, RuleTerms } from '../subject.ts';
import { locate } from './paths.ts';
import { rulesOf } from './pattern.ts';
import type { Findings } from './precedence.ts';
import { type Call, withInner } from './shell/call.ts';
import { literalWords } from './shell/literal.ts';
import { isSpellingOf, startsWith, suspicion } from './shell/match.ts';
import { readLine } from './shell/read.ts';
import { quote } from './wording.ts';

export interface CommandRule extends RuleTerms {
  prefix: readonly string[];
}

export function commandRules(policy: Policy): CommandRule[] {
  return rulesOf(policy, 'command').flatMap((rule) => {
    const prefix = literalWords(rule.pattern);
    return prefix ? [{ ...rule, prefix }] : [];
  });
}

export function callsOf(command: string, policy: Policy): Call[] {
  return readLine(command, policy.cwd, (path) => locate(path, policy) !== null);
}

interface Coverage {
  /** The allow rules that cover at least one call. */
  used: CommandRule[];
  /** The calls that no allow rule covers. */
  gaps: Call[];
}

export function coverageOf(calls: readonly Call[], rules: readonly CommandRule[]): Coverage {
  const allowing = rules.filter((rule) => rule.effect === 'allow');
  const used = new Set<CommandRule>();
  const gaps: Call[] = [];
  const cover = (call: Call): void => {
    const rule = allowing.find(({ prefix }) => startsWith(call.words, prefix));
    if (call.obstacle !== null) gaps.push(call);
    else if (rule) used.add(rule);
    else if (call.role === 'wrapper') call.inner.forEach(cover);
    else if (call.role === 'own') gaps.push(call);
  };
  calls.forEach(cover);
  return { used: [...used], gaps };
}

/** Explains why the allow rules do not cover the line, if one of them names a command on it. */
function nearMiss(all: readonly Call[], gaps: readonly Call[], rules: readonly CommandRule[]): string | null {
  const near = rules.find((rule) => rule.effect === 'allow' && all.some((call) => isSpellingOf(call, rule.prefix)));
  const gap = gaps.find((call) => call.obstacle !== null) ?? gaps[0];
  if (!near || !gap) return null;
  const name = gap.words[0]?.value ?? null;
  const why = (): string => {
    if (gap.obstacle !== null) return gap.obstacle;
    if (name === 'cd') return 'may change to a directory outside the connected folders';
    if (name !== null && isSpellingOf(gap, near.prefix)) return `names the program as ${quote(name)}`;
    if (name !== null && withInner(gap.inner).some((call) => isSpellingOf(call, near.prefix))) {
      return `runs it through ${quote(name)}`;
    }
    return `also runs ${quote(gap.text)}, which no rule allows`;
  };
  return `The rule for ${quote(near.pattern)} does not cover this line, because it ${why()}.`;
}

function suspected(all: readonly Call[], rules: readonly CommandRule[]): Findings['suspected'] {
  const found = rules.flatMap((rule) => {
    for (const call of all) {
      const why = suspicion(call, rule.prefix);
      if (why !== null) return [{ rule, why }];
    }
    return [];
  });
  const first = found.find(({ rule }) => rule.effect === 'deny') ?? found[0];
  return first ? { rules: found.map(({ rule }) => rule), why: first.why } : null;
}

/** A deny or ask rule that matches any call decides the whole line. Allow rules count only if they cover every call. */
export function commandFindings(
  calls: readonly Call[],
  rules: readonly CommandRule[],
  toolRules: readonly RuleTerms[],
): Findings {
  const all = withInner(calls);
  const restricting = rules.filter((rule) => rule.effect !== 'allow');
  const matched = restricting.filter((rule) => all.some((call) => isSpellingOf(call, rule.prefix)));
  const { used, gaps } = coverageOf(calls, rules);
  return {
    class: 'command',
    rules: [...toolRules, ...matched, ...(gaps.length === 0 ? used : [])],
    suspected: suspected(all, restricting),
    miss: nearMiss(all, gaps, rules),
  };
}

/**
 * Returns the calls to explain one by one. A transparent wrapper, such as `bash -c`, is replaced by the calls inside
 * it.
 */
export function partsOf(calls: readonly Call[], rules: readonly CommandRule[]): Call[] {
  return calls.flatMap((call) => {
    if (call.obstacle !== null || rules.some((rule) => isSpellingOf(call, rule.prefix))) return [call];
    if (call.role === 'wrapper') return partsOf(call.inner, rules);
    return call.role === 'free' && call.words.length === 0 ? [] : [call];
  });
}
