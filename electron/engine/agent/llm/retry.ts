import { Failure } from '../../../protocol/failure.ts';
import type { ProviderError } from './providers/errors.ts';

/** This many retries give a provider about three minutes to come back. */
export const MAX_RETRIES = 8;
/** A server that has not answered once in this turn is more likely off than busy, so it gets fewer retries. */
const FIRST_CONTACT_RETRIES = 2;
const MAX_BACKOFF_FACTOR = 60;
const MAX_WAIT_MS = 15 * 60_000;

export interface RetryTiming {
  /** The first delay. Each later delay is twice the one before. */
  backoffMs: number;
  stallMs?: number;
}

export const DEFAULT_RETRY_TIMING: RetryTiming = { backoffMs: 1000 };

/**
 * Each silence takes minutes, so it is retried only once, and only if the model has spoken in this turn. The connection
 * may then have been lost, as in a change of network.
 */
function countRetries({ silence, remedy }: ProviderError, hasAnswered: boolean): number {
  if (silence) return hasAnswered || silence === 'midway' ? 1 : 0;
  return remedy === 'reconnect' && !hasAnswered ? FIRST_CONTACT_RETRIES : MAX_RETRIES;
}

/**
 * Throws if it is time to give up after the `count`th failure in a row, and otherwise returns the number of retries. The
 * caller counts silences apart from other failures.
 */
export function checkMayRetry(error: ProviderError, count: number, hasAnswered: boolean): number {
  const retries = countRetries(error, hasAnswered);
  if (count <= retries) return retries;
  throw new Failure(error.code, count > 1 ? `${error.message} It was tried ${count} times.` : error.message);
}

/** Returns the delay after the `count`th failure in a row. Throws when it is time to give up. */
export function getRetryDelay(
  error: ProviderError,
  count: number,
  { backoffMs, hasAnswered }: { backoffMs: number; hasAnswered: boolean },
): { milliseconds: number; retries: number } {
  const retries = checkMayRetry(error, count, hasAnswered);
  const asked = error.waitMs ?? 0;
  if (asked > MAX_WAIT_MS) {
    throw new Failure(
      error.code,
      `${error.shortMessage}. The provider asks for a wait of ${Math.ceil(asked / 60_000)} minutes. Retry then, or choose another model.`,
    );
  }
  // The jitter keeps subagents that failed together from retrying together.
  const backoff = backoffMs * Math.min(2 ** (count - 1), MAX_BACKOFF_FACTOR) * (0.75 + Math.random() / 4);
  return { milliseconds: Math.ceil(Math.max(asked, backoff)), retries };
}
