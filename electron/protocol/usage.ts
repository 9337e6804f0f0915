import * as z from 'zod';
import type { EffortInForce } from './effort.ts';
import { Failure } from './failure.ts';
import { MAX_AMOUNT, parseMoney } from './money.ts';
import type { Cost } from './prices.ts';

const Limit = z.int().min(1).nullable();

/** A turn is paused when it reaches one of these limits, counting its subagents. Null means no limit. */
export const TurnLimits = z.object({ steps: Limit, tokens: Limit });
export type TurnLimits = z.infer<typeof TurnLimits>;
export type LimitName = keyof TurnLimits;

/**
 * These limits hold if the user has set none. Every step sends the whole conversation again, so a long job of 500 steps
 * with 100,000 tokens each reads 50 million. Providers serve nearly all of that from their cache, at as little as a
 * tenth of the price. So the default limit weighs a cached token by `CACHED_TOKEN_WEIGHT`, which puts that job near 8
 * million.
 */
export const DEFAULT_LIMITS = { steps: 1000, tokens: 20_000_000 } as const;
export const CACHED_TOKEN_WEIGHT = 0.1;

/** `defaults` names the limits on steps and tokens that the user has not set, if there are any. */
export interface LimitsInForce extends TurnLimits {
  /** The limit in US dollars. There is none unless the user sets one. */
  cost: number | null;
  defaults?: (keyof TurnLimits)[];
}

const LimitChoice = z.union([Limit, z.literal('default')]);

/**
 * The user sets each limit to a number, to null or to `default`. A task's default for `cost` is the limit of all tasks.
 */
export const LimitChoices = z.object({
  steps: LimitChoice,
  tokens: LimitChoice,
  cost: z.union([z.number().positive().max(MAX_AMOUNT).nullable(), z.literal('default')]),
});
export type LimitChoices = z.infer<typeof LimitChoices>;

export function toLimitChoices(limits: LimitsInForce): LimitChoices {
  const choice = (name: LimitName): LimitChoices[LimitName] =>
    limits.defaults?.includes(name) ? 'default' : limits[name];
  return { steps: choice('steps'), tokens: choice('tokens'), cost: limits.cost };
}

/** Reads a limit on cost as a person types it: an amount, "none" or "default". */
export function parseCostLimit(text: string): LimitChoices['cost'] {
  const word = text.trim().toLowerCase();
  if (word === 'none') return null;
  if (word === 'default') return word;
  const usd = parseMoney(text);
  if (usd === 0) throw new Failure('usage', 'A limit must be above zero. For no limit, write "none".');
  return usd;
}

/** This counts the tokens and the money that a task has used. A rewind does not reduce the counts. */
export interface Usage {
  requests: number;
  input: number;
  /** The provider read this part of `input` from its cache. */
  cached: number;
  output: number;
  /** A server reported no count for some request, so the totals include an estimate. */
  estimated: boolean;
  cost: Cost;
  /** The part of `cost` that is from the turn in progress, or else from the last turn. */
  turnCost: Cost;
  /**
   * This is measured at the main agent's last reply. `assumed` means that the provider, the catalogue and the user
   * gave no size.
   */
  context: { used: number; size: number; assumed: boolean } | null;
}

/** This says why a turn is waiting for its model. With `retryAt`, a request failed and is retried at that time. */
export interface ModelWait {
  text: string;
  retryAt: number | null;
  /** A request is open, and nothing has come since the first of these times. It is given up at the second. */
  silence?: { since: number; until: number };
}

export function formatWaitTime(milliseconds: number): string {
  const seconds = Math.max(1, Math.ceil(milliseconds / 1000));
  return seconds > 90 ? `${Math.round(seconds / 60)} min` : `${seconds} s`;
}

/**
 * A task's conversation goes to this server. Nothing is sent while the stored server is `removed` or has `changed` its
 * address.
 */
export interface TaskServer {
  /** The name is null for an address that is not stored, such as one from a variable. */
  name: string | null;
  url: string;
  state: 'ready' | 'removed' | 'changed';
}

export function formatServerLabel({ name, url }: Pick<TaskServer, 'name' | 'url'>): string {
  return name ? `${name} (${url})` : url;
}

/** These fields of a task describe its use of the model. */
export interface ModelUse {
  /** The server is null for a local model, and until the task has been given one. */
  server: TaskServer | null;
  usage: Usage;
  limits: LimitsInForce;
  effort: EffortInForce;
  modelWait: ModelWait | null;
}

export function formatTokenCount(tokens: number): string {
  return tokens.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 });
}

export function getContextPercent({ used, size }: NonNullable<Usage['context']>): number {
  return Math.min(100, Math.round((100 * used) / size));
}
