import type { Database } from '../../store/database.ts';

/** What the host knows of the ACP session in a task's sandbox. */
export interface StoredSession {
  id: string;
  /** The chat position of the last message that it was sent. */
  sentThrough: number;
  /** The chat position up to which it is known to have saved everything. It lags behind while a prompt is open. */
  savedThrough: number;
  /** What it was last told about the task. */
  briefing: string;
}

/** Returns null if there is none, or if a rewind has taken its last message out of the chat. */
export function findSession(db: Database, task: string): StoredSession | null {
  const sql = `SELECT session AS id, position AS sentThrough, saved_through AS savedThrough, briefing
    FROM agent_sessions JOIN messages ON messages.id = message AND messages.task = ?1 WHERE agent_sessions.task = ?1`;
  return db.get<StoredSession>(sql, task) ?? null;
}

/** Call it before `message`, the last one of a prompt, is sent. */
export function saveSession(
  db: Database,
  task: string,
  message: string,
  { id, savedThrough, briefing }: Omit<StoredSession, 'sentThrough'>,
): void {
  db.run('INSERT OR REPLACE INTO agent_sessions VALUES (?, ?, ?, ?, ?)', task, id, message, savedThrough, briefing);
}

export function markSessionSaved(db: Database, task: string, position: number): void {
  db.run('UPDATE agent_sessions SET saved_through = ? WHERE task = ?', position, task);
}

/** The task's next turn opens a new session. */
export function forgetSession(db: Database, task: string): void {
  db.run('DELETE FROM agent_sessions WHERE task = ?', task);
}
