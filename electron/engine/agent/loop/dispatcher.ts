import type { ToolSet } from 'ai';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import type { StoredAction } from '../../gate/actions.ts';
import { type ActionExecutor, type ActionOutcome, TurnPostponed } from '../../gate/gate.ts';
import type { ToolCall } from '../llm/parts.ts';
import { findNotesProject } from '../memory/proposals.ts';
import { createNotesTool } from '../memory/tool.ts';
import type { Turn } from '../runner.ts';
import { BUILT_IN_TOOLS } from '../tools/all.ts';
import { toCharBoundary } from '../tools/capture.ts';
import { delegate } from '../tools/delegate.ts';
import { type InspectedCall, ToolExecutor } from '../tools/executor.ts';
import { McpTools, type ResolvedCall } from '../tools/mcp/tools.ts';
import type { Tool, ToolContext } from '../tools/tool.ts';
import { toToolSet } from '../tools/validate.ts';
import { createWebSearchTool } from '../tools/web-search/tool.ts';
import { getNextCalls } from './open-calls.ts';
import { describeProgress, TurnPause } from './pause.ts';
import { Planner } from './planner.ts';
import type { LoopServices } from './services.ts';

/** These tools make sense only in Guesthouse's own chat. */
const CHAT_ONLY_TOOLS = ['plan', 'ask_user'];

/** The tools that an outside agent may call. The user's MCP servers are not passed on. */
export const EXTERNAL_AGENT_TOOLS: readonly Tool[] = BUILT_IN_TOOLS.filter(
  ({ name }) => !CHAT_ONLY_TOOLS.includes(name),
);

export const BUILT_IN_TOOL_NAMES: readonly string[] = [...BUILT_IN_TOOLS, delegate].map(({ name }) => name);

export interface Agent {
  id: string;
  name: string;
  depth: number;
}

/** Runs a subagent to its end, and returns its report. */
type RunSubagent = (agent: Agent, prompt: string) => Promise<string>;

/**
 * Routes each call of the built-in agent to its tool: one of ours, an MCP server's, or `delegate`. All agents of a turn
 * share one dispatcher, and it runs nothing except through the gate.
 */
export class ToolDispatcher {
  readonly #services: LoopServices;
  readonly #turn: Turn;
  readonly #signal: AbortSignal;
  readonly #runSubagent: RunSubagent;
  readonly #executor: ToolExecutor;
  readonly #mcpTools: McpTools;
  readonly #planner: Planner;
  /** Our own tools, except `delegate`. They are the same whatever the task's settings are, which keeps caches valid. */
  readonly #tools: readonly Tool[];
  readonly #notesTool: Tool;
  readonly #mainAgentTools: readonly Tool[];

  constructor(services: LoopServices, turn: Turn, signal: AbortSignal, runSubagent: RunSubagent) {
    this.#services = services;
    this.#turn = turn;
    this.#signal = signal;
    this.#runSubagent = runSubagent;
    this.#notesTool = createNotesTool(services);
    this.#mainAgentTools = services.mainAgentTools ?? [];
    const { chat, gate, servers } = services;
    const { task } = turn;
    const openToolContext = (): Promise<ToolContext> => turn.openToolContext();
    const showOutput = (action: string, output: string | null): void => chat.showOutput(task, action, output);
    this.#executor = new ToolExecutor({ task, gate, signal, openToolContext, showOutput });
    this.#mcpTools = new McpTools({ task, gate, signal, openToolContext, chat, servers });
    this.#planner = new Planner(services, task);
    this.#tools = [...BUILT_IN_TOOLS, createWebSearchTool(services.search), this.#planner.tool];
  }

