import * as z from 'zod';
import { visibleLine } from '../../protocol/visible.ts';
import type { Outcome } from '../gate/gate.ts';
import type { Policy } from '../gate/subject.ts';
import { briefing } from '../gate/verdict/briefing.ts';
import { computerOf } from './computer.ts';
import type { EngineTool } from './tools/tool.ts';

const LONGEST_CLIENT = 40;

export const FINISH = 'finish';

/** Fixed words come first, so that no client can pass for a person, the gate or Guesthouse's own agent. */
export function outsideName(client: string): string {
  return `outside agent (${visibleLine(client.trim().slice(0, LONGEST_CLIENT).toWellFormed()) || 'unnamed'})`;
}

/** An outside agent has no turn that could end, so it calls this tool when its work is complete. */
export function finishTool(answer: (signal: AbortSignal) => Promise<Outcome>): EngineTool {
  return {
    name: FINISH,
    description:
      "Call this when a piece of work is complete. It saves a checkpoint and hands the changes over: they are applied to the user's " +
      'folder only if the mode allows that, and otherwise wait for their review. It tells which. You can go on working afterwards.',
    parameters: z.object({}),
    inspect: async () => ({ subject: { class: 'internal', tool: FINISH } }),
    answer: (_args, { signal }) => answer(signal),
  };
}

/** What an MCP client is told when it connects. Clients truncate this text, so the essentials come first. */
export function outsideInstructions(policy: Policy): string {
  const folders = policy.roots.map(
    ({ path, guestPath, readOnly }) => `- ${guestPath} is a copy of ${path}${readOnly ? ' (read-only)' : ''}`,
  );
  return [
    `These tools work, through Guesthouse, in ${computerOf(policy)} A new host waits for the user.`,
    folders.length > 0 ? folders.join('\n') : 'No folder is connected, so nothing that you make goes back to the user.',
    `Use the sandbox's paths. Commands and relative paths start in ${policy.cwd}. The copies lack ignored files and likely secrets.`,
    `What you change reaches the user's own folder only when it is applied. Call ${FINISH} when your work is complete. ` +
      'A call may wait while the user decides on it in Guesthouse. That decision is theirs: do not make it for them, and do not change their folder by other means.',
    briefing(policy),
  ].join('\n\n');
}
