import { getAgentLabel, isVendorAgent } from './agents.ts';
import type { Action } from './gate.ts';
import { hasFullAccess, ISOLATIONS } from './isolation.ts';
import { type Isolation, MAIN_AGENT, type TaskAgent } from './task.ts';

// What the window and the command line say wherever a promise about the built-in agent does not hold for an ACP agent.

/** Says why an agent cannot run in an isolation. Returns null if it can. */
export function findIsolationMismatch(agent: Pick<TaskAgent, 'name'> | null, isolation: Isolation): string | null {
  if (!agent) return null;
  const label = getAgentLabel(agent.name);
  if (hasFullAccess(isolation)) return `${label} can run commands without asking, so it cannot have full access.`;
  const needsVm = isVendorAgent(agent.name) && !ISOLATIONS[isolation].hasOwnKernel;
  return needsVm ? `${label} runs only in a virtual machine.` : null;
}

export function describePlanningMismatch({ name }: Pick<TaskAgent, 'name'>): string {
  return `${getAgentLabel(name)} can edit and run commands without asking, so Plan first could not hold it to reading.`;
}

/**
 * Returns the ACP agent that would carry an action out, given the agent of the action's task. Guesthouse itself makes
 * connections, applies and external calls.
 */
export function findAskingAgent(action: Pick<Action, 'kind' | 'agent'>, agent: TaskAgent | null): TaskAgent | null {
  return action.kind === 'tool' && action.agent === MAIN_AGENT ? agent : null;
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
