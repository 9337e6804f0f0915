import { type Database, newId } from '../database.ts';

/** The end of a task's last turn. How it ended is in the task's own row. */
export interface TurnEndingRecord {
  id: string;
  task: string;
  at: number;
}

const SELECT = 'SELECT turn_endings.id, task, ended_at AS at FROM turn_endings';

export function saveTurnEnding(db: Database, task: string, isSeen: boolean): void {
  db.run('INSERT OR REPLACE INTO turn_endings VALUES (?, ?, ?, ?)', task, newId('e'), Date.now(), Number(isSeen));
}

export function findTurnEnding(db: Database, task: string): TurnEndingRecord | undefined {
  return db.get(`${SELECT} WHERE task = ?`, task);
}

/** An ending no longer counts once a new turn or a rewind has taken the task's outcome away. */
export function listUnseenEndings(db: Database): TurnEndingRecord[] {
  return db.all(`${SELECT} JOIN tasks ON tasks.id = task WHERE NOT seen AND outcome NOTNULL AND trash IS NULL`);
}

export function markEndingSeen(db: Database, task: string): void {
  db.run('UPDATE turn_endings SET seen = 1 WHERE task = ? AND NOT seen', task);
}
