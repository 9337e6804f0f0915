import type { Database } from '../database.ts';

/** An agent has needed the host on this card, and has not had the answer yet. */
export interface HostWait {
  action: string;
  agent: string;
}

export function listHostWaits(db: Database, task: string): (HostWait & { isPending: boolean })[] {
  const sql = `SELECT action, host_waits.agent, state FROM host_waits CROSS JOIN actions ON actions.id = action
    WHERE task = ? ORDER BY position`;
  return db
    .all<HostWait & { state: string }>(sql, task)
    .map(({ action, agent, state }) => ({ action, agent, isPending: state === 'pending' }));
}

/** Returns false if the wait was there already. */
export function addHostWait(db: Database, { action, agent }: HostWait): boolean {
  return db.run('INSERT OR IGNORE INTO host_waits VALUES (?, ?)', action, agent) > 0;
}

export function deleteHostWait(db: Database, { action, agent }: HostWait): void {
  db.run('DELETE FROM host_waits WHERE action = ? AND agent = ?', action, agent);
}
