import { Failure } from '../../../protocol/failure.ts';
import type { Mode } from '../../../protocol/modes.ts';
import type { Isolation, Problem, Task, TaskAgent, TurnOutcome } from '../../../protocol/task.ts';
import { type Database, newId } from '../database.ts';
import { isTaskInTrash } from './trash.ts';

// Besides the tasks that users see, the table `tasks` has three kinds of hidden rows: drafts, which are prepared while
// the user types; removed tasks, whose `trash` is set; and holders (see `addHolder`).

const IS_LISTED = 'NOT draft AND trash IS NULL';
const HOLDER_PREFIX = 'h';

export interface TaskRecord
  extends Pick<
    Task,
    | 'id'
    | 'project'
    | 'title'
    | 'archived'
    | 'mode'
    | 'planning'
    | 'agent'
    | 'model'
    | 'isolation'
    | 'outcome'
    | 'error'
    | 'createdAt'
  > {
  /** The chat position at which the turn in progress began. Null between turns. */
  turn: number | null;
}

type TaskRow = Omit<TaskRecord, 'archived' | 'planning' | 'agent' | 'error'> & {
  archived: number;
  planning: number;
  agent: string | null;
  error: string | null;
};

/** The columns that `updateTask` can set. */
interface TaskFields {
  project: string;
  title: string;
  archived: boolean;
  draft: boolean;
  mode: Mode;
  planning: boolean;
  agent: TaskAgent | null;
  model: string | null;
  isolation: Isolation;
  turn: null;
  outcome: TurnOutcome | null;
  error: Problem | null;
  /** The trash entry that holds the task. */
  trash: string | null;
  created_at: number;
  /** The sandbox's disk may hold changes that the host has not seen. */
  uncollected: boolean;
  /** A command, a terminal or a file tool has worked in the present sandbox. */
  used: boolean;
  /** The present sandbox has held the token of an agent's sign-in. */
  signed_in: boolean;
  /** Files in the sandbox outside the copies, as of its last stop. Null when they are unknown. */
  loose_files: readonly string[] | null;
}

/** Where a task's model requests go. */
export interface TaskDestination {
  model: string | null;
  url: string | null;
  /** The id of a stored model server. */
  server: string | null;
  /** 1 when an upgrade could not tell which address the task had used. */
  unsure: number;
}

export interface SandboxUse {
  hasUncollected: boolean;
  isUsed: boolean;
  isSignedIn: boolean;
  looseFiles: string[] | null;
}

function toColumn(value: TaskFields[keyof TaskFields]): string | number | null {
  if (typeof value === 'boolean') return Number(value);
  return value !== null && typeof value === 'object' ? JSON.stringify(value) : value;
}

function selectIds(db: Database, condition: string, ...values: string[]): string[] {
  const sql = `SELECT id FROM tasks WHERE ${condition} ORDER BY rowid DESC`;
  return db.column(sql, ...values);
}

/** Undefined for a task in the trash too. */
export function findTask(db: Database, id: string): TaskRecord | undefined {
  const sql = `SELECT id, project, title, archived, mode, planning, agent, model, isolation, turn, outcome, error,
    created_at AS createdAt FROM tasks WHERE id = ? AND trash IS NULL`;
  const row = db.get<TaskRow>(sql, id);
  return (
    row && {
      ...row,
      archived: row.archived === 1,
      planning: row.planning === 1,
      agent: JSON.parse(row.agent ?? 'null'),
      error: JSON.parse(row.error ?? 'null'),
    }
  );
}

/** Throws `not_found` for an unknown task, and for a task in the trash. */
export function getTask(db: Database, id: string): TaskRecord {
  const record = findTask(db, id);
  if (record) return record;
  const hint = isTaskInTrash(db, id)
    ? `It was removed, and "guesthouse trash restore ${id}" brings it back.`
    : '"guesthouse tasks" lists them.';
  throw new Failure('not_found', `There is no task ${id}. ${hint}`);
}

export function isInTurn(db: Database, id: string): boolean {
  return getTask(db, id).turn !== null;
}

export function isDraft(db: Database, id: string): boolean {
  return selectIds(db, 'id = ? AND draft', id).length > 0;
}

/** Hidden rows count too. */
export function hasTaskRow(db: Database, id: string): boolean {
  return selectIds(db, 'id = ?', id).length > 0;
}

/** The ids of all rows, hidden ones included. */
export function listTaskRows(db: Database): string[] {
  return selectIds(db, 'TRUE');
}

/** With drafts and removed tasks, but without holders, which have no sandbox. */
export function listTasksOfIsolation(db: Database, isolation: Isolation): string[] {
  return selectIds(db, 'isolation = ? AND id NOT GLOB ?', isolation, `${HOLDER_PREFIX}_*`);
}

/** The ids of the tasks that users see, newest first. */
export function listTasks(db: Database): string[] {
  return selectIds(db, IS_LISTED);
}

/** Lists the tasks of every kind whose turn has begun and not ended. */
export function listTasksInTurn(db: Database): string[] {
  return selectIds(db, 'turn IS NOT NULL');
}

/** Newest first, with drafts and without removed tasks. */
export function listProjectTasks(db: Database, project: string): string[] {
  return selectIds(db, 'project = ? AND trash IS NULL', project);
}

/** Whether a trash entry still has a removed task or a holder. */
export function hasTasksInTrashEntry(db: Database, entry: string): boolean {
  return selectIds(db, 'trash = ?', entry).length > 0;
}

/** It answers for a task in the trash too. */
export function findTaskProject(db: Database, id: string): string | null {
  return db.value('SELECT project FROM tasks WHERE id = ?', id) ?? null;
}

