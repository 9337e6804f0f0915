import * as z from 'zod';
import type { Action } from './gate.ts';
import { LIMITS } from './limits.ts';

// An agent shows a plan or asks the user a question through tools with these arguments. Clients display them, so the
// schemas are shared.

const NonEmptyText = z
  .string()
  .regex(/\S/, 'is empty')
  .refine((text) => !/\p{Surrogate}/u.test(text), 'holds a broken Unicode character');

export const PlanArguments = z.object({
  steps: z.array(z.object({ text: NonEmptyText.max(300), status: z.enum(['pending', 'active', 'done']) })).max(50),
});
export type PlanStep = z.infer<typeof PlanArguments>['steps'][number];

/** How plain text shows the status of a step. */
export const STEP_MARKS: Record<PlanStep['status'], string> = { pending: '[ ]', active: '[>]', done: '[x]' };

export const QuestionArguments = z.object({
  question: NonEmptyText.max(4000),
  options: z
    .array(NonEmptyText.max(300))
    .max(8)
    .nullish()
    .describe('Likely answers. The user can always write another.'),
});
export type Question = z.infer<typeof QuestionArguments>;

/** The tool that ends planning. The tool `plan` only shows the progress of work. */
export const PROPOSE_PLAN = 'propose_plan';

export const PlanText = NonEmptyText.max(LIMITS.plan);
export const ProposedPlanArguments = z.object({ plan: PlanText.describe('Numbered steps in plain text.') });

export const PLANNING_SUMMARY =
  'The agent can only read, and ends with a plan. It edits nothing and runs no command until you accept the plan.';

type Call = Pick<Action, 'tool' | 'arguments'>;

export function parsePlan(action: Call): PlanStep[] | undefined {
  return action.tool === 'plan' ? PlanArguments.safeParse(action.arguments).data?.steps : undefined;
}

export function parseQuestion(action: Call): Question | undefined {
  return action.tool === 'ask_user' ? QuestionArguments.safeParse(action.arguments).data : undefined;
}

/** A message from the user answers the first of a task's actions for which this holds. */
export function isWaitingQuestion({ tool, state }: Pick<Action, 'tool' | 'state'>): boolean {
  return tool === 'ask_user' && state === 'pending';
}

export function parseProposedPlan(action: Call): string | undefined {
  return action.tool === PROPOSE_PLAN ? ProposedPlanArguments.safeParse(action.arguments).data?.plan : undefined;
}
