import {
  DEFAULT_LIMITS,
  type LimitChoices,
  type LimitName,
  type LimitsInForce,
  TurnLimits,
  toLimitChoices,
} from '../../../protocol/usage.ts';
import type { Database } from '../../store/database.ts';

/** In the database, null stands for the default limit and 0 for no limit. */
type StoredLimits = Record<LimitName, number | null>;

function toStored(choice: LimitChoices[LimitName]): number | null {
  return choice === 'default' ? null : (choice ?? 0);
}

/** Returns the task's own limits, or else the global ones. */
export function getTurnLimits(db: Database, task: string | null): LimitsInForce {
  const stored: StoredLimits =
    db.get<StoredLimits>('SELECT steps, tokens FROM turn_limits WHERE task = ?', task) ??
    JSON.parse(db.getSetting('limits') ?? '{"steps":null,"tokens":null}');
  const limit = (name: LimitName): number | null => (stored[name] ?? DEFAULT_LIMITS[name]) || null;
  const defaults = TurnLimits.keyof().options.filter((name) => stored[name] === null);
  return { steps: limit('steps'), tokens: limit('tokens'), ...(defaults.length > 0 && { defaults }) };
}

export function setTurnLimits(db: Database, task: string | null, change: Partial<LimitChoices>): LimitsInForce {
  if (change.steps === undefined && change.tokens === undefined) return getTurnLimits(db, task);
  const before = toLimitChoices(getTurnLimits(db, task));
  const { steps = before.steps, tokens = before.tokens } = change;
  const stored: StoredLimits = { steps: toStored(steps), tokens: toStored(tokens) };
  if (task) db.run('INSERT OR REPLACE INTO turn_limits VALUES (?, ?, ?)', task, stored.steps, stored.tokens);
  else db.saveSetting('limits', JSON.stringify(stored));
  if (!task) db.emit({ type: 'model/updated' });
  return getTurnLimits(db, task);
}
