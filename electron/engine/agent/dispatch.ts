import type { ToolSet } from 'ai';
import { messageOf } from '../../protocol/failure.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { visibleLine } from '../../protocol/visible.ts';
import type { StoredAction } from '../gate/actions.ts';
import { type Executor, type Outcome, Suspension } from '../gate/gate.ts';
import { Calls, type Inspected } from './calling.ts';
import { ServerTools } from './mcp/tools.ts';
import type { Call } from './parts.ts';
import { Pause } from './pause.ts';
import type { Turn } from './runner.ts';
import type { LoopServices } from './services.ts';
import { declare } from './tools/admit.ts';
import { OWN_TOOLS } from './tools/all.ts';
import { boundary } from './tools/capture.ts';
import { delegate } from './tools/delegate.ts';
import type { Tool, ToolTerms, Workbench } from './tools/tool.ts';
import { frontOf } from './waiting.ts';

const TOOLS: readonly ToolTerms<unknown>[] = [...OWN_TOOLS, delegate];
/** These tools make sense only in Guesthouse's own chat. */
const CHAT_TOOLS = ['plan', 'ask_user'];

/** The tools that an outside agent may call. The user's MCP servers are not passed on. */
export const OUTSIDE_TOOLS: readonly Tool[] = OWN_TOOLS.filter(({ name }) => !CHAT_TOOLS.includes(name));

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
export class Dispatch {
  readonly #services: LoopServices;
  readonly #turn: Turn;
  readonly #signal: AbortSignal;
  readonly #runSubagent: RunSubagent;
  readonly #calls: Calls;
  readonly #served: ServerTools;

  constructor(services: LoopServices, turn: Turn, signal: AbortSignal, runSubagent: RunSubagent) {
    this.#services = services;
    this.#turn = turn;
    this.#signal = signal;
    this.#runSubagent = runSubagent;
    const { chat, gate, servers } = services;
    const { task } = turn;
    const bench = (): Promise<Workbench> => turn.openToolContext();
    const showOutput = (action: string, output: string | null): void => chat.showOutput(task, action, output);
    this.#calls = new Calls({ task, gate, signal, bench, showOutput });
    this.#served = new ServerTools({ task, gate, signal, bench, chat, servers });
  }

  /** Returns the tools to offer this agent. `context` is the model's context size in tokens. */
  async declarations(agent: Agent, context: number): Promise<ToolSet> {
    return declare([
      ...(agent.depth < LIMITS.subagentDepth ? TOOLS : OWN_TOOLS),
      ...(await this.#served.declarations(context)),
    ]);
  }

  inspect(call: Call, index: number): Promise<Inspected> {
    const tooMany =
      index >= LIMITS.callsPerStep ? `One reply may hold ${LIMITS.callsPerStep} calls. Make this one again.` : null;
    return this.#calls.inspect(call.toolName, call.input, [...TOOLS, ...this.#served.terms()], tooMany);
  }

  /** Call this in the transaction that saves the message. */
  propose(agent: Agent, message: string, call: Inspected): void {
    const refusal = call.refusal ?? (call.tool === delegate.name ? this.#delegationRefusal(agent) : null);
    this.#calls.propose(agent, message, { ...call, refusal });
  }

  /** Runs an agent's open calls to their ends, in the order in which they were made. */
  async settle(agent: Agent): Promise<void> {
    const { gate } = this.#services;
    const { task } = this.#turn;
    for (;;) {
      const front = frontOf(gate.actions.openCalls(task), agent.id);
      if (front.length === 0) return;
      const results = await Promise.allSettled(front.map(({ id }) => this.#carryOut(agent, gate.actions.get(id))));
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    }
  }

  async #carryOut(agent: Agent, action: StoredAction): Promise<unknown> {
    const { gate } = this.#services;
    const { id, subject } = action;
    // The call ran, but its result could not be saved, as on a full disk. It must not run again.
    if (action.state === 'running' && action.tool !== delegate.name) return gate.abandon(action, 'cancelled', '');
    if (subject?.class === 'server')
      return this.#calls.carryOutWith(id, (onOutput) => this.#served.executor(subject, onOutput));
    const tool = OWN_TOOLS.find(({ name }) => name === action.tool);
    if (tool) return this.#calls.carryOut(id, tool);
    const executor: Executor = { run: (started) => this.#delegate(agent, started) };
    return action.state === 'running' ? gate.finish(action, executor) : gate.carryOut(id, executor, this.#signal);
  }

  #delegationRefusal(agent: Agent): string | null {
    const { gate } = this.#services;
    const { task, position } = this.#turn;
    if (agent.depth >= LIMITS.subagentDepth)
      return `Subagents go only ${LIMITS.subagentDepth} deep. Do this work yourself.`;
    if (gate.actions.countAdmitted(task, delegate.name, position) >= LIMITS.subagentsPerTurn) {
      return `A turn may have ${LIMITS.subagentsPerTurn} subagents. Do this work yourself.`;
    }
    return null;
  }

  async #delegate(parent: Agent, action: StoredAction): Promise<Outcome> {
    const { gate } = this.#services;
    const { task } = this.#turn;
    const { prompt, name } = delegate.parameters.parse(action.arguments);
    // The name starts with a number of ours, so that no subagent can pass for the main agent, the gate or a person.
    const number = gate.actions.countAdmitted(task, delegate.name, 0, action.position);
    const agent = {
      id: action.id,
      name: `subagent ${number}${name ? ` (${visibleLine(name)})` : ''}`,
      depth: parent.depth + 1,
    };
    try {
      const report = await this.#runSubagent(agent, prompt);
      const cut = report.length > LIMITS.toolResult ? '\n[The rest of the report is left out.]' : '';
      return {
        state: 'done',
        output: report.slice(0, boundary(report, LIMITS.toolResult)) + cut || 'The subagent ended without a report.',
      };
    } catch (error) {
      if (this.#signal.reason instanceof Suspension) throw this.#signal.reason;
      if (error instanceof Pause) throw error;
      for (const open of gate.actions.open(task))
        if (open.agent === agent.id) gate.abandon(open, 'cancelled', 'Not run: its subagent ended first.');
      return this.#signal.aborted
        ? { state: 'stopped', output: 'Stopped before it finished.' }
        : { state: 'failed', output: `The subagent failed: ${messageOf(error)}` };
    }
  }
}
