import { findIsolationMismatch } from '../../../protocol/agent-cautions.ts';
import { findModelMismatch } from '../../../protocol/agent-models.ts';
import {
  type AgentChoice,
  BUILT_IN_AGENT,
  describeMissingLimits,
  getAgentLabel,
  isVendorAgent,
  normalizeAgentName,
} from '../../../protocol/agents.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { Isolation, TaskAgent } from '../../../protocol/task.ts';
import type { Database } from '../../store/database.ts';
import { getCustomAgent } from './custom-agents.ts';

// Which agent a task may have, and which of a task's other settings go with it.

/** Returns null for the built-in agent. */
export function chooseAgent(
  db: Database,
  { agent = BUILT_IN_AGENT, subscription = false }: AgentChoice,
): TaskAgent | null {
  const name = normalizeAgentName(agent);
  if (name !== BUILT_IN_AGENT)
    return { name: isVendorAgent(name) ? name : getCustomAgent(db, name).name, subscription };
  if (subscription) throw new Failure('usage', "Guesthouse's own agent takes no subscription. Choose another agent.");
  return null;
}

export function checkAgentIsolation(agent: TaskAgent | null, isolation: Isolation): void {
  const problem = findIsolationMismatch(agent, isolation);
  if (problem) throw new Failure('usage', problem);
}

export function checkAgentModel(agent: TaskAgent | null, model: string): void {
  const problem = agent?.subscription
    ? `With a subscription, ${getAgentLabel(agent.name)} chooses its own model. Leave the model out.`
    : agent && findModelMismatch(agent.name, model);
  if (problem) throw new Failure('usage', problem);
}

export function checkAgentTakesLimits(agent: TaskAgent | null): void {
  if (agent?.subscription) throw new Failure('usage', describeMissingLimits(agent.name));
}

/** `setting` names something that only the built-in agent can honour, such as its reasoning effort. */
export function requireBuiltInAgent(agent: TaskAgent | null, setting: string): void {
  if (agent)
    throw new Failure(
      'usage',
      `${setting} is only for Guesthouse's own agent, and not for ${getAgentLabel(agent.name)}.`,
    );
}
