import type { Interface } from 'node:readline/promises';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import { plural } from '../../protocol/format.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Params } from '../../protocol/methods.ts';
import { printNote } from '../output.ts';
import { editText } from './editor.ts';

export type Decision = Omit<Params<'approval/decide'>, 'id' | 'fingerprint'>;

/** Accepts the user's version of a plan. The line break that ends a file is no edit. */
export function acceptVersion(proposed: string, version: string): Decision {
  const plan = version.trimEnd();
  if (!plan) throw new Failure('usage', 'The plan is empty, so nothing was accepted.');
  if (plan.length > LIMITS.plan)
    throw new Failure('usage', `A plan may have ${plural(LIMITS.plan, 'character')}. Nothing was accepted.`);
  return plan === proposed.trimEnd() ? { decision: 'approve' } : { decision: 'approve', plan };
}

export function acceptAfterEditing(proposed: string): Decision {
  return acceptVersion(proposed, editText(proposed, 'plan.md'));
}

/** Asks on the terminal what to do with a plan, until the user has decided. */
export async function readPlanDecision(plan: string, terminal: Interface, signal: AbortSignal): Promise<Decision> {
  const ask = async (question: string): Promise<string> => (await terminal.question(question, { signal })).trim();
  for (;;) {
    const choice = (await ask('[a]ccept, [e]dit and accept, [s]end back, [d]iscard: ')).toLowerCase();
    if (/^a(ccept)?$/.test(choice)) return { decision: 'approve' };
    if (/^d(iscard)?$/.test(choice)) return { decision: 'reject' };
    const reason = /^s(end back)?$/.test(choice) && (await ask('What should change? '));
    if (reason) return { decision: 'reject', reason };
    if (!/^e(dit)?$/.test(choice)) continue;
    try {
      process.stdin.setRawMode(false);
      return acceptAfterEditing(plan);
    } catch (error) {
      printNote(getErrorMessage(error));
    } finally {
      process.stdin.setRawMode(true);
    }
  }
}
