import type { ModelMessage } from 'ai';
import { Failure } from '../../protocol/failure.ts';
import { modelName } from '../../protocol/models.ts';
import type { Database } from '../store/database.ts';
import { cutFor, SHARES } from './compact.ts';
import type { Model } from './models.ts';
import { choosePictures, MOST_PICTURES } from './pictures.ts';
import { clip, PICTURE_TOKENS, tokensIn } from './tokens.ts';
import { alternating, messagesOf, type Step } from './transcript.ts';

/** In tokens. With less room than this, no step fits. */
const LEAST_ROOM = 200;
const LEAST_CAP = 32;

export interface Space {
  /** In the server's tokens. All other sizes here are in those of our own guess. */
  context: number;
  /** The server's tokens for each of ours. */
  ratio: number;
  /** The instructions and the tools. */
  fixed: number;
  mayCompact: boolean;
  /** No picture is to be sent. */
  blind: boolean;
}

export interface Fitted {
  messages: ModelMessage[];
  /** Our own count of the whole request. */
  guess: number;
  hasPictures: boolean;
  /** A new message of the user's had to be cut. */
  isClipped: boolean;
}

/** The first `cut` steps have to be summarised first. */
export interface Overfull {
  cut: number;
  size: number;
  room: number;
}

/** Fits a conversation to the context: whole if it can be, else compacted, and else with its longest texts cut. */
export function fitToContext(db: Database, steps: readonly Step[], model: Model, space: Space): Fitted | Overfull {
  const { context, ratio, fixed, mayCompact, blind } = space;
  // The guess may be a little high, so a close case is left to the server.
  if (fixed * Math.min(ratio, 1) + LEAST_ROOM > context) {
    const [has, needs] = [context, fixed].map((count) => count.toLocaleString('en'));
    throw new Failure(
      'context_too_small',
      `The context of ${modelName(model.id)} holds about ${has} tokens, and the agent's instructions and tools alone take about ${needs}. Give the model a larger context in its server or in the model settings, or choose another.`,
    );
  }
  const size = context / ratio;
  const room = Math.max(LEAST_ROOM, size - fixed);
  // The ratio moves a little with each reply, and for the cache, old steps must look the same each time.
  const steadySize = context / (Math.ceil(ratio * 4) / 4);
  let cap = Math.max(LEAST_CAP, Math.floor((steadySize - fixed) / 4));
  const most = Math.max(1, Math.min(MOST_PICTURES, Math.floor(cap / PICTURE_TOKENS)));
  const pictures = choosePictures(db, steps, model, { most, blind, hasRoom: room * SHARES.full > PICTURE_TOKENS });
  const view = { model: model.id, pictures, picturesInResults: model.pictures.inResults };
  const render = (): ModelMessage[][] => steps.map((step) => messagesOf(step, { ...view, cap }));

  let rendered = render();
  const isFull = (): boolean => tokensIn(rendered) > room * SHARES.full;
  const cut = mayCompact && isFull() ? cutFor(steps, rendered.map(tokensIn), room) : 0;
  if (cut > 0) return { cut, size, room };
  while (cap > LEAST_CAP && isFull()) {
    cap = Math.floor(cap / 2);
    rendered = render();
  }

  const messages = model.lessons.alternate ? alternating(rendered.flat()) : rendered.flat();
  const unanswered = steps.slice(steps.findLastIndex(({ role }) => role === 'assistant') + 1);
  const texts = unanswered.filter(({ role }) => role === 'user').map(({ content }) => String(content));
  return {
    messages,
    guess: fixed + tokensIn(messages),
    hasPictures: [...pictures.values()].some(({ files }) => files.length > 0),
    isClipped: texts.some((text) => clip(text, 2 * cap).length < text.length),
  };
}
