import { Failure } from '../../../protocol/failure.ts';
import { parseSlashCommand } from '../../../protocol/slash-commands.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import {
  finishCompactionRequest,
  isCompactionTurn,
  listOpenCompactionRequests,
  withCompactedContext,
} from '../history/compaction-requests.ts';
import { fitToContext } from '../history/fit-context.ts';
import { buildSteps, type Step } from '../history/transcript.ts';
import { getTaskUsage, getTokenRatio } from '../history/usage.ts';
import type { Model } from '../llm/models.ts';
import { getToolCalls } from '../llm/parts.ts';
import type { ModelTurn } from '../runner.ts';
import { UnknownPricePause } from './cost-limit.ts';
import { ModelRequester } from './model-requester.ts';
import type { LoopServices } from './services.ts';

/** What the model has not read yet stays word for word: the user's new messages, and the results of its last calls. */
function selectStepsToSummarise(steps: readonly Step[]): Step[] {
  const last = steps.findLastIndex(({ role }) => role === 'assistant');
  const hasCalls = getToolCalls(steps[last]?.content ?? null).length > 0;
  const read = steps.slice(0, hasCalls ? last : last + 1);
  return read.some(({ role }) => role === 'assistant') ? read : [];
}

/** Estimates how many of the server's tokens some steps take in a request. */
function measureSteps({ db }: LoopServices, turn: ModelTurn, model: Model, steps: readonly Step[]): number {
  const ratio = getTokenRatio(db, { task: turn.task, turn: turn.position, agent: MAIN_AGENT }, model.id);
  const space = { context: model.contextSize, ratio, fixed: 0, mayCompact: false, omitPictures: false };
  const fitted = fitToContext(db, steps, model, space);
  return 'estimatedTokens' in fitted ? Math.round(fitted.estimatedTokens * ratio) : 0;
}

/** Summarises steps, and returns about how many tokens the context holds afterwards. */
async function summarise(
  services: LoopServices,
  turn: ModelTurn,
  signal: AbortSignal,
  { steps, keep }: { steps: Step[]; keep: string },
): Promise<number> {
  const { db, chat } = services;
  const { task } = turn;
  const before = withCompactedContext(db, task, getTaskUsage(db, task)).context?.used ?? 0;
  const requester = new ModelRequester(services, turn, signal, {
    id: MAIN_AGENT,
    buildPreamble: async () => ({ instructions: '', tools: {} }),
  });
  const model = await requester.compactNow(steps, keep);
  const summary = buildSteps(chat.thread(task, MAIN_AGENT).slice(0, 1), []);
  // The instructions and the tools are part of the last count, and they stay.
  return (
    Math.max(0, before - measureSteps(services, turn, model, steps)) + measureSteps(services, turn, model, summary)
  );
}

/** Carries out the turn's /compact messages, all with one summary. Returns false if it has none. */
export async function compactIfRequested(
  services: LoopServices,
  turn: ModelTurn,
  signal: AbortSignal,
): Promise<boolean> {
  const { db, chat, gate } = services;
  const { task, position } = turn;
  const requests = listOpenCompactionRequests(db, task, position);
  if (requests.length === 0) return false;
  const isWholeTurn = isCompactionTurn(db, chat, task, position);
  chat.deliverQueued(task);
  const steps = selectStepsToSummarise(
    buildSteps(chat.thread(task, MAIN_AGENT), gate.actions.listByAgent(task, MAIN_AGENT)),
  );
  const keep = requests
    .map(({ text }) => parseSlashCommand(text)?.argumentText)
    .join('\n')
    .trim();
  let tokensLeft: number | null = null;
  let notice = 'There is nothing new to summarise.';
  try {
    if (steps.length > 0) {
      tokensLeft = await summarise(services, turn, signal, { steps, keep });
      notice = `The agent goes on from this summary. Its context now holds about ${tokensLeft.toLocaleString('en')} tokens.`;
    }
  } catch (error) {
    // The request would lapse in a pause, and Continue would then set the agent to work with nothing to answer.
    if (!(error instanceof UnknownPricePause)) throw error;
    if (isWholeTurn) throw new Failure(error.code, error.compactionMessage);
    notice = error.compactionMessage;
  }
  db.transaction(() => {
    chat.addNotice(task, 'notice', notice);
    for (const { id } of requests) finishCompactionRequest(db, id, chat.lastPosition(task, ['notice']), tokensLeft);
  });
  turn.onUsage();
  return true;
}
