import type { ModelMessage } from 'ai';
import { Failure } from '../../../protocol/failure.ts';
import { getModelName } from '../../../protocol/models.ts';
import type { Database } from '../../store/database.ts';
import type { Model } from '../llm/models.ts';
import { clipToTokens, estimateTokens } from '../llm/tokens.ts';
import { CONTEXT_SHARES, countStepsToSummarise } from './compaction.ts';
import { choosePictures } from './pictures.ts';
import { alternateRoles, renderStep, type Step } from './transcript.ts';

/** No step fits into fewer tokens than this. */
const MIN_MESSAGE_TOKENS = 200;
const MIN_RESULT_CAP = 32;

export interface FitOptions {
  /** The context size in the server's tokens. All other sizes here are in our estimated tokens. */
  context: number;
  /** How many tokens the server counts for each one that we estimate. */
  ratio: number;
  /** The size of the instructions and the tools. */
  fixed: number;
  /** The most tokens for the results of one step, if that has been chosen already. */
  cap?: number;
  mayCompact: boolean;
  omitPictures: boolean;
}

export interface FittedConversation {
  messages: ModelMessage[];
  /** Our own estimate of the whole request's tokens. */
  estimatedTokens: number;
  hasPictures: boolean;
  /** Whether an unanswered message from the user had to be truncated. */
  isClipped: boolean;
  /** Whether the messages are so few that shortening them would gain nothing. */
  isShortest: boolean;
}

/** The first `cut` steps must be summarised. `size` is the context window, and `room` the space for messages. */
export interface CompactionNeeded {
  cut: number;
  size: number;
  room: number;
}

/** Gives the results of one step a quarter of the space for messages. */
export function chooseResultCap({ context, ratio, fixed }: Pick<FitOptions, 'context' | 'ratio' | 'fixed'>): number {
  // The ratio drifts with each reply. Rounding it up leaves a margin, and mostly gives a new layout the same cap.
  const steadySize = context / (Math.ceil(ratio * 4) / 4);
  return Math.max(MIN_RESULT_CAP, Math.floor((steadySize - fixed) / 4));
}

/** `finding` begins the message and says how the context is known to be too small. `fixed` is as in `FitOptions`. */
export function createSmallContextError(finding: string, fixed: number): Failure {
  return new Failure(
    'context_too_small',
    `${finding}, and the agent's instructions and tools alone take about ${Math.round(fixed).toLocaleString('en')} tokens. Give the model a larger context in its server or in the model settings, or choose another.`,
  );
}

/** Fits a conversation into the context window: whole if possible, else compacted, else with its longest texts cut. */
export function fitToContext(
  db: Database,
  steps: readonly Step[],
  model: Model,
  space: FitOptions,
): FittedConversation | CompactionNeeded {
  const { context, ratio, fixed, mayCompact, omitPictures } = space;
  // Our estimate may be a little high, so a close case is left for the server to decide.
  if (fixed * Math.min(ratio, 1) + MIN_MESSAGE_TOKENS > context) {
    const holds = `holds about ${context.toLocaleString('en')} tokens`;
    throw createSmallContextError(`The context of ${getModelName(model.id)} ${holds}`, fixed);
  }
  const size = context / ratio;
  const room = Math.max(MIN_MESSAGE_TOKENS, size - fixed);
  let cap = space.cap ?? chooseResultCap(space);
  const pictures = choosePictures(db, steps, model, { cap, omitPictures });
  const view = { model: model.id, pictures, picturesInResults: model.pictures.inResults };
  const render = (): ModelMessage[][] => steps.map((step) => renderStep(step, { ...view, cap }));

  let rendered = render();
  const isFull = (): boolean => estimateTokens(rendered) > room * CONTEXT_SHARES.full;
  const cut = mayCompact && isFull() ? countStepsToSummarise(steps, rendered.map(estimateTokens), room) : 0;
  if (cut > 0) return { cut, size, room };
  while (cap > MIN_RESULT_CAP && isFull()) {
    cap = Math.floor(cap / 2);
    rendered = render();
  }

  const messages = model.learned.alternateRoles ? alternateRoles(rendered.flat()) : rendered.flat();
  const unanswered = steps.slice(steps.findLastIndex(({ role }) => role === 'assistant') + 1);
  const texts = unanswered.filter(({ role }) => role === 'user').map(({ content }) => String(content));
  const messageTokens = estimateTokens(messages);
  return {
    messages,
    estimatedTokens: fixed + messageTokens,
    isShortest: messageTokens <= MIN_MESSAGE_TOKENS,
    hasPictures: [...pictures.values()].some(({ files }) => files.length > 0),
    isClipped: texts.some((text) => clipToTokens(text, 2 * cap).length < text.length),
  };
}
