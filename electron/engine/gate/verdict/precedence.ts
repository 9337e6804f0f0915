import type { Effect, RuleKind, Verdict } from '../../../protocol/gate.ts';
import { type ActionClass, MODES, type Mode } from '../../../protocol/modes.ts';
import type { RuleTerms } from '../subject.ts';
import { joinWithAnd, quoteUntrusted } from './wording.ts';

export const ACTION_CLASS_DESCRIPTIONS: Record<ActionClass, string> = {
  read: 'reading files',
  delegate: 'starting subagents',
  edit: 'editing files in the copy',
  command: 'running commands',
  server: 'using MCP servers inside the sandbox',
  remote: 'using MCP servers outside the sandbox',
  search: 'searching the web',
  network: 'connecting to a new host',
  packages: 'connecting to package sources',
  apply: 'applying changes to the real folder',
};

const VERBS: Record<Effect, [one: string, several: string]> = {
  allow: ['allows', 'allow'],
  ask: ['asks about', 'ask about'],
  deny: ['denies', 'deny'],
};

const NOUNS: Record<RuleKind, string> = {
  tool: 'the tool',
  command: 'the command',
  path: 'the path',
  host: 'the host',
};

const MAX_NAMED = 4;

/** Everything that was found to bear on one action. `resolveVerdict` ranks it. */
export interface VerdictFindings {
  class: ActionClass;
  /** What the verdict calls the action, where the description of its class would be wrong. */
  description?: string;
  /** The rules that match the action. */
  rules: readonly RuleTerms[];
  /** The reason why the action is refused whatever the rules and the mode say. */
  floor?: string | null;
  /** The reason why the action needs approval in every mode. */
  always?: string | null;
  /** The deny and ask rules that may match the action, with the reason for the suspicion. */
  suspected?: { rules: readonly RuleTerms[]; why: string } | null;
  /** A sentence that explains why no allow rule matched. */
  miss?: string | null;
}

/** Describes rules of one effect, as in: A rule denies the command "rm". */
function describeRules(rules: readonly RuleTerms[], effect: Effect): string {
  const named = [...new Set(rules.map((rule) => `${NOUNS[rule.kind]} ${quoteUntrusted(rule.pattern)}`))];
  const shown =
    named.length > MAX_NAMED ? [...named.slice(0, MAX_NAMED - 1), `${named.length - MAX_NAMED + 1} more`] : named;
  const [one, several] = VERBS[effect];
  return `${named.length === 1 ? `A rule ${one}` : `Rules ${several}`} ${joinWithAnd(shown)}`;
}

function listRuleIds(rules: readonly RuleTerms[]): string[] {
  return [...new Set(rules.map((rule) => rule.id))];
}

function verdictFromRules(all: readonly RuleTerms[], effect: Effect): Verdict | null {
  const rules = all.filter((rule) => rule.effect === effect);
  return rules.length === 0
    ? null
    : { effect, source: 'rule', rules: listRuleIds(rules), reason: `${describeRules(rules, effect)}.` };
}

function verdictFromSuspicion({ suspected }: VerdictFindings): Verdict | null {
  if (!suspected) return null;
  const effect = suspected.rules.some((rule) => rule.effect === 'deny') ? 'deny' : 'ask';
  const rules = suspected.rules.filter((rule) => rule.effect === effect);
  const reason = `${describeRules(rules, effect)}. This could be another spelling, because it ${suspected.why}.`;
  return { effect: 'ask', source: 'rule', rules: listRuleIds(suspected.rules), reason };
}

function verdictFromMode(findings: VerdictFindings, mode: Mode): Verdict {
  const { label, runs } = MODES[mode];
  const what = findings.description ?? ACTION_CLASS_DESCRIPTIONS[findings.class];
  if (runs.includes(findings.class)) {
    return { effect: 'allow', source: 'mode', rules: [], reason: `The mode "${label}" allows ${what}.` };
  }
  const reason = `The mode "${label}" asks before ${what}.${findings.miss ? ` ${findings.miss}` : ''}`;
  return { effect: 'ask', source: 'mode', rules: [], reason };
}

/**
 * The only place that ranks findings. The order is floor, deny rule, always-ask, ask rule, suspected rule, allow rule,
 * mode.
 */
export function resolveVerdict(findings: VerdictFindings, mode: Mode): Verdict {
  const { floor, always, rules } = findings;
  if (floor) return { effect: 'deny', source: 'floor', rules: [], reason: floor };
  return (
    verdictFromRules(rules, 'deny') ??
    (always ? { effect: 'ask', source: 'always', rules: [], reason: always } : null) ??
    verdictFromRules(rules, 'ask') ??
    verdictFromSuspicion(findings) ??
    verdictFromRules(rules, 'allow') ??
    verdictFromMode(findings, mode)
  );
}
