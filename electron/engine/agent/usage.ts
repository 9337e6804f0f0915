import { Failure } from '../../protocol/failure.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { MAIN_AGENT } from '../../protocol/task.ts';
import type { TurnLimits, Usage } from '../../protocol/usage.ts';
import type { Database } from '../store/database.ts';
import type { Model } from './models.ts';
import type { Reply } from './reply.ts';
import { tokensIn } from './tokens.ts';

/** Until a server has counted a request. Code takes more tokens than the prose that our guess is made for. */
const USUAL_RATIO = 1.15;

/** The request's reply is still in the task's chat: it is no summary, and was not rewound. */
const IN_CHAT = 'EXISTS (SELECT 1 FROM messages WHERE id = usage.message AND task = usage.task)';

/** Whose request it is. */
export interface Spender {
  task: string;
  turn: number;
  agent: string;
}

/** `message` is null for a summary. `guess` is our own count of the request. */
export function recordUsage(
  db: Database,
  { task, turn, agent }: Spender,
  { model, guess, reply }: { model: Model; guess: number; reply: Reply },
  message: string | null,
): void {
  const { input, cached, output } = reply.tokens ?? { input: guess, cached: 0, output: tokensIn(reply.parts) };
  db.run(
    'INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)',
    ...[task, turn, agent, message, model.id, input, cached, output],
    ...[guess, Number(!reply.tokens), model.size, Number(model.assumed)],
  );
}

export function usageOf(db: Database, task: string): Usage {
  const totals = db.get<Record<Exclude<keyof Usage, 'context'>, number>>(
    `SELECT count(*) AS requests, total(input) AS input, total(cached) AS cached, total(output) AS output,
     total(estimated) AS estimated FROM usage WHERE task = ?`,
    task,
  ) ?? { requests: 0, input: 0, cached: 0, output: 0, estimated: 0 };
  const last = db.get<{ used: number; size: number; assumed: number }>(
    `SELECT input + output AS used, size, assumed FROM usage
     WHERE task = ? AND agent = ? AND ${IN_CHAT} ORDER BY rowid DESC LIMIT 1`,
    ...[task, MAIN_AGENT],
  );
  return { ...totals, estimated: totals.estimated > 0, context: last ? { ...last, assumed: last.assumed > 0 } : null };
}

/** How many tokens the server last counted for each one of our guess. */
export function ratioFor(db: Database, { task, agent }: Spender, model: string): number {
  const last = db.get<{ ratio: number }>(
    `SELECT 1.0 * input / guess AS ratio FROM usage
     WHERE task = ? AND agent = ? AND model = ? AND ${IN_CHAT} AND NOT estimated ORDER BY rowid DESC LIMIT 1`,
    ...[task, agent, model],
  );
  // A server that cuts a request off without a word counts only what it kept.
  return Math.min(3, Math.max(0.8, last?.ratio ?? USUAL_RATIO));
}

export function spentInTurn(db: Database, { task, turn }: Spender): { steps: number; tokens: number } {
  const sql = 'SELECT count(message) AS steps, total(input + output) AS tokens FROM usage WHERE task = ? AND turn = ?';
  return db.get(sql, task, turn) ?? { steps: 0, tokens: 0 };
}

/** A task's own, or else those of all tasks. */
export function limitsOf(db: Database, task: string | null): TurnLimits {
  const own = db.get<TurnLimits>('SELECT steps, tokens FROM turn_limits WHERE task = ?', task);
  return own ? { ...own } : JSON.parse(db.setting('limits') ?? '{"steps":null,"tokens":null}');
}

export function setLimits(db: Database, task: string | null, { steps, tokens }: Partial<TurnLimits>): TurnLimits {
  const before = limitsOf(db, task);
  if (steps === undefined && tokens === undefined) return before;
  const limits = {
    steps: steps === undefined ? before.steps : steps,
    tokens: tokens === undefined ? before.tokens : tokens,
  };
  if (task) db.run('INSERT OR REPLACE INTO turn_limits VALUES (?, ?, ?)', task, limits.steps, limits.tokens);
  else db.saveSetting('limits', JSON.stringify(limits));
  if (!task) db.emit({ type: 'model/updated' });
  return limits;
}

/** Throws before a request that the limits do not allow. `own` is the number of steps that this agent has taken. */
export function checkLimits(db: Database, spender: Spender, own: number): void {
  const { steps, tokens } = limitsOf(db, spender.task);
  const spent = spentInTurn(db, spender);
  const paused = 'so it was paused. Send a message to let it go on.';
  if (steps === null && own >= LIMITS.stepsPerAgent)
    throw new Failure('step_limit', `The agent has taken ${own} steps in one turn, ${paused}`);
  if (steps !== null && spent.steps >= steps)
    throw new Failure(
      'step_limit',
      `The turn has reached your limit of ${steps} step${steps > 1 ? 's' : ''}, ${paused}`,
    );
  if (tokens !== null && spent.tokens >= tokens) {
    const [used, limit] = [spent.tokens, tokens].map((count) => count.toLocaleString('en'));
    throw new Failure('token_limit', `The turn has used ${used} tokens and your limit is ${limit}, ${paused}`);
  }
}
