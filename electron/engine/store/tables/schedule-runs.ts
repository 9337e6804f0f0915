import type { ScheduleRun } from '../../../protocol/schedules.ts';
import type { Problem, Task, TurnOutcome } from '../../../protocol/task.ts';
import type { Database } from '../database.ts';
import type { DueRun } from './schedules.ts';

/** Unlike in a `ScheduleRun`, `task` may be in the trash. */
export type RunRecord = Omit<ScheduleRun, 'state'>;

type Row = Omit<RunRecord, 'problem'> & { problem: string | null };

const LISTED_RUNS = 100;

/** Newest first. */
function selectRuns(db: Database, condition: string, values: (string | number)[] = [], limit = -1): RunRecord[] {
  const sql = `SELECT id, schedule, task, cause, due_at AS dueAt, started_at AS startedAt, outcome, problem
    FROM schedule_runs WHERE ${condition} ORDER BY id DESC LIMIT +?`;
  return db.all<Row>(sql, ...values, limit).map((row) => ({ ...row, problem: JSON.parse(row.problem ?? 'null') }));
}

export function listRuns(db: Database, schedule: string, limit = LISTED_RUNS): RunRecord[] {
  return selectRuns(db, 'schedule = ?', [schedule], limit);
}

/** The tasks that were archived because their runs changed nothing, and still are. Newest first. */
export function listUnchangedTasks(db: Database, schedule: string): string[] {
  const sql = `SELECT task FROM schedule_runs JOIN tasks ON tasks.id = task
    WHERE schedule = ? AND unchanged AND archived AND trash IS NULL ORDER BY schedule_runs.id DESC`;
  return db.column(sql, schedule);
}

/** Finds a task of the schedule that is in a turn, or is about to begin its first. */
export function findTaskAtWork(db: Database, schedule: string): string | undefined {
  const sql = `SELECT task FROM schedule_runs JOIN tasks ON tasks.id = task
    WHERE schedule = ? AND trash IS NULL AND (turn NOTNULL OR schedule_runs.outcome IS NULL)`;
  return db.value(sql, schedule);
}

/** The runs of all schedules that have not ended, or have yet to be tidied. */
export function listUnsettledRuns(db: Database): RunRecord[] {
  return selectRuns(db, 'NOT tidied');
}

/** Newest first. */
export function listCompletedRuns(db: Database, schedule: string): RunRecord[] {
  return selectRuns(db, "schedule = ? AND outcome = 'complete'", [schedule]);
}

export function getRunNews(db: Database, task: string): string | null {
  return db.value('SELECT news FROM schedule_runs WHERE task = ?', task) ?? null;
}

export function setRunNews(db: Database, task: string, news: string): void {
  db.run('UPDATE schedule_runs SET news = ? WHERE task = ?', news, task);
}

export function findRunOfTask(db: Database, task: string): RunRecord | undefined {
  return selectRuns(db, 'task = ?', [task])[0];
}

/** It answers for a removed schedule too. */
export function findTaskSchedule(db: Database, task: string): Task['schedule'] {
  const sql = 'SELECT schedules.id, name FROM schedule_runs JOIN schedules ON schedules.id = schedule WHERE task = ?';
  const row = db.get<{ id: string; name: string }>(sql, task);
  return row ? { ...row } : null;
}

/** Returns the id of the new run. */
export function insertRun(db: Database, schedule: string, task: string | null, due: DueRun, now: number): number {
  const sql =
    'INSERT INTO schedule_runs (schedule, task, cause, due_at, started_at) VALUES (?, ?, ?, ?, ?) RETURNING id';
  const id = db.value<number>(sql, schedule, task, due.cause, due.at, now) as number;
  db.emit({ type: 'schedules/updated' });
  return id;
}

export function endRun(db: Database, id: number, outcome: TurnOutcome, problem: Problem | null): void {
  const sql = 'UPDATE schedule_runs SET outcome = ?1, problem = ?2, unseen = task IS NULL AND ?2 NOTNULL WHERE id = ?3';
  db.run(sql, outcome, problem && JSON.stringify(problem), id);
  db.emit({ type: 'schedules/updated' });
}

/** The runs that could not start, until the user has seen that. */
export function listUnseenFailedStarts(db: Database): RunRecord[] {
  return selectRuns(db, 'unseen');
}

export function markRunSeen(db: Database, id: number): void {
  db.run('UPDATE schedule_runs SET unseen = 0 WHERE id = ?', id);
}

export function markRunTidied(db: Database, id: number): void {
  db.run('UPDATE schedule_runs SET tidied = 1 WHERE id = ?', id);
}

export function markRunUntidied(db: Database, id: number): void {
  db.run('UPDATE schedule_runs SET tidied = 0 WHERE id = ?', id);
}

export function setRunUnchanged(db: Database, task: string, isUnchanged: boolean): void {
  db.run('UPDATE schedule_runs SET unchanged = ? WHERE task = ?', Number(isUnchanged), task);
}

/** Of the runs that have no task, it forgets what they were told, and deletes those that are too old to be listed. */
export function pruneRuns(db: Database): void {
  db.run('UPDATE schedule_runs SET news = NULL WHERE task IS NULL AND news NOTNULL');
  const sql = `DELETE FROM schedule_runs WHERE task IS NULL AND id IN (SELECT id FROM
    (SELECT id, row_number() OVER (PARTITION BY schedule ORDER BY id DESC) AS age FROM schedule_runs) WHERE age > ?)`;
  db.run(sql, LISTED_RUNS);
}
