import { getAgentLabel } from '../../protocol/agents.ts';
import type { Problem, TaskAgent } from '../../protocol/task.ts';

export function formatAgent({ name, subscription }: TaskAgent): string {
  return `${getAgentLabel(name)}${subscription ? ' (subscription)' : ''}`;
}

/** Returns the steps that follow a turn which failed for want of a sign-in, and nothing for any other failure. */
export function listSignInSteps(task: string, { code }: Problem): string[] {
  if (code !== 'agent_sign_in_needed') return [];
  return [
    'Sign in, and then let the agent go on:',
    `  guesthouse agents sign-in ${task}`,
    `  guesthouse send ${task} "Go on"`,
  ];
}
