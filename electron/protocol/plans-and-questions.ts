import * as z from 'zod';
import type { Action } from './gate.ts';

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

export const QuestionArguments = z.object({
  question: NonEmptyText.max(4000),
  options: z
    .array(NonEmptyText.max(300))
    .max(8)
    .nullish()
    .describe('Likely answers. The user can always write another.'),
});
export type Question = z.infer<typeof QuestionArguments>;

type Call = Pick<Action, 'tool' | 'arguments'>;

export function parsePlan(action: Call): PlanStep[] | undefined {
  return action.tool === 'plan' ? PlanArguments.safeParse(action.arguments).data?.steps : undefined;
}

export function parseQuestion(action: Call): Question | undefined {
  return action.tool === 'ask_user' ? QuestionArguments.safeParse(action.arguments).data : undefined;
}
