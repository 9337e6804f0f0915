import type { Action } from '../../protocol/gate.ts';
import { parseProposedPlan } from '../../protocol/plans-and-questions.ts';
import { quoteLines } from './action.ts';

export function toJsonPlan(action: Action): { id: string; fingerprint: string; text: string } {
  return { id: action.id, fingerprint: action.fingerprint, text: parseProposedPlan(action) ?? '' };
}

export function formatWaitingPlan(task: string, text: string): string[] {
  return [
    'This plan waits for you:',
    ...quoteLines(text),
    `Run "guesthouse plan accept ${task}", with --edit to change it first, or "guesthouse plan revise ${task} FEEDBACK".`,
  ];
}
