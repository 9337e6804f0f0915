import * as z from 'zod';
import { LIMITS } from '../../../protocol/limits.ts';
import { Line, type ToolSpec } from './tool.ts';

const parameters = z.object({
  prompt: Line.max(LIMITS.prompt)
    .regex(/\S/, 'is empty')
    .describe('The whole brief. The subagent sees nothing else of this conversation.'),
  name: Line.max(60).nullish().describe('A few words that tell the user what it is for.'),
});

export const delegate: ToolSpec<z.infer<typeof parameters>> = {
  name: 'delegate',
  description:
    'Hands a piece of work to a subagent in the same sandbox, under the same rules, and returns its report. ' +
    `Calls that follow one another in one reply run side by side. A turn may have ${LIMITS.subagentsPerTurn} subagents.`,
  parameters,
  inspect: async () => ({ subject: { class: 'delegate', tool: 'delegate' } }),
};