/** It answers for a task in the trash too. */
export function getTaskIsolation(db: Database, id: string): Isolation {
  return db.value('SELECT isolation FROM tasks WHERE id = ?', id) ?? 'vm';
}

export function insertTask(
  db: Database,
  task: Pick<TaskRecord, 'id' | 'project' | 'mode' | 'model' | 'isolation'> & { draft: boolean },
): void {
  const sql = 'INSERT INTO tasks (id, project, mode, model, isolation, draft, created_at) VALUES (?, ?, ?, ?, ?, ?, ?)';
  db.run(sql, task.id, task.project, task.mode, task.model, task.isolation, Number(task.draft), Date.now());
}

export function updateTask(db: Database, id: string, fields: Partial<TaskFields>): void {
  const assignments = Object.keys(fields).map((column) => `${column} = ?`);
  db.run(`UPDATE tasks SET ${assignments.join(', ')} WHERE id = ?`, ...Object.values(fields).map(toColumn), id);
}

/** Makes a draft an ordinary task. Its new row number lists it as the newest. */
export function promoteDraft(db: Database, id: string, mode: Mode, model: string | null): void {
  updateTask(db, id, { draft: false, mode, model, created_at: Date.now() });
  db.run('UPDATE tasks SET rowid = (SELECT max(rowid) + 1 FROM tasks) WHERE id = ?', id);
}

/** Deletes the task's chat, rules, copies and all its other rows with it. */
export function deleteTaskRow(db: Database, id: string): void {
  db.run('DELETE FROM tasks WHERE id = ?', id);
}

export function deleteDrafts(db: Database): void {
  db.run('DELETE FROM tasks WHERE draft');
}

/**
 * Adds a holder: a hidden row that belongs to a trash entry. Messages, actions or copies that are given the holder as
 * their task drop out of every query about the real task. They are migrated like all other rows, and are deleted with
 * the entry. Returns the holder's id.
 */
export function addHolder(db: Database, entry: string): string {
  const id = newId(HOLDER_PREFIX);
  const sql = `INSERT INTO tasks (id, project, mode, isolation, created_at, trash)
    SELECT ?, project, mode, isolation, trash.created_at, trash.id FROM tasks JOIN trash ON tasks.id = trash.task WHERE trash.id = ?`;
  db.run(sql, id, entry);
  return id;
}

/** Takes the next position in a task's chat. Its messages and its actions share this one order. */
export function nextPosition(db: Database, id: string): number {
  const sql = 'UPDATE tasks SET position = position + 1 WHERE id = ? RETURNING position';
  const position = db.value<number>(sql, id);
  if (position === undefined) throw new Failure('not_found', `There is no task ${id}.`);
  return position;
}

export function beginTurn(db: Database, id: string): void {
  const sql = `UPDATE tasks SET turn = position, last_turn = position, error = NULL, outcome = NULL,
    turn_began_at = iif(turn IS NULL, ?, turn_began_at) WHERE id = ?`;
  db.run(sql, Date.now(), id);
}

export function getTurnStartTime(db: Database, id: string): number {
  return db.value('SELECT turn_began_at FROM tasks WHERE id = ?', id) ?? 0;
}

/** The chat position at which the latest turn began, whether or not it has ended. */
export function getLastTurn(db: Database, id: string): number {
  return db.value('SELECT last_turn FROM tasks WHERE id = ?', id) ?? 0;
}

export function getSandboxUse(db: Database, id: string): SandboxUse {
  const sql = 'SELECT uncollected, used, signed_in, loose_files AS loose FROM tasks WHERE id = ?';
  const row = db.get<{ uncollected: number; used: number; signed_in: number; loose: string | null }>(sql, id);
  return {
    hasUncollected: row?.uncollected === 1,
    isUsed: row?.used === 1,
    isSignedIn: row?.signed_in === 1,
    looseFiles: JSON.parse(row?.loose ?? 'null'),
  };
}

/** Clients are told, since the task's project may have been offered its sandbox as a template. */
export function markSignedIn(db: Database, id: string): void {
  if (db.run('UPDATE tasks SET signed_in = 1 WHERE id = ? AND NOT signed_in', id) > 0)
    db.emit({ type: 'projects/updated' });
}

export function getTaskDestination(db: Database, id: string): TaskDestination {
  const sql = 'SELECT model, model_url AS url, model_server AS server, model_unsure AS unsure FROM tasks WHERE id = ?';
  const row = db.get<TaskDestination>(sql, id);
  if (!row) throw new Failure('not_found', `There is no task ${id}.`);
  return row;
}

export function setTaskDestination(db: Database, id: string, url: string | null, server: string | null): void {
  db.run('UPDATE tasks SET model_url = ?, model_server = ?, model_unsure = 0 WHERE id = ?', url, server, id);
}

export function countTasksOfAgent(db: Database, name: string): number {
  return selectIds(db, `agent ->> 'name' = ? AND ${IS_LISTED}`, name).length;
}

export function countTasksOnModelServer(db: Database, server: string, url: string): number {
  return selectIds(db, `model_server = ? AND model_url = ? AND ${IS_LISTED}`, server, url).length;
}

/**
 * Links a model server to the tasks that already send to its address and have no stored server there. No task changes
 * where it sends.
 */
export function linkTasksToModelServer(db: Database, server: string, provider: string, url: string): void {
  const sql = `UPDATE tasks SET model_server = ?1 WHERE model_url = ?3 AND model GLOB ?2 || '/*'
    AND NOT EXISTS (SELECT 1 FROM model_servers WHERE id = tasks.model_server AND url = ?3)`;
  db.run(sql, server, provider, url);
}
