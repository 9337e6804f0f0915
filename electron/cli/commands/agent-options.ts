import type { Command } from 'commander';
import {
  type AgentChoice,
  BUILT_IN_AGENT,
  describeMissingLimits,
  getAgentLabel,
  isVendorAgent,
  listAgentClaims,
  normalizeAgentName,
  VENDOR_AGENTS,
} from '../../protocol/agents.ts';
import { Failure } from '../../protocol/failure.ts';
import type { TaskAgent } from '../../protocol/task.ts';
import { printNote } from '../output.ts';
import { createEffortOption } from './models/effort.ts';
import { addLimitOptions, hasLimitOptions } from './models/usage.ts';

/** These flags are about the agent that Guesthouse runs, so a task that is served over MCP does not take them. */
export function addAgentOptions(command: Command): Command {
  command
    .option('--agent <name>', 'the agent that drives the task; see "guesthouse agents"')
    .option('--subscription', "with --agent: use its vendor's own sign-in, and no API key");
  return addLimitOptions(command).addOption(createEffortOption());
}

export function refuseEffortOption(command: Command, agent: string): void {
  if (command.opts().effort)
    throw new Failure('usage', `--effort is only for Guesthouse's own agent, and not for ${getAgentLabel(agent)}.`);
}

/**
 * The effort and the limits are set once the task exists, so they are checked against the agent here. The engine checks
 * the other flags before it makes the task.
 */
export function readAgentChoice(command: Command): AgentChoice {
  const { agent, subscription } = command.opts<AgentChoice>();
  const name = normalizeAgentName(agent ?? BUILT_IN_AGENT);
  if (!name) throw new Failure('usage', 'The name of the agent is empty. "guesthouse agents" lists them.');
  if (name === BUILT_IN_AGENT) return { subscription };
  refuseEffortOption(command, name);
  if (subscription && hasLimitOptions(command)) throw new Failure('usage', describeMissingLimits(name));
  return { agent: name, subscription };
}

export function printAgentClaims(agent: TaskAgent | null): void {
  if (!agent) return;
  const licence = isVendorAgent(agent.name) ? [VENDOR_AGENTS[agent.name].licence] : [];
  printNote(`${getAgentLabel(agent.name)} drives this task.`);
  for (const line of [...listAgentClaims(agent), ...licence]) printNote(`- ${line}`);
}
