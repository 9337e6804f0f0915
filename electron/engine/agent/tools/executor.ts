import { changeSameLines } from '../../base/diffs.ts';
import { isFailure } from '../../base/errors.ts';
import { hideTokens } from '../../base/hide-tokens.ts';
import type { StoredAction } from '../../gate/actions.ts';
import { type ActionExecutor, type ActionOutcome, GATE_ACTOR, type Gate } from '../../gate/gate.ts';
import { retryOnSandboxLoss } from '../../sandbox/retry.ts';
import { describeCorrection } from './missing-path.ts';
import { recheckGivenPath } from './target.ts';
import type { CallFacts, Tool, ToolContext, ToolRun, ToolSpec } from './tool.ts';
import { type ValidatedCall, validateCall } from './validate.ts';

const OUTPUT_INTERVAL_MS = 100;

export const OUTDATED_MESSAGE =
  'Not run: the file changed while this waited for approval, so it would no longer do what the card showed. The file has to be read again.';

export interface InspectedCall extends ValidatedCall {
  facts: CallFacts | null;
}

export interface ToolExecutorOptions {
  task: string;
  gate: Gate;
  signal: AbortSignal;
  /** Starts the sandbox if need be, and brings it the user's latest edits. */
  openToolContext(): Promise<ToolContext>;
  /** Reports a running action's output so far, and null once the action has ended. */
  showOutput(action: string, output: string | null): void;
}

/**
 * Takes a tool call through its three steps: inspect it, propose it to the gate, and run it. Calls by the built-in
 * agent and by outside agents both go through this class.
 */
export class ToolExecutor {
  readonly #options: ToolExecutorOptions;

  constructor(options: ToolExecutorOptions) {
    this.#options = options;
  }

  /** Validates a call and gathers what the gate needs to judge it. An `objection` refuses an otherwise valid call. */
  async inspect(
    name: string,
    input: unknown,
    tools: readonly ToolSpec<unknown>[],
    objection: string | null,
  ): Promise<InspectedCall> {
    const admission = validateCall(name, input, tools);
    const refusal = admission.refusal ?? objection;
    const tool = tools.find((each) => each.name === admission.tool);
    if (refusal || !tool) return { ...admission, refusal, facts: null };
    try {
      const { openToolContext } = this.#options;
      const facts = await retryOnSandboxLoss(() =>
        tool.inspect(tool.parameters.parse(admission.arguments), openToolContext),
      );
      // A preview is stored, and shows the lines around an edit.
      const preview = facts.preview && hideTokens(facts.preview);
      const isHidden = preview !== facts.preview && (await openToolContext()).mayHoldSignIn();
      return { ...admission, facts: isHidden ? { ...facts, preview } : facts };
    } catch (error) {
      if (!isFailure(error, 'file_refused')) throw error;
      return { ...admission, refusal: error.message, facts: null };
    }
  }

  propose(agent: { id: string; name: string }, message: string | null, call: InspectedCall): StoredAction {
    const { task, gate } = this.#options;
    const { tool, arguments: args, refusal: reason } = call;
    const { subject = null, preview = null } = (reason ? null : call.facts) ?? {};
    return gate.propose(
      { task, agent: agent.id, agentName: agent.name, message, kind: 'tool', tool, arguments: args, subject, preview },
      reason ? { effect: 'deny', source: 'floor', rules: [], reason } : undefined,
    );
  }

  /** Waits for the gate's decision, runs the call if it is approved, and returns the action in its final state. */
  execute(id: string, tool: Tool): Promise<StoredAction> {
    const { task, gate, signal } = this.#options;
    const policy: ToolRun['policy'] = () => gate.getPolicy(task);
    const isWaiting = gate.actions.get(id).state === 'pending';
    let toolContext: ToolContext;
    return this.executeWith(id, (onOutput) => ({
      prepare: async () => {
        if (!('run' in tool)) return;
        toolContext = await this.#options.openToolContext();
        // A card may have been shown even if no person decided, since a new rule or mode can also approve it.
        if (isWaiting || gate.actions.get(id).decidedBy !== GATE_ACTOR) await this.#supersedeIfOutdated(id, tool);
      },
      run: async (action) => {
        const [args, run] = [tool.parameters.parse(action.arguments), { action, signal, onOutput, policy }];
        if (!('run' in tool)) return tool.answer(args, run);
        const correction = describeCorrection(action);
        if (correction || action.subject?.class === 'edit') await recheckGivenPath({ ...run, toolContext });
        const outcome = await tool.run(args, { ...run, toolContext });
        const output = toolContext.mayHoldSignIn() ? hideTokens(outcome.output) : outcome.output;
        return { ...outcome, output: correction ? `${correction}\n${output}` : output };
      },
    }));
  }

  /** The user approved the diff on the card. If the file has changed so that the diff differs, the edit is not run. */
  async #supersedeIfOutdated(id: string, tool: Tool): Promise<void> {
    const { gate } = this.#options;
    const { subject, preview, arguments: args } = gate.actions.get(id);
    if (subject?.class !== 'edit' || (preview === null && !subject.replaces)) return;
    const { facts } = await this.inspect(tool.name, args, [tool], null);
    const isSame =
      preview === null
        ? facts?.subject.class === 'edit' && facts.subject.replaces === subject.replaces
        : changeSameLines(facts?.preview ?? '', preview);
    if (!isSame) gate.abandon(gate.actions.get(id), 'superseded', OUTDATED_MESSAGE);
  }

  /** Like `execute`, for a call that brings its own executor. Live output is passed on at a limited rate. */
  executeWith(id: string, executorFor: (onOutput: ToolRun['onOutput']) => ActionExecutor): Promise<StoredAction> {
    const { gate, signal, showOutput } = this.#options;
    let timer: NodeJS.Timeout | undefined;
    const executor = executorFor((current) => {
      timer ??= setTimeout(() => {
        timer = undefined;
        showOutput(id, current());
      }, OUTPUT_INTERVAL_MS);
    });
    const run = async (action: StoredAction): Promise<ActionOutcome> => {
      try {
        return await executor.run(action);
      } catch (error) {
        if (!isFailure(error, 'sandbox_lost')) throw error;
        return { state: 'unknown', output: `Outcome unknown: ${error.message}` };
      } finally {
        clearTimeout(timer);
        showOutput(id, null);
      }
    };
    return gate.runWhenApproved(id, { ...executor, run }, signal);
  }
}
