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

type Decide = (decision: Decision) => Promise<unknown>;

export async function acceptAfterEditing(proposed: string, decide: Decide): Promise<void> {
  await editText('plan.md', proposed, (edited) => decide(acceptVersion(proposed, edited)));
}

/** Asks on the terminal what to do with a plan, until the user has decided. */
export async function askAboutPlan(
  plan: string,
  terminal: Interface,
  signal: AbortSignal,
  decide: Decide,
): Promise<unknown> {
  const ask = async (question: string): Promise<string> => (await terminal.question(question, { signal })).trim();
  for (;;) {
    const choice = (await ask('[a]ccept, [e]dit and accept, [s]end back, [d]iscard: ')).toLowerCase();
    if (/^a(ccept)?$/.test(choice)) return decide({ decision: 'approve' });
    if (/^d(iscard)?$/.test(choice)) return decide({ decision: 'reject' });
    const reason = /^s(end back)?$/.test(choice) && (await ask('What should change? '));
    if (reason) return decide({ decision: 'reject', reason });
    if (!/^e(dit)?$/.test(choice)) continue;
    try {
      process.stdin.setRawMode(false);
      return await acceptAfterEditing(plan, decide);
    } catch (error) {
      printNote(getErrorMessage(error));
    } finally {
      process.stdin.setRawMode(true);
    }
  }
}
