import type { Database } from '../database.ts';

/** An event that the hook has not finished with. */
export interface QueuedEvent {
  id: number;
  /** This names the event for people. */
  about: string;
  /** This is the JSON for the hook's standard input. */
  input: string;
  isStarted: number;
}

/** The events of the items that were in the inbox when it was last looked at. */
export function listKnownEvents(db: Database): string[] {
  return db.column('SELECT event FROM hook_known_events');
}

export function updateKnownEvents(db: Database, added: readonly string[], gone: readonly string[]): void {
  for (const event of added) db.run('INSERT INTO hook_known_events VALUES (?)', event);
  for (const event of gone) db.run('DELETE FROM hook_known_events WHERE event = ?', event);
}

export function queueEvent(db: Database, about: string, input: string): void {
  db.run('INSERT INTO hook_queue (about, input) VALUES (?, ?)', about, input);
}

export function findOldestEvent(db: Database): QueuedEvent | undefined {
  return db.get('SELECT id, about, input, started AS isStarted FROM hook_queue ORDER BY id LIMIT 1');
}

export function countQueuedEvents(db: Database): number {
  return db.value('SELECT count(*) FROM hook_queue') ?? 0;
}

export function markEventStarted(db: Database, id: number): void {
  db.run('UPDATE hook_queue SET started = 1 WHERE id = ?', id);
}

export function deleteEvent(db: Database, id: number): void {
  db.run('DELETE FROM hook_queue WHERE id = ?', id);
}

export function clearQueue(db: Database): void {
  db.run('DELETE FROM hook_queue');
}
