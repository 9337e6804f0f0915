import { getAgentLabel, isVendorAgent } from './agents.ts';
import { hasFullAccess, ISOLATIONS } from './isolation.ts';
import type { Isolation, TaskAgent } from './task.ts';

// What the window and the command line say wherever a promise about the built-in agent does not hold for an ACP agent.

/** Says why an agent cannot run in an isolation. Returns null if it can. */
export function findIsolationMismatch(agent: Pick<TaskAgent, 'name'> | null, isolation: Isolation): string | null {
  if (!agent) return null;
  const label = getAgentLabel(agent.name);
  if (hasFullAccess(isolation)) return `${label} can run commands without asking, so it cannot have full access.`;
  const needsVm = isVendorAgent(agent.name) && !ISOLATIONS[isolation].hasOwnSystem;
  return needsVm ? `${label} runs only in a virtual machine.` : null;
}

/** Returns the note on the card of a tool call. The agent carries the call out itself, so the card is only its word. */
export function describeAgentRequest({ name }: Pick<TaskAgent, 'name'>): string {
  return `This is what ${getAgentLabel(name)} says it will do. Guesthouse passes your answer on, and cannot check what then runs in the sandbox.`;
}

export const AGENT_RULES_CAUTION =
  "With an agent other than Guesthouse's own, rules for commands, tools and paths answer only what that agent asks " +
  'about. Rules for hosts always hold, and so do rules for paths when changes are applied.';

/** This marks a call whose verdict has the source `unasked`. */
export const UNASKED_LABEL = 'Did not ask';
