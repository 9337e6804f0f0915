import { getAgentLabel } from '../../protocol/agents.ts';
import type { Task, TaskAgent } from '../../protocol/task.ts';

export function formatAgent({ name, subscription }: TaskAgent): string {
  return `${getAgentLabel(name)}${subscription ? ' (subscription)' : ''}`;
}

/** Returns the commands to run after a turn that failed for want of a sign-in, and nothing in any other case. */
export function listSignInSteps({ id, agent, error }: Task): string[] {
  if (error?.code !== 'agent_sign_in_needed') return [];
  return [
    'Run these next:',
    `  guesthouse ${agent?.subscription ? 'agents sign-in' : 'shell'} ${id}`,
    `  guesthouse send ${id} "Go on"`,
  ];
}