  /** Returns the tools to offer this agent. `context` is the model's context size in tokens. */
  async declareTools(agent: Agent, context: number): Promise<ToolSet> {
    return toToolSet([
      ...this.#tools,
      ...(agent.depth < LIMITS.subagentDepth ? [delegate] : []),
      ...(agent.depth === 0 && findNotesProject(this.#services.db, this.#turn.task) ? [this.#notesTool] : []),
      ...(agent.depth === 0 ? this.#mainAgentTools : []),
      ...(await this.#mcpTools.listDeclarations(context)),
    ]);
  }

  /** Returns what the system prompt says about the task's MCP servers. */
  describeServers(context: number): Promise<string> {
    return this.#mcpTools.describeServers(context);
  }

  inspect(call: ToolCall, index: number): Promise<ResolvedCall> {
    const tooMany =
      index >= LIMITS.callsPerStep ? `One reply may hold ${LIMITS.callsPerStep} calls. Make this one again.` : null;
    const own = [...this.#tools, ...this.#mainAgentTools, this.#notesTool, delegate];
    return this.#mcpTools.inspect(call, own, (name, input, tools) =>
      this.#executor.inspect(name, input, tools, tooMany),
    );
  }

  /** Call this in the transaction that saves the message. */
  propose(agent: Agent, message: string, call: InspectedCall): void {
    const refusal = call.refusal ?? this.#findRefusal(agent, call.tool);
    this.#executor.propose(agent, message, { ...call, refusal });
  }

  /** Call this after a reply without calls. While Plan first is on, that reply becomes the plan, and this returns true. */
  proposeReplyAsPlan(agent: Agent): boolean {
    return this.#planner.proposeLastReply(agent.id);
  }

  /** Runs an agent's open calls to their ends, in the order in which they were made. */
  async runOpenCalls(agent: Agent): Promise<void> {
    const { gate } = this.#services;
    const { task } = this.#turn;
    for (;;) {
      const next = getNextCalls(gate.actions.listOpenCalls(task), agent.id);
      if (next.length === 0) return;
      const results = await Promise.allSettled(next.map(({ id }) => this.#runCall(agent, gate.actions.get(id))));
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    }
  }

  async #runCall(agent: Agent, action: StoredAction): Promise<unknown> {
    const { gate } = this.#services;
    const { id, subject } = action;
    // The call ran, but its result could not be saved, as on a full disk. It must not run again.
    if (action.state === 'running' && action.tool !== delegate.name) return gate.abandon(action, 'cancelled', '');
    if (subject?.class === 'server')
      return this.#executor.executeWith(id, (onOutput) => this.#mcpTools.createExecutor(subject, onOutput));
    const tools = [...this.#tools, ...this.#mainAgentTools, this.#notesTool, this.#mcpTools.searchTool];
    const tool = tools.find(({ name }) => name === action.tool);
    if (tool) return this.#executor.execute(id, tool);
    const executor: ActionExecutor = { run: (started) => this.#delegate(agent, started) };
    return action.state === 'running'
      ? gate.runStarted(action, executor)
      : gate.runWhenApproved(id, executor, this.#signal);
  }

  #findRefusal(agent: Agent, tool: string): string | null {
    if (tool === delegate.name) return this.#checkDelegationLimits(agent);
    return tool === this.#planner.tool.name ? this.#planner.findRefusal(agent.id) : null;
  }

  #checkDelegationLimits(agent: Agent): string | null {
    const { gate } = this.#services;
    const { task, position } = this.#turn;
    if (agent.depth >= LIMITS.subagentDepth)
      return `Subagents go only ${LIMITS.subagentDepth} deep. Do this work yourself.`;
    if (gate.actions.countUndeniedCalls(task, delegate.name, position) >= LIMITS.subagentsPerTurn) {
      return `A turn may have ${LIMITS.subagentsPerTurn} subagents. Do this work yourself.`;
    }
    return null;
  }

  async #delegate(parent: Agent, action: StoredAction): Promise<ActionOutcome> {
    const { gate } = this.#services;
    const { task } = this.#turn;
    const { prompt, name } = delegate.parameters.parse(action.arguments);
    // The name starts with a number of ours, so that no subagent can pass for the main agent, the gate or a person.
    const number = gate.actions.countUndeniedCalls(task, delegate.name, 0, action.position);
    const agent = {
      id: action.id,
      name: `subagent ${number}${name ? ` (${escapeLine(name)})` : ''}`,
      depth: parent.depth + 1,
    };
    try {
      const report = await this.#runSubagent(agent, prompt);
      const cut = report.length > LIMITS.toolResult ? '\n[The rest of the report is left out.]' : '';
      return {
        state: 'done',
        output:
          report.slice(0, toCharBoundary(report, LIMITS.toolResult)) + cut || 'The subagent ended without a report.',
      };
    } catch (error) {
      if (this.#signal.reason instanceof TurnPostponed) throw this.#signal.reason;
      if (error instanceof TurnPause) throw error;
      for (const open of gate.actions.listOpen(task))
        if (open.agent === agent.id) gate.abandon(open, 'cancelled', 'Not run: its subagent ended first.');
      const hasWorked = gate.actions.listByAgent(task, agent.id).length > 0;
      const progress = hasWorked ? `\n${describeProgress(gate, this.#services.chat, action)}` : '';
      return this.#signal.aborted
        ? { state: 'stopped', output: `Stopped before it finished.${progress}` }
        : { state: 'failed', output: `The subagent failed: ${getErrorMessage(error)}${progress}` };
    }
  }
}
