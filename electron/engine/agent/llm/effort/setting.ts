import { Effort, type EffortChoice, type EffortInForce } from '../../../../protocol/effort.ts';
import type { Database } from '../../../store/database.ts';

/** Returns the task's own reasoning effort, or else that of all tasks. */
export function getEffort(db: Database, task: string | null): EffortInForce {
  const own = db.value<string>('SELECT effort FROM task_efforts WHERE task = ?', task);
  return { level: Effort.catch('auto').parse(own ?? db.getSetting('effort')), isDefault: !own };
}

export function setEffort(db: Database, task: string | null, choice: EffortChoice): void {
  if (!task) {
    db.saveSetting('effort', choice === 'default' ? 'auto' : choice);
    db.emit({ type: 'model/updated' });
  } else if (choice === 'default') db.run('DELETE FROM task_efforts WHERE task = ?', task);
  else db.run('INSERT OR REPLACE INTO task_efforts VALUES (?, ?)', task, choice);
}
