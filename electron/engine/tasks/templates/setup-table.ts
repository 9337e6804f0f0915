import type { SetUpRun } from '../../../protocol/maintenance.ts';
import type { Folder, Isolation } from '../../../protocol/task.ts';
import type { Database } from '../../store/database.ts';

// The SQL of `set_up_scripts`, which has a row for each project, and of `set_up_runs`, which has the script's last run
// in each isolation.

export interface SetupScript {
  text: string;
  /** The folders of the task from which it was saved. The script starts in the first. */
  folders: Folder[];
}

/** A project has a template, and a last set-up run, for each isolation. */
export interface TemplateKey {
  project: string;
  isolation: Isolation;
}

export function findScript(db: Database, project: string): SetupScript | undefined {
  const sql = 'SELECT script, folders FROM set_up_scripts WHERE project = ?';
  const row = db.get<{ script: string; folders: string }>(sql, project);
  return row && { text: row.script, folders: JSON.parse(row.folders) };
}

export function saveScript(db: Database, project: string, { text, folders }: SetupScript): void {
  db.run('INSERT OR REPLACE INTO set_up_scripts VALUES (?, ?, ?)', project, text, JSON.stringify(folders));
}

export function deleteScript(db: Database, project: string): void {
  db.run('DELETE FROM set_up_scripts WHERE project = ?', project);
}

/** It does nothing if the other project has a script of its own. */
export function moveScript(db: Database, from: string, to: string, folders: readonly Folder[]): void {
  const sql = 'UPDATE OR IGNORE set_up_scripts SET project = ?, folders = ? WHERE project = ?';
  db.run(sql, to, JSON.stringify(folders), from);
}

/** Those of one project, or of all. */
export function listRuns(db: Database, project: string | null): SetUpRun[] {
  const sql = `SELECT isolation, state, task, detail, started_at AS startedAt FROM set_up_runs
    WHERE project = coalesce(?, project)`;
  return db.all(sql, project);
}

/** The end of a finished run's output, and the length of all of it. */
export function findRunOutput(db: Database, task: string): { output: string; length: number } | undefined {
  return db.get('SELECT output, length FROM set_up_runs WHERE task = ?', task);
}

export function insertRun(db: Database, { project, isolation }: TemplateKey, task: string): void {
  const sql = "INSERT OR REPLACE INTO set_up_runs VALUES (?, ?, ?, 'running', '', '', 0, ?)";
  db.run(sql, project, isolation, task, Date.now());
}

export function finishRun(
  db: Database,
  task: string,
  { state, detail }: Pick<SetUpRun, 'state' | 'detail'>,
  log = { tail: '', length: 0 },
): void {
  const sql = 'UPDATE set_up_runs SET state = ?, detail = ?, output = ?, length = ? WHERE task = ?';
  db.run(sql, state, detail, log.tail, log.length, task);
}

/** In one isolation, or in all. */
export function deleteFinishedRuns(db: Database, project: string, isolation: Isolation | null = null): void {
  const sql = "DELETE FROM set_up_runs WHERE project = ? AND isolation = coalesce(?, isolation) AND state != 'running'";
  db.run(sql, project, isolation);
  db.emit({ type: 'projects/updated' });
}

export function deleteAllRuns(db: Database, project: string): void {
  db.run('DELETE FROM set_up_runs WHERE project = ?', project);
  db.emit({ type: 'projects/updated' });
}
