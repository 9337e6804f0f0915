import type { Verdict } from '../../../protocol/gate.ts';
import type { Policy, Subject } from '../subject.ts';

/**
 * What keeps its usual verdict while a task plans. Any other class is refused, also one that is added later. Hosts are
 * among these because the user's own terminals connect through the same gate.
 */
const CLASSES_WHILE_PLANNING: readonly Subject['class'][] = [
  'read',
  'internal',
  'delegate',
  'question',
  'plan',
  'search',
  'network',
];

const REFUSAL = 'Plan first is on, so the agent can only read until its plan is accepted.';

export const PLANNING_PROMPT =
  'Plan first is on, and comes before the mode and the rules: you can only read. Edits, commands (even ones that only ' +
  'read), opening pages in the browser and MCP calls are refused. Look into the request with the tools that read, list, ' +
  'search and fetch. Then call propose_plan with what you will do, which files it changes, and how you will check it. ' +
  'The work begins once the user accepts. A subagent reports as usual instead.';

/** Returns the refusal of an action that does more than read while Plan first is on, or null. */
export function findPlanningRefusal(subject: Subject, { planning }: Policy): Verdict | null {
  const endsJob = subject.class === 'internal' && subject.tool === 'job_stop';
  if (!planning || (CLASSES_WHILE_PLANNING.includes(subject.class) && !endsJob)) return null;
  return { effect: 'deny', source: 'floor', rules: [], reason: REFUSAL };
}

/** Changes from earlier turns may still wait. While Plan first is on, only the user applies them. */
export function holdApplyWhilePlanning(verdict: Verdict, { planning }: Policy): Verdict {
  return planning && verdict.effect === 'allow'
    ? { effect: 'ask', source: 'mode', rules: [], reason: 'Plan first is on, so nothing is applied unasked.' }
    : verdict;
}
