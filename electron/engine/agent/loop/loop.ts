import { MAIN_AGENT } from '../../../protocol/task.ts';
import { isFailure } from '../../base/errors.ts';
import { buildRoutesPrompt } from '../../network/routes/guest-settings.ts';
import { listTaskRoutes } from '../../network/routes/table.ts';
import { listOpenCompactionRequests } from '../history/compaction-requests.ts';
import { recordUsage } from '../history/usage.ts';
import type { Model } from '../llm/models.ts';
import { getToolCalls, type ReplyPart } from '../llm/parts.ts';
import { deduplicateCalls } from '../llm/repair-calls.ts';
import type { Reply } from '../llm/reply.ts';
import { describeMemory } from '../memory/prompt.ts';
import { fitConventions } from '../prompt/conventions.ts';
import { buildSystemPrompt } from '../prompt/system-prompt.ts';
import type { Turn } from '../runner.ts';
import type { InspectedCall } from '../tools/executor.ts';
import { TurnBudget } from './budget.ts';
import { type Agent, ToolDispatcher } from './dispatcher.ts';
import { ModelRequester, type Preamble } from './model-requester.ts';
import { endDelegations, TurnPause } from './pause.ts';
import { compactIfRequested } from './requested-compaction.ts';
import type { LoopServices } from './services.ts';

/** Returns a notice for the user if the reply that ends the turn was cut short or is empty. */
function describeOddEnding({ ending, parts }: Reply): string | null {
  if (ending === 'length') return 'The model reached its limit on length. Send a message to let it go on.';
  if (ending === 'filter') return "The provider's content filter ended the reply.";
  return parts.some((part) => part.type === 'text' && part.text.trim())
    ? null
    : 'The model ended its turn without a word.';
}

/** The agent loop for one turn: ask the model, run the calls in its reply, and repeat. Subagents run the same loop. */
class AgentLoop {
  readonly #services: LoopServices;
  readonly #turn: Turn;
  readonly #signal: AbortSignal;
  readonly #budget: TurnBudget;
  readonly #dispatcher: ToolDispatcher;

  constructor(services: LoopServices, turn: Turn, signal: AbortSignal) {
    this.#services = services;
    this.#turn = turn;
    this.#signal = signal;
    this.#budget = new TurnBudget(services, turn, signal);
    this.#dispatcher = new ToolDispatcher(services, turn, signal, (agent, prompt) => this.#runSubagent(agent, prompt));
  }

  /** All of an agent's state is in the database, so this both starts an agent and resumes it after a restart. */
  async runAgent(agent: Agent): Promise<void> {
    const isMain = agent.id === MAIN_AGENT;
    for (let hasWork = true; ; ) {
      await this.#dispatcher.runOpenCalls(agent);
      await this.#turn.waitForHosts(agent.id);
      this.#signal.throwIfAborted();
      const hasCompacted = isMain && (await compactIfRequested(this.#services, this.#turn, this.#signal));
      // A /compact that came during the last reply needs no answer from the model.
      if (hasCompacted && !hasWork && !this.#services.chat.unansweredRequest(this.#turn.task)) return;
      hasWork = await this.#budget.runStep(() => this.#step(agent));
      hasWork ||= await this.#turn.waitForHosts(agent.id);
      hasWork ||= this.#dispatcher.proposeReplyAsPlan(agent);
      if (!hasWork && !(isMain && this.#hasNewMessage())) return;
    }
  }

  #hasNewMessage(): boolean {
    const { db, chat } = this.#services;
    const { task, position } = this.#turn;
    return chat.hasQueued(task) || listOpenCompactionRequests(db, task, position).length > 0;
  }

  /** Gets one reply, and saves it in one transaction with the calls that it proposes. Returns whether it has any. */
  async #step(agent: Agent): Promise<boolean> {
    const { db, chat } = this.#services;
    const { task, position } = this.#turn;
    const requester = new ModelRequester(this.#services, this.#turn, this.#signal, {
      id: agent.id,
      buildPreamble: (model) => this.#buildPreamble(agent, model),
    });
    const answer = await requester.getReply();
    const { reply, draft, thread } = answer;
    const owner = { task, turn: position, agent: agent.id };
    try {
      const parts: ReplyPart[] = [];
      const calls: InspectedCall[] = [];
      for (const part of deduplicateCalls(reply.parts, thread)) {
        const call = part.type === 'tool-call' ? await this.#dispatcher.inspect(part, calls.length) : null;
        if (call) calls.push(call);
        const written = call?.written ?? call;
        parts.push(written ? ({ ...part, toolName: written.tool, input: written.arguments } as ReplyPart) : part);
      }
      this.#signal.throwIfAborted();
      db.transaction(() => {
        const message = draft.finish(parts);
        recordUsage(db, owner, answer, message);
        for (const call of calls) this.#dispatcher.propose(agent, message, call);
        const notice = calls.length === 0 && agent.depth === 0 && describeOddEnding(reply);
        if (notice) chat.addNotice(task, 'notice', notice);
      });
      return calls.length > 0;
    } catch (error) {
      if (agent.depth > 0) draft.discard();
      else draft.savePartial();
      recordUsage(db, owner, answer, null);
      throw error;
    } finally {
      this.#turn.onUsage();
    }
  }

  async #buildPreamble(agent: Agent, model: Model): Promise<Preamble> {
    const { db, gate } = this.#services;
    const { task } = this.#turn;
    const whole = this.#turn.describeFolders();
    return {
      instructions:
        buildSystemPrompt(
          gate.getPolicy(task),
          {
            ...whole,
            ...fitConventions(whole, model.contextSize),
            memory: describeMemory(db, task, model.contextSize),
          },
          agent.depth > 0,
        ) +
        buildRoutesPrompt(listTaskRoutes(db, task)) +
        (await this.#dispatcher.describeServers(model.contextSize)),
      tools: await this.#dispatcher.declareTools(agent, model.contextSize),
    };
  }

  /** Starts or resumes a subagent, and returns its report. */
  async #runSubagent(agent: Agent, prompt: string): Promise<string> {
    const { chat } = this.#services;
    const { task } = this.#turn;
    if (chat.thread(task, agent.id).length === 0) chat.addPrompt(task, agent.id, prompt, 'complete');
    try {
      if (this.#findReport(agent) === null) await this.runAgent(agent);
    } catch (error) {
      if (error instanceof TurnPause) this.#turn.onPause(agent.id);
      if (isFailure(error, 'reply_too_large'))
        chat.addNotice(task, 'notice', `The work of ${agent.name} has ended. ${error.message}`);
      throw error;
    }
    return this.#findReport(agent) ?? '';
  }

  /** A subagent's report is its last message, if that is a reply without calls. */
  #findReport(agent: Agent): string | null {
    const last = this.#services.chat.thread(this.#turn.task, agent.id).at(-1);
    return last?.role === 'assistant' && getToolCalls(last.content).length === 0 ? last.text : null;
  }
}

/** Runs the main agent until it replies without a call. Rejects with a `TurnPause` at a limit. */
export async function runTurn(services: LoopServices, turn: Turn, signal: AbortSignal): Promise<void> {
  const { chat, gate } = services;
  // A user who answers a pause with a message wants the message read first, so the paused subagents are not resumed.
  await endDelegations(gate, chat, turn.task, chat.lastRequestAt(turn.task));
  await new AgentLoop(services, turn, signal).runAgent({ id: MAIN_AGENT, name: MAIN_AGENT, depth: 0 });
}
