import { Failure } from '../../../protocol/failure.ts';
import type { RunCause, ScheduleInput, SchedulePause } from '../../../protocol/schedules.ts';
import type { Database } from '../database.ts';

/** What the task of each run is made with. */
export interface RunSettings extends Omit<ScheduleInput, 'name' | 'prompt' | 'cron' | 'watch' | 'server'> {
  /** The address of the model's server, and the id of the stored server that had it. Runs send nowhere else. */
  destination?: { server: string | null; url: string };
}

/** A request for a run that has not begun yet. */
export interface DueRun {
  cause: RunCause;
  at: number;
}

/** What the user chooses about a schedule. */
export interface ScheduleTerms {
  name: string;
  prompt: string;
  cron: string | null;
  watch: string | null;
  settings: RunSettings;
}

export interface ScheduleRecord extends ScheduleTerms {
  id: string;
  pause: SchedulePause | null;
  /** Every set time up to this one has been dealt with. */
  checkedAt: number;
  due: DueRun | null;
  failures: number;
  createdAt: number;
}

type Row = Omit<ScheduleRecord, 'settings' | 'pause' | 'due'> & Record<'settings' | 'pause' | 'due', string | null>;
type ScheduleFields = Omit<ScheduleRecord, 'id' | 'createdAt' | 'checkedAt'> & { checked_at: number };

const SELECT = `SELECT id, name, prompt, cron, watch, settings, pause, checked_at AS checkedAt, due, failures,
  created_at AS createdAt FROM schedules WHERE NOT removed`;

function toRecord(row: Row): ScheduleRecord {
  const [settings, pause, due] = [row.settings, row.pause, row.due].map((json) => JSON.parse(json ?? 'null'));
  return { ...row, settings, pause, due };
}

/** Oldest first. */
export function listSchedules(db: Database): ScheduleRecord[] {
  return db.all<Row>(`${SELECT} ORDER BY rowid`).map(toRecord);
}

export function findSchedule(db: Database, id: string): ScheduleRecord | undefined {
  const row = db.get<Row>(`${SELECT} AND id = ?`, id);
  return row && toRecord(row);
}

export function getSchedule(db: Database, id: string): ScheduleRecord {
  const record = findSchedule(db, id);
  if (!record) throw new Failure('not_found', `There is no schedule ${id}. "guesthouse schedules" lists them.`);
  return record;
}

/** The schedules that were paused by something other than the user, until the user has seen that. */
export function listUnseenPauses(db: Database): ScheduleRecord[] {
  return db.all<Row>(`${SELECT} AND pause ->> 'by' != 'user' AND pause ->> 'at' IS NOT seen_pause`).map(toRecord);
}

export function markPauseSeen(db: Database, id: string): void {
  db.run("UPDATE schedules SET seen_pause = pause ->> 'at' WHERE id = ?", id);
}

export function countActiveSchedules(db: Database): number {
  return db.value<number>('SELECT count(*) FROM schedules WHERE NOT removed AND pause IS NULL') ?? 0;
}

export function insertSchedule(db: Database, id: string, terms: ScheduleTerms, now: number): void {
  const { name, prompt, cron, watch, settings } = terms;
  const sql = `INSERT INTO schedules (id, name, prompt, cron, watch, settings, checked_at, created_at)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?)`;
  db.run(sql, id, name, prompt, cron, watch, JSON.stringify(settings), now, now);
  db.emit({ type: 'schedules/updated' });
}

export function updateSchedule(db: Database, id: string, fields: Partial<ScheduleFields>): void {
  const assignments = Object.keys(fields).map((column) => `${column} = ?`);
  const values = Object.values(fields).map((value) =>
    value !== null && typeof value === 'object' ? JSON.stringify(value) : value,
  );
  db.run(`UPDATE schedules SET ${assignments.join(', ')} WHERE id = ?`, ...values, id);
  db.emit({ type: 'schedules/updated' });
}

/** Asks an active schedule for a run. Requests that come before that run begins become one, with the first's cause. */
export function requestRun(db: Database, id: string, due: DueRun): void {
  const sql = 'UPDATE schedules SET due = ? WHERE id = ? AND due IS NULL AND pause IS NULL AND NOT removed';
  if (db.run(sql, JSON.stringify(due), id) > 0) db.emit({ type: 'schedules/updated' });
}

export function markScheduleRemoved(db: Database, id: string): void {
  const sql = `UPDATE schedules SET removed = 1, prompt = '', cron = NULL, watch = NULL, settings = '{}', due = NULL
    WHERE id = ?`;
  db.run(sql, id);
  db.emit({ type: 'schedules/updated' });
}

/** Deletes the removed schedules that have no task left, with their rules. */
export function deleteRemovedSchedules(db: Database): void {
  const sql =
    'DELETE FROM schedules WHERE removed AND id NOT IN (SELECT schedule FROM schedule_runs WHERE task NOTNULL)';
  if (db.run(sql) > 0) db.emit({ type: 'rules/updated' });
}
