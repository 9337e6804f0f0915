import {
  DEFAULT_LIMITS,
  type LimitChoices,
  type LimitName,
  type LimitsInForce,
  TurnLimits,
  toLimitChoices,
} from '../../../protocol/usage.ts';
import type { Database } from '../../store/database.ts';
import { findTask } from '../../store/tables/tasks.ts';

/** In the database, null stands for the default limit and 0 for no limit. */
type StoredLimits = Record<LimitName, number | null>;

function toStored(choice: LimitChoices[LimitName]): number | null {
  return choice === 'default' ? null : (choice ?? 0);
}

/**
 * Returns the task's own limit on cost, or else the global one. It is stored apart from the other limits, so that a task
 * with a limit of its own on steps is still held to a global limit on cost.
 */
export function getCostLimit(db: Database, task: string | null): number | null {
  const own = db.get<{ usd: number | null }>('SELECT usd FROM cost_limits WHERE task = ?', task);
  return own ? own.usd : JSON.parse(db.getSetting('cost limit') ?? 'null');
}

function setCostLimit(db: Database, task: string | null, choice: LimitChoices['cost']): void {
  if (!task) db.saveSetting('cost limit', JSON.stringify(choice === 'default' ? null : choice));
  else if (choice === 'default') db.run('DELETE FROM cost_limits WHERE task = ?', task);
  else db.run('INSERT OR REPLACE INTO cost_limits VALUES (?, ?)', task, choice);
}

/** Returns the task's own limits, or else the global ones. With a subscription, the engine sees no requests to limit. */
export function getTurnLimits(db: Database, task: string | null): LimitsInForce {
  if (task && findTask(db, task)?.agent?.subscription) return { steps: null, tokens: null, cost: null };
  const stored: StoredLimits =
    db.get<StoredLimits>('SELECT steps, tokens FROM turn_limits WHERE task = ?', task) ??
    JSON.parse(db.getSetting('limits') ?? '{"steps":null,"tokens":null}');
  const limit = (name: LimitName): number | null => (stored[name] ?? DEFAULT_LIMITS[name]) || null;
  const defaults = TurnLimits.keyof().options.filter((name) => stored[name] === null);
  const cost = getCostLimit(db, task);
  return { steps: limit('steps'), tokens: limit('tokens'), cost, ...(defaults.length > 0 && { defaults }) };
}

function setCountLimits(db: Database, task: string | null, change: Partial<LimitChoices>): void {
  const before = toLimitChoices(getTurnLimits(db, task));
  const { steps = before.steps, tokens = before.tokens } = change;
  const stored: StoredLimits = { steps: toStored(steps), tokens: toStored(tokens) };
  if (task) db.run('INSERT OR REPLACE INTO turn_limits VALUES (?, ?, ?)', task, stored.steps, stored.tokens);
  else db.saveSetting('limits', JSON.stringify(stored));
}

export function setTurnLimits(db: Database, task: string | null, change: Partial<LimitChoices>): LimitsInForce {
  if (Object.values(change).every((choice) => choice === undefined)) return getTurnLimits(db, task);
  db.transaction(() => {
    if (change.steps !== undefined || change.tokens !== undefined) setCountLimits(db, task, change);
    if (change.cost !== undefined) setCostLimit(db, task, change.cost);
    if (!task) db.emit({ type: 'model/updated' });
  });
  return getTurnLimits(db, task);
}
