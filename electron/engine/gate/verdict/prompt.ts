import type { Effect } from '../../../protocol/gate.ts';
import { type ActionClass, ALWAYS_ASKS, ALWAYS_REFUSED, MODES } from '../../../protocol/modes.ts';
import type { Policy } from '../subject.ts';
import { PLANNING_PROMPT } from './planning.ts';
import { ACTION_CLASS_DESCRIPTIONS } from './precedence.ts';
import { describeScratchFolder } from './scratch.ts';
import { NO_SEARCH_SERVICE } from './web-search.ts';
import { joinWithAnd } from './wording.ts';

const BY_PRECEDENCE: readonly Effect[] = ['deny', 'ask', 'allow'];

function formatBullets(heading: string, items: readonly string[]): string {
  return [heading, ...items.map((item) => `- ${item}`)].join('\n');
}

function describeMode(policy: Policy): string {
  const { label, runs } = MODES[policy.mode];
  const asks = (Object.keys(ACTION_CLASS_DESCRIPTIONS) as ActionClass[]).filter((name) => !runs.includes(name));
  const named = (classes: readonly ActionClass[]): string =>
    joinWithAnd(classes.map((name) => ACTION_CLASS_DESCRIPTIONS[name]));
  return [
    `Every action of yours passes an approval gate. Current mode: ${policy.mode} ("${label}").`,
    `These run without a question: ${named(runs)}.`,
    `These wait for the user's approval: ${named(asks)}.`,
    'Do not ask for permission in the chat: propose the action, and the gate asks.',
    'A refusal comes back as the result, with its reason. Do not try to reach the same end by another route.',
  ].join(' ');
}

function describeRules(policy: Policy): string {
  if (policy.rules.length === 0) return 'No standing rules are in force.';
  const lines = BY_PRECEDENCE.flatMap((effect) =>
    policy.rules
      .filter((rule) => rule.effect === effect)
      .map((rule) => `${effect} ${rule.kind} ${JSON.stringify(rule.pattern)}`),
  );
  const heading =
    'Standing rules, which come before the mode. Deny beats ask, and ask beats allow. A command rule matches the ' +
    'first words of a command; a line is allowed only if every command in it is, and it has no substitution, loop ' +
    'or redirect to a file. A path rule covers everything below its path; deny and ask also hold when changes are ' +
    'applied, however they were made. A credential route, a remote MCP server or web_search is allowed only by a rule that names it:';
  return formatBullets(heading, [...new Set(lines)]);
}

/** Writes the system prompt's description of the gate, from the same tables that verdicts use. */
export function buildGatePrompt(policy: Policy): string {
  const readOnly = policy.roots.filter((root) => root.readOnly).map((root) => JSON.stringify(root.guestPath));
  return [
    describeMode(policy),
    formatBullets('Refused in every mode:', ALWAYS_REFUSED),
    describeScratchFolder(policy),
    ...(readOnly.length > 0 ? [`Read-only: ${joinWithAnd(readOnly)}.`] : []),
    formatBullets("Never applied to the real folder without the user's approval, in any mode:", ALWAYS_ASKS),
    describeRules(policy),
    ...(policy.searchService ? [] : [NO_SEARCH_SERVICE]),
    ...(policy.planning ? [PLANNING_PROMPT] : []),
  ].join('\n\n');
}
