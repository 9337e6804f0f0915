import type { Cost } from '../../../protocol/prices.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import type { Usage } from '../../../protocol/usage.ts';
import type { Database } from '../../store/database.ts';
import type { Billing } from '../llm/billing.ts';
import type { Model } from '../llm/models.ts';
import { priceRequest } from '../llm/pricing.ts';
import type { ReplyUsage, TokenCounts } from '../llm/reply.ts';
import { estimateTokens } from '../llm/tokens.ts';

/**
 * This applies until a server has counted a request. Code takes more tokens than the prose that our estimate assumes.
 */
const DEFAULT_TOKEN_RATIO = 1.15;

/** SQL that is true if a request's reply is still in the chat: it is not a summary, and was not rewound. */
const IN_CHAT = 'EXISTS (SELECT 1 FROM messages WHERE id = usage.message AND task = usage.task)';

/** The task, turn and agent that a request is counted against. */
export interface UsageOwner {
  task: string;
  turn: number;
  agent: string;
}

interface TokenCost {
  spent: number;
  largestRecent: number;
}

/** What one request is charged by. */
export interface CountedRequest {
  model: Model;
  /** Our own count of the input. */
  estimatedTokens: number;
  tokens: TokenCounts;
  /** Whether any of `tokens` is our estimate and not the server's count. */
  isEstimated: boolean;
  billing: Billing;
}

/** Records one request with its cost, which no later price changes. It counts as a step if it has a `message`. */
export function recordRequest(
  db: Database,
  { task, turn, agent }: UsageOwner,
  { model, estimatedTokens, tokens, isEstimated, billing }: CountedRequest,
  message: string | null,
): void {
  const cost = priceRequest(model.pricing, tokens, billing);
  db.run(
    `INSERT INTO usage (task, turn, agent, message, model, input, cached, output, guess, estimated, size, assumed, cost,
     price_source) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    ...[task, turn, agent, message, model.id, tokens.input, tokens.cached, tokens.output],
    ...[estimatedTokens, Number(isEstimated), model.contextSize, Number(model.assumed)],
    ...[cost?.usd ?? null, cost?.source ?? null],
  );
}

/**
 * Records the request behind a reply. `message` is null for a summary or a reply that was not kept, and
 * `estimatedTokens` stands in if the server gave no counts.
 */
export function recordUsage(
  db: Database,
  owner: UsageOwner,
  { model, estimatedTokens, reply }: { model: Model; estimatedTokens: number; reply: ReplyUsage },
  message: string | null,
): void {
  const tokens = reply.tokens ?? { input: estimatedTokens, cached: 0, output: estimateTokens(reply.parts) };
  const counted = { model, estimatedTokens, tokens, isEstimated: !reply.tokens, billing: reply.billing };
  recordRequest(db, owner, counted, message);
}

/** Adds up the cost of one turn or, if `turn` is null, of the whole task. */
export function sumCost(db: Database, task: string, turn: number | null): Cost {
  const { usd, unpriced, listed } = db.get<{ usd: number; unpriced: number; listed: number }>(
    `SELECT round(total(cost), 9) AS usd, total(cost IS NULL) AS unpriced, total(price_source = 'list') AS listed
     FROM usage WHERE task = ?1 AND (?2 IS NULL OR turn = ?2)`,
    ...[task, turn],
  ) ?? { usd: 0, unpriced: 0, listed: 0 };
  return { usd: usd === 0 && unpriced > 0 ? null : usd, unpriced, listPrice: listed > 0 };
}

/** Returns the most that any of the task's `recent` latest requests cost, in US dollars. */
export function getLargestRecentCost(db: Database, task: string, recent: number): number {
  const sql = 'SELECT max(cost) FROM (SELECT cost FROM usage WHERE task = ? ORDER BY rowid DESC LIMIT +?)';
  return db.value<number>(sql, task, recent) ?? 0;
}

/** The latest turn may have made no request, and a task from before format 6 has only its requests to tell by. */
function findLatestTurn(db: Database, task: string): number {
  const sql = `SELECT max(turn) FROM (SELECT turn FROM usage WHERE task = ?1
    UNION ALL SELECT last_turn FROM tasks WHERE id = ?1)`;
  return db.value<number>(sql, task) ?? 0;
}

export function getTaskUsage(db: Database, task: string): Usage {
  const totals = db.get<Record<'requests' | 'input' | 'cached' | 'output' | 'estimated', number>>(
    `SELECT count(*) AS requests, total(input) AS input, total(cached) AS cached, total(output) AS output,
     total(estimated) AS estimated FROM usage WHERE task = ?`,
    task,
  ) ?? { requests: 0, input: 0, cached: 0, output: 0, estimated: 0 };
  const last = db.get<{ used: number; size: number; assumed: number }>(
    `SELECT input + output AS used, size, assumed FROM usage
     WHERE task = ? AND agent = ? AND ${IN_CHAT} ORDER BY rowid DESC LIMIT 1`,
    ...[task, MAIN_AGENT],
  );
  return {
    ...totals,
    estimated: totals.estimated > 0,
    cost: sumCost(db, task, null),
    turnCost: sumCost(db, task, findLatestTurn(db, task)),
    context: last ? { ...last, assumed: last.assumed > 0 } : null,
  };
}

/** Returns how many tokens the server last counted for each one that we estimated. */
export function getTokenRatio(db: Database, { task, agent }: UsageOwner, model: string): number {
  const ratio = db.value<number>(
    `SELECT 1.0 * input / guess AS ratio FROM usage
     WHERE task = ? AND agent = ? AND model = ? AND ${IN_CHAT} AND NOT estimated ORDER BY rowid DESC LIMIT 1`,
    ...[task, agent, model],
  );
  // The ratio is clamped, since a server that silently truncates a request counts only what it kept.
  return Math.min(3, Math.max(0.8, ratio ?? DEFAULT_TOKEN_RATIO));
}

export function countStepsInTurn(db: Database, { task, turn }: Omit<UsageOwner, 'agent'>): number {
  const sql = 'SELECT count(message) FROM usage WHERE task = ? AND turn = ?';
  return db.value(sql, task, turn) ?? 0;
}

/**
 * Returns the tokens that a turn has used, and the most that any of the task's `recent` latest requests used. A cached
 * token counts as `cachedShare` of a token.
 */
export function measureTokenCost(
  db: Database,
  { task, turn }: Omit<UsageOwner, 'agent'>,
  cachedShare: number,
  recent: number,
): TokenCost {
  // A server may report more cached tokens than input tokens.
  const weight = 'input + output - ?1 * min(cached, input)';
  const sql = `SELECT (SELECT total(${weight}) FROM usage WHERE task = ?2 AND turn = ?3) AS spent,
    (SELECT coalesce(max(${weight}), 0) FROM (SELECT * FROM usage WHERE task = ?2 ORDER BY rowid DESC LIMIT +?4)) AS largestRecent`;
  return db.get<TokenCost>(sql, 1 - cachedShare, task, turn, recent) ?? { spent: 0, largestRecent: 0 };
}
