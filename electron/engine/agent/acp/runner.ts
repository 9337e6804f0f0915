import { getAgentLabel, isVendorAgent } from '../../../protocol/agents.ts';
import { Failure } from '../../../protocol/failure.ts';
import { ISOLATIONS } from '../../../protocol/isolation.ts';
import { CONTEXT_SIZES } from '../../../protocol/models.ts';
import { MAIN_AGENT, type TaskAgent } from '../../../protocol/task.ts';
import { unlessAborted } from '../../base/abort.ts';
import { isFailure } from '../../base/errors.ts';
import { mayHoldSignIn } from '../../folders/guest/sign-ins.ts';
import type { Gate } from '../../gate/gate.ts';
import { getTask } from '../../store/tables/tasks.ts';
import { hasWithdrawnText } from '../history/withdrawn-text.ts';
import type { Model, Models } from '../llm/models.ts';
import { TurnPause } from '../loop/pause.ts';
import type { AgentRunner, Turn, TurnRequest } from '../runner.ts';
import { resolveTurnModel, withMoveAdvice } from '../turn-model.ts';
import { flushSession } from './agent-process.ts';
import { buildBriefing } from './briefing.ts';
import { Exchange, type ExchangeResult } from './exchange.ts';
import { AgentProcesses, type ProcessServices } from './processes.ts';
import { getProfile } from './profiles/all.ts';
import { takePrompt } from './prompt.ts';
import { findSession, forgetSession, markSessionSaved } from './session-table.ts';
import { TurnWriter } from './turn-writer.ts';

const ODD_ENDINGS: Record<string, string> = {
  max_tokens: 'reached its limit on length. Send a message to let it go on.',
  refusal: 'declined to go on.',
};

const WITHDRAWN_NOTICE =
  'Text was taken out of the instructions, notes or skills. So that it is sent no more, the agent begins a new session, and is told the conversation so far.';

interface Services extends ProcessServices {
  gate: Gate;
  models: Models;
}

/** What the prompts of one turn share. */
interface TurnState {
  turn: Turn;
  agent: TaskAgent;
  writer: TurnWriter;
  denials: Map<string, number>;
  signal: AbortSignal;
  end(reason: Error): void;
}

function adviseOnSignIn({ message }: Failure, task: string, { name, subscription }: TaskAgent): Failure {
  if (subscription && isVendorAgent(name))
    return new Failure(
      'agent_sign_in_needed',
      `${message} Press Sign in, or run "guesthouse agents sign-in ${task}". Then retry.`,
    );
  return isVendorAgent(name)
    ? new Failure('agent_failed', `${message} Check the task's model and its key.`)
    : new Failure(
        'agent_sign_in_needed',
        `${message} Sign in with its own command in a terminal of this task. Then retry.`,
      );
}

/** Drives tasks by a program in their sandbox that speaks the Agent Client Protocol. */
export class AcpRunner implements Omit<AgentRunner, 'compact'> {
  readonly #services: Services;
  readonly #processes: AgentProcesses;

  constructor(services: Services) {
    this.#services = services;
    this.#processes = new AgentProcesses(services);
  }

