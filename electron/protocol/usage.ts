import { z } from 'zod';

const Limit = z.int().min(1).nullable();

/** Where one turn is paused, its subagents included. Null is no limit. */
export const TurnLimits = z.object({ steps: Limit, tokens: Limit });
export type TurnLimits = z.infer<typeof TurnLimits>;

/** What a task has used, in tokens. A rewind does not take any back. */
export const Usage = z.object({
  requests: z.number(),
  input: z.number(),
  /** The part of `input` that the provider read from its cache. */
  cached: z.number(),
  output: z.number(),
  /** A server gave no count for some request, so that one is a guess. */
  estimated: z.boolean(),
  /** As of the main agent's last reply. `assumed`: neither the provider nor the user has given the size. */
  context: z.object({ used: z.number(), size: z.number(), assumed: z.boolean() }).nullable(),
});
export type Usage = z.infer<typeof Usage>;

/** Why a turn is waiting for its model. With `retryAt`, a request failed and is made again at that time. */
export const ModelWait = z.object({ text: z.string(), retryAt: z.number().nullable() });
export type ModelWait = z.infer<typeof ModelWait>;

/** The part of a task that tells of its use of the model. */
export const ModelUse = z.object({ usage: Usage, limits: TurnLimits, modelWait: ModelWait.nullable() });
export type ModelUse = z.infer<typeof ModelUse>;

export function shortCount(tokens: number): string {
  return tokens.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 });
}

export function percentFull({ used, size }: NonNullable<Usage['context']>): number {
  return Math.min(100, Math.round((100 * used) / size));
}
