import { Failure } from '../../protocol/failure.ts';
import { MAIN_AGENT } from '../../protocol/task.ts';
import { routeBriefing } from '../network/routes/guest.ts';
import { routesOf } from '../network/routes/table.ts';
import { Allowance } from './allowance.ts';
import { Asking, type AskOptions, type Frame } from './ask.ts';
import { callsOf, withSoundCalls } from './calls.ts';
import { fitted } from './conventions.ts';
import { type Agent, Dispatch, type DispatchOptions, type Inspected } from './dispatch.ts';
import { instructions, type Surroundings } from './instructions.ts';
import type { Model } from './models.ts';
import { endDelegations, Pause } from './pause.ts';
import { PinnedInstructions } from './pinned.ts';
import type { Part, Reply } from './reply.ts';
import { recordUsage } from './usage.ts';

export interface TurnOptions extends Omit<DispatchOptions, 'runSubagent' | 'showOutput'>, AskOptions {
  surroundings(): Surroundings;
  /** A reply has been counted. */
  onUsage(): void;
  /** A subagent has been paused, and the turn ends once all have. */
  onPause(agent: string): void;
}

async function frameOf(turn: TurnOptions, dispatch: Dispatch, agent: Agent, model: Model): Promise<Frame> {
  const whole = turn.surroundings();
  return {
    instructions:
      instructions(turn.gate.policy(turn.task), { ...whole, ...fitted(whole, model.size) }, agent.depth > 0) +
      routeBriefing(routesOf(turn.db, turn.task)),
    tools: await dispatch.declarations(agent, model.size),
  };
}

/** What the user has to be told of a reply that ends the turn. */
function remarkOn({ ending, parts }: Reply): string | null {
  if (ending === 'length') return 'The model reached its limit on length. Send a message to let it go on.';
  if (ending === 'filter') return "The provider's content filter ended the reply.";
  return parts.some((part) => part.type === 'text' && part.text.trim())
    ? null
    : 'The model ended its turn without a word.';
}

/** Asks the model once and saves its reply together with the calls in it. True when there were any. */
async function step(turn: TurnOptions, dispatch: Dispatch, agent: Agent, pinned: PinnedInstructions): Promise<boolean> {
  const { task, db, chat, signal } = turn;
  const answer = await new Asking(turn, agent.id, pinned, (model) => frameOf(turn, dispatch, agent, model)).answer();
  const { reply, draft, thread } = answer;
  const spender = { task, turn: turn.turn, agent: agent.id };
  try {
    const parts: Part[] = [];
    const calls: Inspected[] = [];
    for (const part of withSoundCalls(reply.parts, thread)) {
      const call = part.type === 'tool-call' ? await dispatch.inspect(part, calls.length) : null;
      if (call) calls.push(call);
      parts.push(call ? ({ ...part, toolName: call.tool, input: call.arguments } as Part) : part);
    }
    signal.throwIfAborted();
    db.transaction(() => {
      const message = draft.finish(parts);
      recordUsage(db, spender, answer, message);
      for (const call of calls) dispatch.propose(agent, message, call);
      const remark = calls.length === 0 && agent.depth === 0 && remarkOn(reply);
      if (remark) chat.addNotice(task, 'notice', remark);
    });
    return calls.length > 0;
  } catch (error) {
    if (agent.depth > 0) draft.discard();
    else draft.cutOff();
    recordUsage(db, spender, answer, null);
    throw error;
  } finally {
    turn.onUsage();
  }
}

/** All of an agent's state is in the database, so this both starts one and takes one up after a restart. */
async function runAgent(turn: TurnOptions, dispatch: Dispatch, allowance: Allowance, agent: Agent): Promise<void> {
  const { task, chat, signal } = turn;
  const pinned = new PinnedInstructions();
  for (;;) {
    await dispatch.settle(agent);
    signal.throwIfAborted();
    const called = await allowance.spend(() => step(turn, dispatch, agent, pinned));
    if (!called && !(agent.id === MAIN_AGENT && chat.hasQueued(task))) return;
  }
}

/** Rejects with a `Pause` at a limit. */
export async function runTurn(turn: TurnOptions): Promise<void> {
  const { task, chat, gate } = turn;
  // A user who answers a pause with a message wants that read first, and not the subagents taken up again.
  await endDelegations(gate, chat, task, chat.lastRequestAt(task));
  const allowance = new Allowance(turn);
  const reportOf = (agent: Agent): string | null => {
    const last = chat.thread(task, agent.id).at(-1);
    return last?.role === 'assistant' && callsOf(last.content).length === 0 ? last.text : null;
  };
  const dispatch: Dispatch = new Dispatch({
    ...turn,
    showOutput: (id, output) => chat.showOutput(task, id, output),
    async runSubagent(agent, prompt) {
      if (chat.thread(task, agent.id).length === 0) chat.addPrompt(task, agent.id, prompt, 'complete');
      try {
        if (reportOf(agent) === null) await runAgent(turn, dispatch, allowance, agent);
      } catch (error) {
        if (error instanceof Pause) turn.onPause(agent.id);
        if (error instanceof Failure && error.code === 'reply_too_large')
          chat.addNotice(task, 'notice', `The work of ${agent.name} has ended. ${error.message}`);
        throw error;
      }
      return reportOf(agent) ?? '';
    },
  });
  return runAgent(turn, dispatch, allowance, { id: MAIN_AGENT, name: MAIN_AGENT, depth: 0 });
}