  async check(request: TurnRequest, signal: AbortSignal): Promise<void> {
    const { db, gate, models } = this.#services;
    getProfile(db, this.#getAgent(request.task).name);
    // Cards from before a restart go on waiting, whether or not this client has the key.
    if (gate.actions.listOpenCalls(request.task).length > 0) return;
    await withMoveAdvice(models, request.task, this.#resolveModel(request, signal));
  }

  async run(turn: Turn, stopped: AbortSignal): Promise<void> {
    const agent = this.#getAgent(turn.task);
    const ended = new AbortController();
    const state: TurnState = {
      ...{ turn, agent, denials: new Map(), end: (reason) => ended.abort(reason) },
      writer: new TurnWriter(this.#services, turn.task, getAgentLabel(agent.name), () =>
        mayHoldSignIn(this.#services.db, turn.task),
      ),
      signal: AbortSignal.any([stopped, ended.signal]),
    };
    try {
      await withMoveAdvice(this.#services.models, turn.task, this.#promptUntilDone(state));
    } catch (error) {
      throw isFailure(error, 'agent_sign_in_needed') ? adviseOnSignIn(error, turn.task, agent) : error;
    }
  }

  release(task: string): Promise<void> {
    return this.#processes.end(task);
  }

  async #promptUntilDone(state: TurnState): Promise<void> {
    const { db, chat, gate } = this.#services;
    const { turn, writer, signal } = state;
    const isDecided = (): boolean => gate.actions.listOpenCalls(turn.task).every((call) => call.state !== 'pending');
    let isUnfinished = (findSession(db, turn.task)?.sentThrough ?? 0) > turn.position;
    for (;;) {
      // These cards are from a process that has ended since, and no other is needed until they are decided.
      await db.waitUntil(() => isDecided() || undefined, signal);
      await turn.waitForHosts(MAIN_AGENT);
      const result = await this.#prompt(state, isUnfinished);
      isUnfinished = !result || result.hasFeedback;
      if (!result || isUnfinished) continue;
      // Half-done work is not applied unasked.
      if (result.stopReason === 'max_turn_requests')
        throw new TurnPause('step_limit', `${writer.owner.agentName} has reached its own limit on steps`);
      const notice = Object.hasOwn(ODD_ENDINGS, result.stopReason) && ODD_ENDINGS[result.stopReason];
      if (notice) chat.addNotice(turn.task, 'notice', `${writer.owner.agentName} ${notice}`);
      const hasAnswers = await turn.waitForHosts(MAIN_AGENT);
      if (!hasAnswers && !chat.hasQueued(turn.task)) return;
    }
  }

  /** Returns null if the sandbox went to sleep or was lost while a call waited for its decision. */
  async #prompt(state: TurnState, isUnfinished: boolean): Promise<ExchangeResult | null> {
    const { db, chat, gate, silenceMs } = this.#services;
    const { turn, signal, end } = state;
    const { task } = turn;
    const { name } = state.agent;
    const profile = getProfile(db, name);
    const model = await this.#resolveModel(turn, signal);
    const toolContext = await turn.openToolContext();
    // A token that is streamed in pieces is hidden only if the sign-in is known by then.
    await unlessAborted(toolContext.checkForSignIn(), signal);
    const contextSize = model?.contextSize ?? CONTEXT_SIZES.assumed;
    const briefing = buildBriefing(this.#services, turn, contextSize);
    this.#forgetWithdrawnText(task, briefing);
    const agent = await this.#processes.ensure({ turn, name, profile, model, toolContext, signal });
    const resolveModel = (): Promise<Model> => resolveTurnModel(this.#services, turn, signal);
    using relaying = agent.relay?.serve({ turn, signal, resolveModel, end });
    const prompt = takePrompt(this.#services, task, agent, { briefing, contextSize, isUnfinished });
    const isWaitingForModel = (): boolean => relaying?.isBusy ?? false;
    const exchange = new Exchange({
      ...{ ...state, services: this.#services, agent, profile, silenceMs, isWaitingForModel },
      collectChanges: toolContext.collectChanges,
    });
    let result: ExchangeResult;
    try {
      result = await exchange.run(prompt.blocks, signal);
    } catch (error) {
      signal.throwIfAborted();
      if (turn.hasSandbox(agent.sandbox)) throw error;
      if (gate.actions.listOpenCalls(task).length > 0) return null;
      throw new Failure(
        'sandbox_lost',
        `The sandbox stopped while ${getAgentLabel(name)} was working. Retry to go on.`,
      );
    }
    const position = Math.max(
      chat.lastPosition(task, ['user', 'assistant', 'notice']),
      gate.actions.lastPosition(task),
    );
    // A session that could not be saved gets a recap with its next prompt.
    const needsFlush = ISOLATIONS[getTask(db, task).isolation].hasOwnKernel;
    const isSaved =
      !needsFlush ||
      (await flushSession(agent.sandbox, signal).then(
        () => true,
        () => false,
      ));
    if (prompt.catchesUp && isSaved) markSessionSaved(db, task, position);
    signal.throwIfAborted();
    return result;
  }

  /** A session cannot be edited, and would go on sending its provider what the user has taken out of their instructions. */
  #forgetWithdrawnText(task: string, briefing: string): void {
    const { db, chat } = this.#services;
    if (!hasWithdrawnText(findSession(db, task)?.briefing ?? '', briefing)) return;
    db.transaction(() => {
      forgetSession(db, task);
      chat.addNotice(task, 'notice', WITHDRAWN_NOTICE);
    });
  }

  /** A custom agent may need no model of ours. */
  async #resolveModel(request: TurnRequest, signal: AbortSignal): Promise<Model | null> {
    const { name, subscription } = this.#getAgent(request.task);
    const { model } = getTask(this.#services.db, request.task);
    if (subscription || (model === null && !isVendorAgent(name))) return null;
    return resolveTurnModel(this.#services, request, signal);
  }

  #getAgent(task: string): TaskAgent {
    const { agent } = getTask(this.#services.db, task);
    if (!agent) throw new Error('The task has no ACP agent.');
    return agent;
  }
}
