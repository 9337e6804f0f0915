import type { HeldPath } from './changes.ts';
import type { WaitingItem } from './inbox.ts';
import type { Problem, TaskState, TurnOutcome } from './task.ts';
import { toJsonProblem } from './text/problem.ts';
import type { Usage } from './usage.ts';

/** Where a task stands after its last turn, or at the card that holds its turn up. */
export interface TurnResult extends Pick<Usage, 'cost' | 'turnCost'> {
  task: string;
  state: TaskState;
  outcome: TurnOutcome | null;
  reply: string;
  error: Problem | null;
  /** These changes were written to the real folders during the turn. They are named and counted as in the review. */
  applied: string[];
  /** This is all the task's work that is not in the real folders now. A path with `left` is only in the sandbox. */
  held: (HeldPath & { left?: true })[];
  waiting: WaitingItem[];
  /** This is the plan that waits for a decision. */
  plan: { id: string; fingerprint: string; text: string } | null;
}

/** Returns a result as the commands print it, and as the hook is given it. */
export function toJsonResult({ error, plan, ...result }: TurnResult, platform: string): object {
  return { ...result, ...(plan && { plan }), ...(error && { failure: toJsonProblem(error, platform) }) };
}
