import type { Held } from '../../protocol/changes.ts';
import { Failure } from '../../protocol/failure.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { MAIN_AGENT } from '../../protocol/task.ts';
import type { Database } from '../store/database.ts';
import type { Chat } from './chat.ts';
import { type Agent, Dispatch, type DispatchOptions, type Inspected } from './dispatch.ts';
import { instructions } from './instructions.ts';
import type { Model } from './models.ts';
import { type Part, requestReply } from './reply.ts';
import { callsOf, transcript, withSoundCalls } from './transcript.ts';

export interface TurnOptions extends Omit<DispatchOptions, 'runSubagent' | 'showOutput'> {
  db: Database;
  chat: Chat;
  /** Asked before each request, so that a change of model or key takes effect at once. */
  model(): Promise<Model>;
  /** Paths of the real folders that the copies lack. */
  unavailable(): Held[];
}

/** Asks the model once and saves its reply together with the calls in it. True when there were any. */
async function step(turn: TurnOptions, dispatch: Dispatch, agent: Agent): Promise<boolean> {
  const { task, db, chat, gate, signal } = turn;
  const model = await turn.model();
  const thread = chat.thread(task, agent.id);
  const draft = chat.draft(task, agent.id, model.id);
  try {
    const reply = await requestReply({
      model,
      instructions: instructions(gate.policy(task), turn.unavailable(), agent.depth > 0),
      messages: transcript(thread, gate.actions.ofAgent(task, agent.id), model.id),
      tools: await dispatch.declarations(agent),
      signal,
      onText: draft.append,
    });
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
      for (const call of calls) dispatch.propose(agent, message, call);
      if (calls.length > 0 || agent.depth > 0) return;
      if (reply.cutShort)
        chat.addNotice(task, 'notice', 'The model reached its limit on length. Send a message to let it go on.');
      else if (!parts.some((part) => part.type === 'text'))
        chat.addNotice(task, 'notice', 'The model ended its turn without a word.');
    });
    return calls.length > 0;
  } catch (error) {
    // Calls that were never proposed are not saved, so none is ever without a result.
    draft.finish(null);
    throw error;
  }
}

/** All of an agent's state is in the database, so this both starts one and takes one up after a restart. */
async function runAgent(turn: TurnOptions, dispatch: Dispatch, agent: Agent): Promise<void> {
  const isMain = agent.id === MAIN_AGENT;
  for (let count = 0; count < LIMITS.stepsPerAgent; count++) {
    await dispatch.settle(agent);
    turn.signal.throwIfAborted();
    if (isMain) turn.chat.deliverQueued(turn.task);
    const called = await step(turn, dispatch, agent);
    if (!called && !(isMain && turn.chat.hasQueued(turn.task))) return;
  }
  await dispatch.settle(agent);
  throw new Failure(
    'step_limit',
    `The agent has taken ${LIMITS.stepsPerAgent} steps in one turn, and was paused. Send a message to let it go on.`,
  );
}

export function runTurn(turn: TurnOptions): Promise<void> {
  const { task, db, chat } = turn;
  const dispatch: Dispatch = new Dispatch({
    ...turn,
    showOutput(id, output) {
      if (output === null) return void chat.live.delete(id);
      chat.live.set(id, output);
      db.emit({ type: 'action/output', task, id, output });
    },
    async runSubagent(agent, prompt) {
      const last = chat.thread(task, agent.id).at(-1);
      if (!last) chat.addPrompt(task, agent.id, prompt, 'complete');
      const reported = last?.role === 'assistant' && callsOf(last.content).length === 0;
      if (!reported) await runAgent(turn, dispatch, agent);
      const report = chat.thread(task, agent.id).at(-1);
      return report?.role === 'assistant' ? report.text : '';
    },
  });
  return runAgent(turn, dispatch, { id: MAIN_AGENT, name: MAIN_AGENT, depth: 0 });
}
