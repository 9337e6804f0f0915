import { describePlanningMismatch, findIsolationMismatch } from '../../electron/protocol/agent-cautions.ts';
import { type AgentList, getAgentLabel, isVendorAgent } from '../../electron/protocol/agents.ts';
import { getProvider } from '../../electron/protocol/models.ts';
import type { Isolation, TaskAgent } from '../../electron/protocol/task.ts';
import { findProviderMismatch } from './wording.ts';

/** A choice in the new-task form that does not go with the chosen agent. */
export interface Obstacle {
  choice: 'agent' | 'isolation' | 'model' | 'planning';
  text: string;
}

interface Choices {
  agent: TaskAgent | null;
  model: string | null;
  isolation: Isolation;
  planning: boolean;
}

/** `agents` is null until the engine has listed them. */
export function findObstacle(
  { agent, model, isolation, planning }: Choices,
  agents: AgentList | null,
): Obstacle | null {
  if (!agent) return null;
  const label = getAgentLabel(agent.name);
  if (agents && !isVendorAgent(agent.name) && !agents.custom.some(({ name }) => name === agent.name))
    return { choice: 'agent', text: `The agent “${label}” has been removed.` };
  const ofIsolation = findIsolationMismatch(agent, isolation);
  if (ofIsolation) return { choice: 'isolation', text: ofIsolation };
  const ofModel = agent.subscription ? null : findProviderMismatch(agent, getProvider(model));
  if (ofModel) return { choice: 'model', text: ofModel };
  return planning ? { choice: 'planning', text: describePlanningMismatch(agent) } : null;
}
