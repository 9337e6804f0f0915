import type { ToolSet } from 'ai';
import { Failure, messageOf } from '../../protocol/failure.ts';
import type { Verdict } from '../../protocol/gate.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { visibleLine } from '../../protocol/visible.ts';
import type { StoredAction } from '../gate/actions.ts';
import { type Executor, type Gate, type Outcome, Suspension } from '../gate/gate.ts';
import type { Call } from './reply.ts';
import { type Admission, admit, declare } from './tools/admit.ts';
import { OWN_TOOLS } from './tools/all.ts';
import { boundary } from './tools/capture.ts';
import { delegate } from './tools/delegate.ts';
import type { Facts, Tool, ToolTerms, Workbench } from './tools/tool.ts';
import { frontOf } from './waiting.ts';

const TOOLS: readonly ToolTerms<unknown>[] = [...OWN_TOOLS, delegate];
const OUTPUT_INTERVAL_MS = 100;

export interface Agent {
  id: string;
  name: string;
  depth: number;
}

export interface Inspected extends Admission {
  facts: Facts | null;
}

export interface DispatchOptions {
  task: string;
  /** The position at which the turn began. */
  turn: number;
  gate: Gate;
  signal: AbortSignal;
  /** Starts the sandbox if need be, and brings it the user's latest edits. */
  bench(): Promise<Workbench>;
  /** Null when the action has ended. */
  showOutput(action: string, output: string | null): void;
  runSubagent(agent: Agent, prompt: string): Promise<string>;
}

function refusal(reason: string): Verdict {
  return { effect: 'deny', source: 'floor', rules: [], reason };
}

/** The only holder of the tools. Every agent of a turn has this same one, and it runs nothing but through the gate. */
export class Dispatch {
  readonly #options: DispatchOptions;

  constructor(options: DispatchOptions) {
    this.#options = options;
  }

  declarations(agent: Agent): ToolSet {
    return declare(agent.depth < LIMITS.subagentDepth ? TOOLS : OWN_TOOLS);
  }

  async inspect(call: Call, index: number): Promise<Inspected> {
    const admission = admit(call.toolName, call.input, TOOLS);
    const refused = (why: string): Inspected => ({ ...admission, refusal: why, facts: null });
    const tool = TOOLS.find(({ name }) => name === admission.tool);
    if (admission.refusal || !tool) return { ...admission, facts: null };
    if (index >= LIMITS.callsPerStep)
      return refused(`One reply may hold ${LIMITS.callsPerStep} calls. Make this one again.`);
    try {
      const facts = await tool.inspect(tool.parameters.parse(admission.arguments), this.#options.bench);
      return { ...admission, facts };
    } catch (error) {
      if (error instanceof Failure && error.code === 'file_refused') return refused(error.message);
      throw error;
    }
  }

  /** Call it in the transaction that saves the message. */
  propose(agent: Agent, message: string, call: Inspected): void {
    const { task, gate } = this.#options;
    const why = call.refusal ?? (call.tool === delegate.name ? this.#delegationRefusal(agent) : null);
    const facts = why ? null : call.facts;
    const proposal = {
      task,
      agent: agent.id,
      agentName: agent.name,
      message,
      kind: 'tool',
      tool: call.tool,
      arguments: call.arguments,
    } as const;
    gate.propose(
      { ...proposal, subject: facts?.subject ?? null, preview: facts?.preview ?? null },
      why ? refusal(why) : undefined,
    );
  }

  /** Sees an agent's open calls to their ends, in the order in which they were made. */
  async settle(agent: Agent): Promise<void> {
    const { task, gate } = this.#options;
    for (;;) {
      const front = frontOf(gate.actions.openCalls(task), agent.id);
      if (front.length === 0) return;
      const results = await Promise.allSettled(front.map(({ id }) => this.#carryOut(agent, gate.actions.get(id))));
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    }
  }

  async #carryOut(agent: Agent, action: StoredAction): Promise<void> {
    const { gate, signal } = this.#options;
    const tool = OWN_TOOLS.find(({ name }) => name === action.tool);
    if (tool) {
      let bench: Workbench;
      const prepare = async (): Promise<void> => {
        if ('run' in tool) bench = await this.#options.bench();
      };
      await gate.carryOut(action.id, { prepare, run: (started) => this.#run(tool, started, bench) }, signal);
      return;
    }
    const executor: Executor = { run: (started) => this.#delegate(agent, started) };
    await (action.state === 'running' ? gate.finish(action, executor) : gate.carryOut(action.id, executor, signal));
  }

  async #run(tool: Tool, action: StoredAction, bench: Workbench): Promise<Outcome> {
    const { signal, showOutput } = this.#options;
    let timer: NodeJS.Timeout | undefined;
    const onOutput = (current: () => string): void => {
      timer ??= setTimeout(() => {
        timer = undefined;
        showOutput(action.id, current());
      }, OUTPUT_INTERVAL_MS);
    };
    try {
      const [args, run] = [
        tool.parameters.parse(action.arguments),
        { action, signal, onOutput, policy: () => this.#options.gate.policy(action.task) },
      ];
      return await ('run' in tool ? tool.run(args, { ...run, bench }) : tool.answer(args, run));
    } catch (error) {
      if (!(error instanceof Failure) || error.code !== 'sandbox_lost') throw error;
      return { state: 'unknown', output: `Outcome unknown: ${error.message}` };
    } finally {
      clearTimeout(timer);
      showOutput(action.id, null);
    }
  }

  #delegationRefusal(agent: Agent): string | null {
    const { task, turn, gate } = this.#options;
    if (agent.depth >= LIMITS.subagentDepth)
      return `Subagents go only ${LIMITS.subagentDepth} deep. Do this work yourself.`;
    if (gate.actions.countAdmitted(task, delegate.name, turn) >= LIMITS.subagentsPerTurn) {
      return `A turn may have ${LIMITS.subagentsPerTurn} subagents. Do this work yourself.`;
    }
    return null;
  }

  async #delegate(parent: Agent, action: StoredAction): Promise<Outcome> {
    const { task, gate, signal, runSubagent } = this.#options;
    const { prompt, name } = delegate.parameters.parse(action.arguments);
    // The number comes first, so that no subagent can pass for the main agent, the gate or a person.
    const number = gate.actions.countAdmitted(task, delegate.name, 0, action.position);
    const agent = {
      id: action.id,
      name: `subagent ${number}${name ? ` (${visibleLine(name)})` : ''}`,
      depth: parent.depth + 1,
    };
    try {
      const report = await runSubagent(agent, prompt);
      const cut = report.length > LIMITS.toolResult ? '\n[The rest of the report is left out.]' : '';
      return {
        state: 'done',
        output: report.slice(0, boundary(report, LIMITS.toolResult)) + cut || 'The subagent ended without a report.',
      };
    } catch (error) {
      if (signal.reason instanceof Suspension) throw signal.reason;
      for (const open of gate.actions.open(task))
        if (open.agent === agent.id) gate.abandon(open, 'cancelled', 'Not run: its subagent ended first.');
      return signal.aborted
        ? { state: 'stopped', output: 'Stopped before it finished.' }
        : { state: 'failed', output: `The subagent failed: ${messageOf(error)}` };
    }
  }
}
