import type { PlanEntry, ToolCall } from '../messages.ts';
import type { ModelRoute } from '../relay/route.ts';

export interface LaunchContext {
  /** The folder in the sandbox that holds the agent's `node_modules`. It is read-only. */
  programs: string;
  /** The sandbox's home folder. */
  home: string;
  /** The copies of the connected folders. The first is the working directory. */
  folders: readonly string[];
  /** Null when the agent uses its own sign-in. */
  route: ModelRoute | null;
}

/** How to start an agent and open its session. If any of it changes between two turns, the agent is started again. */
export interface Launch {
  command: readonly string[];
  variables: Readonly<Record<string, string>>;
  /** Files to write before it starts, by absolute path. */
  files?: Readonly<Record<string, string>>;
  /** The parameters of `authenticate`, for an agent that needs that call before a session. */
  authenticate?: { methodId: string; _meta?: Record<string, unknown> };
  /** The `_meta` of `session/new` and `session/load`. */
  sessionMeta?: Record<string, unknown>;
  /** The session mode in which the agent asks before it acts. */
  askingMode?: string;
}

/** What is particular to one ACP agent. */
export interface AgentProfile {
  launch(context: LaunchContext): Launch;
  /**
   * Where it keeps conversations and what it has learnt from them, relative to the home folder. These are deleted
   * before a new session. They must not hold its sign-in or its settings.
   */
  historyPaths: readonly string[];
  /** Fills in what the agent reports in a form of its own, such as a command that only its title names. */
  normalizeCall?(call: ToolCall): ToolCall;
  /** For an agent that reports its plan as a call, returns that plan. Returns null for any other call. */
  readPlan?(call: ToolCall): PlanEntry[] | null;
}
