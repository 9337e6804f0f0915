import type { z } from 'zod';
import { PlanArguments, type Question, QuestionArguments } from '../../../protocol/plans-and-questions.ts';
import type { EngineTool } from './tool.ts';

export const plan: EngineTool<z.infer<typeof PlanArguments>> = {
  name: 'plan',
  description:
    'Shows the user your plan, in place of the last one. Use it for work of three steps or more, and again ' +
    'as each step ends. Keep one step active.',
  parameters: PlanArguments,
  inspect: async () => ({ subject: { class: 'internal', tool: 'plan' } }),
  answer: async ({ steps }) => ({
    state: 'done',
    output: `The user sees the plan: ${steps.filter(({ status }) => status === 'done').length} of ${steps.length} done.`,
  }),
};

/** A question is an approval whose decision carries the answer, so it survives a crash like any other approval. */
export const askUser: EngineTool<Question> = {
  name: 'ask_user',
  description:
    'Asks the user one question, and waits for the answer. Use it only when you cannot find out, and a wrong ' +
    'guess would waste the work. Never use it to ask for permission or for a secret.',
  parameters: QuestionArguments,
  inspect: async () => ({ subject: { class: 'question', tool: 'ask_user' } }),
  answer: async (_question, { action }) => ({
    state: 'done',
    output: action.reason ? `The user answered: ${action.reason}` : 'The user leaves it to your judgement.',
  }),
};
