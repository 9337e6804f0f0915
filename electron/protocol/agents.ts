import * as z from 'zod';
import { accepts, Empty, Flag, OfTask } from './define-method.ts';
import type { Terminal } from './jobs-and-terminals.ts';
import { LIMITS } from './limits.ts';
import { TerminalSize } from './processes.ts';
import type { TaskAgent } from './task.ts';

// Besides the built-in agent, a task can be driven by a program in its sandbox that speaks the Agent Client Protocol
// (ACP). Guesthouse installs the four vendor agents. A custom agent is a command that the user has added.

/** The format of a model's API: Anthropic's Messages, OpenAI's Responses or Chat Completions, or Gemini's. */
export type WireFormat = 'messages' | 'responses' | 'chat' | 'gemini';

export const VENDOR_AGENT_NAMES = ['claude', 'codex', 'gemini', 'opencode'] as const;
export type VendorAgentName = (typeof VENDOR_AGENT_NAMES)[number];

/** This name chooses Guesthouse's own agent. */
export const BUILT_IN_AGENT = 'guesthouse';

export interface VendorAgent {
  label: string;
  /** The npm package, at the one version that is installed. */
  package: string;
  version: string;
  /** Whole sentences, which the user is shown where the agent is chosen and when it is installed. */
  licence: string;
  /** The formats that it can speak to a model, the best first. */
  formats: readonly WireFormat[];
}

export const VENDOR_AGENTS: Record<VendorAgentName, VendorAgent> = {
  claude: {
    label: 'Claude Code',
    package: '@agentclientprotocol/claude-agent-acp',
    version: '0.117.1',
    licence: "Claude Code is proprietary, and you use it under Anthropic's terms. Its ACP adapter is under Apache-2.0.",
    formats: ['messages'],
  },
  codex: {
    label: 'Codex',
    package: '@agentclientprotocol/codex-acp',
    version: '2.13.0',
    licence: 'Codex and its ACP adapter are open source, under Apache-2.0.',
    formats: ['responses'],
  },
  gemini: {
    label: 'Gemini CLI',
    package: '@google/gemini-cli',
    version: '0.72.0',
    licence: 'Gemini CLI is open source, under Apache-2.0.',
    formats: ['gemini'],
  },
  opencode: {
    label: 'opencode',
    package: 'opencode-ai',
    version: '1.19.5',
    licence: 'opencode is open source, under the MIT licence.',
    formats: ['chat', 'responses', 'messages', 'gemini'],
  },
};

export function isVendorAgent(name: string): name is VendorAgentName {
  return Object.hasOwn(VENDOR_AGENTS, name);
}

/** Names are matched without regard to letter case. */
export function normalizeAgentName(name: string): string {
  return name.trim().toLowerCase();
}

export function getAgentLabel(name: string): string {
  return isVendorAgent(name) ? VENDOR_AGENTS[name].label : name;
}

/** The parameters of `task/create` that choose an agent. */
export const AgentChoice = z.object({ agent: z.string().min(1).max(200).optional(), subscription: Flag });
export type AgentChoice = z.infer<typeof AgentChoice>;

export interface CustomAgent {
  name: string;
  /** The program and its arguments, as they are run in the sandbox. */
  command: string[];
}

export interface AgentList {
  vendors: { name: VendorAgentName; installed: boolean }[];
  /** `tasks` counts the tasks that the agent drives, apart from those in the trash. */
  custom: (CustomAgent & { tasks: number })[];
}

export const AGENT_CLAIMS =
  'The sandbox, the network gate and the gate on changes to your folder are enforced. Approval of single commands and edits ' +
  'is not: your mode and rules answer what this agent asks about, and it can act in the sandbox without asking.';

export const RELAY_CLAIMS =
  'Your API key stays on this computer. While a turn runs, any program in the sandbox can use the chosen model, up ' +
  "to the turn's limits.";

export const SUBSCRIPTION_CLAIMS =
  'You sign in with the vendor inside the sandbox, so your token is then in the sandbox, where the agent and all that ' +
  "it runs can read it. Guesthouse cannot count its tokens, keep the turn's limits or refuse the vendor's own web tools.";

/** What the user is told wherever an ACP agent is chosen. */
export function listAgentClaims({ subscription }: Pick<TaskAgent, 'subscription'>): string[] {
  return [AGENT_CLAIMS, subscription ? SUBSCRIPTION_CLAIMS : RELAY_CLAIMS];
}

/** Says why a task with a subscription takes no limit on a turn. */
export function describeMissingLimits(name: string): string {
  return `With a subscription, ${getAgentLabel(name)} talks to its vendor directly, so Guesthouse cannot count or limit its steps, tokens or cost.`;
}

export const agentMethods = {
  'agent/list': accepts(Empty).returns<AgentList>(),
  /** Adds a custom agent. With `replace`, it changes the command of one that exists. */
  'agent/add': accepts(
    z.object({
      name: z.string().max(200),
      command: z.array(z.string().max(LIMITS.command)).min(1).max(200),
      replace: Flag,
    }),
  ).returns<AgentList>(),
  /** Removes a custom agent. Its tasks stay, and fail their next turn until it is added again. */
  'agent/remove': accepts(z.object({ name: z.string().max(200) })).returns<AgentList>(),
  /**
   * Opens a terminal that runs the vendor's own sign-in, for a task with a subscription. Returns while the terminal is
   * still starting, and `task.sandbox` shows the progress of an install. The terminal ends with the sign-in's status.
   * A custom agent gets an ordinary shell, in which the user runs its sign-in.
   */
  'agent/signIn': accepts(OfTask.extend(TerminalSize.partial().shape)).returns<Terminal>(),
};
