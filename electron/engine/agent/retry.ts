import { Failure } from '../../protocol/failure.ts';
import type { Trouble } from './providers/trouble.ts';

/** This many retries give a provider about three minutes to come back. */
export const RETRIES = 8;
/** A server that has not answered once in this turn is more likely off than busy, so it gets fewer retries. */
const FIRST_CONTACT_RETRIES = 2;
const LONGEST_BACKOFF = 60;
const LONGEST_WAIT_MS = 15 * 60_000;

export interface Pace {
  /** The first delay. Each later delay is twice the one before. */
  backoffMs: number;
  stallMs?: number;
}

export const USUAL_PACE: Pace = { backoffMs: 1000 };

/** Returns the delay after the `count`th failure in a row. Throws when it is time to give up. */
export function waitAfter(
  trouble: Trouble,
  count: number,
  { backoffMs, hasAnswered }: { backoffMs: number; hasAnswered: boolean },
): { milliseconds: number; retries: number } {
  const retries = trouble.remedy === 'reconnect' && !hasAnswered ? FIRST_CONTACT_RETRIES : RETRIES;
  if (count > retries) throw new Failure(trouble.code, `${trouble.message} It was tried ${count} times.`);
  const asked = trouble.waitMs ?? 0;
  if (asked > LONGEST_WAIT_MS) {
    throw new Failure(
      trouble.code,
      `${trouble.brief}. The provider asks for a wait of ${Math.ceil(asked / 60_000)} minutes. Send a message then, or choose another model.`,
    );
  }
  // The jitter keeps subagents that failed together from retrying together.
  const backoff = backoffMs * Math.min(2 ** (count - 1), LONGEST_BACKOFF) * (0.75 + Math.random() / 4);
  return { milliseconds: Math.ceil(Math.max(asked, backoff)), retries };
}
