import pLimit from 'p-limit';
import { Failure } from '../../../protocol/failure.ts';
import type { Result } from '../../../protocol/methods.ts';
import type { Folder, Isolation, Task as TaskView } from '../../../protocol/task.ts';
import type { Project, SetUpRun } from '../../../protocol/upkeep.ts';
import { JobLog } from '../../agent/jobs/log.ts';
import { settlesWithin } from '../../base/abort.ts';
import { sha256 } from '../../base/hash.ts';
import { GATE } from '../../gate/gate.ts';
import { listTaskFolders } from '../../store/tables/copies.ts';
import type { Services } from '../services.ts';
import { hasTask, recordOf } from '../policy.ts';
import type { Task } from '../task.ts';
import type { TaskRegistry } from '../registry/registry.ts';
import { type Point, Points } from './template-store.ts';
import { Run, type Script, SET_UP_TITLE } from './setup-run.ts';

const PROGRESS_MS = 500;
const CUT_OFF = 'Guesthouse was closed or cut off while the set-up script ran. Run it again.';
const ABOUT =
  "This task runs the project's set-up script, and goes when that has ended. Its output is in Settings, under Projects.";

/** A project, as one kind of sandbox has it. */
export interface Place {
  project: string;
  isolation: Isolation;
}

/** The projects' set-up scripts and starting points. */
export class Preparations {
  readonly points: Points;
  readonly #context: Services;
  readonly #tasks: TaskRegistry;
  /** Each with its end, by which its task has gone. */
  readonly #live = new Map<Run, Promise<void>>();
  /** Runs begin and are stopped one at a time, so that a place never has two. */
  readonly #queue = pLimit(1);

  constructor(context: Services, tasks: TaskRegistry) {
    this.#context = context;
    this.#tasks = tasks;
    this.points = new Points(context);
  }

  get isBusy(): boolean {
    return this.#live.size > 0;
  }

  /** For a new engine, before it looks at the tasks. */
  recover(): void {
    const { db } = this.#context;
    db.transaction(() => {
      db.run('DELETE FROM tasks WHERE id IN (SELECT task FROM set_up_runs)');
      db.run("UPDATE set_up_runs SET state = 'failed', detail = ? WHERE state = 'running'", CUT_OFF);
    });
    this.points.sweep();
  }

  /** `id` is a project's, or a task's. */
  locate(id: string, isolation?: Isolation): Place {
    const { db } = this.#context;
    if (db.get('SELECT 1 FROM projects WHERE id = ?', id)) return { project: id, isolation: isolation ?? 'vm' };
    if (!hasTask(db, id))
      throw new Failure('not_found', `There is no project or task ${id}. "guesthouse projects" lists the projects.`);
    const record = recordOf(db, id);
    return { project: record.project, isolation: isolation ?? record.isolation };
  }

  list(): Project[] {
    const sql = `SELECT id FROM projects WHERE paths != '[]' AND id IN
      (SELECT project FROM tasks WHERE NOT draft AND trash IS NULL UNION SELECT project FROM set_up_scripts UNION SELECT project FROM starting_points)
      ORDER BY rowid DESC`;
    return this.#context.db.all<{ id: string }>(sql).map(({ id }) => this.view(id));
  }

  view(id: string): Project {
    const { db } = this.#context;
    const sql = 'SELECT isolation, state, task, detail, started_at AS startedAt FROM set_up_runs WHERE project = ?';
    return {
      id,
      paths: JSON.parse(db.get<{ paths: string }>('SELECT paths FROM projects WHERE id = ?', id)?.paths ?? '[]'),
      script: this.#scriptOf(id)?.text ?? null,
      points: this.points
        .all()
        .filter(({ project }) => project === id)
        .map(({ isolation, script, title, kept, createdAt }) => ({
          ...{ isolation, createdAt, keptFrom: script === null ? title : null },
          brings: kept.map(({ name }) => name),
        })),
      runs: db
        .all<SetUpRun>(sql, id)
        .map((run) => ({ ...run, detail: (run.state === 'running' && this.runIn(run.task)?.detail) || run.detail })),
    };
  }

  /** The run that a task is there for, if it is no ordinary task. */
  runIn(task: string): Run | undefined {
    return [...this.#live.keys()].find((run) => run.task.id === task);
  }

  /** No agent works in a set-up's task: what it left there would pass for the script's result. */
  checkOrdinary(task: string): void {
    if (this.runIn(task)) throw new Failure('usage', 'This task only runs the set-up script. Use another.');
  }

  /** Starts the set-up script, in place of a run that is under way. With `text`, that is saved first. */
  prepare(place: Place, text?: string): Promise<SetUpRun> {
    return this.#queue(async () => {
      const { db } = this.#context;
      this.checkPreparable(place);
      const saved = this.#scriptOf(place.project);
      const script = text === undefined ? saved : this.#scriptFor(place.project, text);
      if (!script) throw new Failure('usage', 'This project has no set-up script. Give it one first.');
      const changed = script.text !== saved?.text;
      await this.#stop(place.project, 'It was run anew.', changed ? undefined : place.isolation);
      db.transaction(() => {
        if (changed) db.run('DELETE FROM set_up_runs WHERE project = ?', place.project);
        db.run(
          'INSERT OR REPLACE INTO set_up_scripts VALUES (?, ?, ?)',
          place.project,
          script.text,
          JSON.stringify(script.folders),
        );
        db.emit({ type: 'projects/updated' });
      });
      await this.#begin(place, script);
      return this.output(place, 0).run;
    });
  }

  output(place: Place, from: number): Result<'project/output'> {
    const run = this.#lastRun(place);
    if (!run) throw new Failure('not_found', "This project's set-up script has not run.");
    const sql = 'SELECT output, length FROM set_up_runs WHERE task = ?';
    const saved = this.#context.db.get<{ output: string; length: number }>(sql, run.task);
    return { run, ...(this.runIn(run.task)?.log ?? new JobLog(saved?.output, saved?.length)).since(from) };
  }

  stop(project: string, reason = 'The set-up script was stopped.'): Promise<void> {
    return this.#queue(() => this.#stop(project, reason));
  }

  /** Gives its task as that last was. */
  async stopRun(run: Run): Promise<TaskView> {
    const view = run.task.view();
    await this.stop(run.project);
    return view;
  }

  async shutDown(): Promise<void> {
    for (const run of this.#live.keys()) run.stop(CUT_OFF);
    await Promise.all(this.#live.values());
  }

  async keep(task: Task, without: readonly string[], signal: AbortSignal): Promise<Place> {
    const place = this.locate(task.id);
    this.checkPreparable(place);
    if (this.#runsAt(place.project, place.isolation).length > 0)
      throw new Failure('usage', "The project's set-up script is making a starting point. Stop it first.");
    await this.points.makeFrom(task, null, without, signal);
    this.#forgetRun(place);
    return place;
  }

  forget(place: Place, what: 'point' | 'script'): Promise<void> {
    return this.#queue(async () => {
      const { db } = this.#context;
      const point = this.points.find(place.project, place.isolation);
      if (what === 'point') {
        if (!point) throw new Failure('not_found', `This project has no starting point for "${place.isolation}".`);
        this.#forgetRun(place);
        return this.points.remove(point);
      }
      if (!this.#scriptOf(place.project)) throw new Failure('not_found', 'This project has no set-up script.');
      await this.#stop(place.project, 'The set-up script was removed.');
      db.transaction(() => {
        db.run('DELETE FROM set_up_runs WHERE project = ?', place.project);
        db.run('DELETE FROM set_up_scripts WHERE project = ?', place.project);
        db.emit({ type: 'projects/updated' });
      });
    });
  }

  checkPreparable({ project, isolation }: Place): void {
    if (this.view(project).paths.length === 0)
      throw new Failure('usage', 'Tasks with no folder have nothing in common, so they have no starting point.');
    if (isolation === 'none')
      throw new Failure('usage', 'A task with full access has no machine of its own, so it has no starting point.');
  }

  /**
   * For a project whose tasks have all moved to other folders, in the same transaction. With `alone`, nobody else is in
   * the new project, so it takes over what it lacks. A starting point that has seen a removed folder is deleted.
   */
  follow(before: string, after: string, folders: readonly Folder[], alone: boolean): void {
    const { db } = this.#context;
    const shrunk = this.view(before).paths.some((path) => !folders.some((folder) => folder.path === path));
    const follows = alone && folders.length > 0;
    if (follows) {
      const sql = 'UPDATE OR IGNORE set_up_scripts SET project = ?, folders = ? WHERE project = ?';
      db.run(sql, after, JSON.stringify(folders), before);
    }
    for (const point of this.points.all().filter(({ project }) => project === before)) {
      if (shrunk) this.points.remove(point).catch(console.error);
      else if (follows) db.run('UPDATE OR IGNORE starting_points SET project = ? WHERE id = ?', after, point.id);
    }
    db.run("DELETE FROM set_up_runs WHERE project = ? AND state != 'running'", before);
    db.emit({ type: 'projects/updated' });
  }

  /** What a task's new machine begins as. Where the script has no result that may be used, it is run first. */
  async pointFor(task: Task, signal: AbortSignal, tell: (text: string) => void): Promise<Point | undefined> {
    if (this.runIn(task.id)) return undefined;
    for (let waited = false; ; ) {
      const place = this.locate(task.id);
      if (place.isolation === 'none') return undefined;
      const [live] = this.#runsAt(place.project, place.isolation);
      if (live) {
        task.machine.showProgress(`The project's set-up script: ${live[0].detail}`);
        await settlesWithin(live[1], PROGRESS_MS);
        signal.throwIfAborted();
        waited = true;
        continue;
      }
      const point = this.points.find(place.project, place.isolation);
      const exposed = point && (await this.points.exposedBy(point));
      const [script, last] = [this.#scriptOf(place.project), this.#lastRun(place)];
      if (this.#runsAt(place.project, place.isolation).length > 0) continue;
      const due = !point || (point.script !== null && (exposed || point.script !== script?.text));
      // One that failed or was stopped is not tried for every new task, but when the user says so.
      if (script && due && !waited && (last?.state ?? 'done') === 'done') {
        await this.#queue(async () => this.#lastRun(place)?.task === last?.task && this.#begin(place, script));
        waited = true;
        continue;
      }
      if (last && last.state !== 'done')
        tell(`The project's set-up did not finish, so this sandbox lacks its result. ${last.detail}`);
      if (!exposed) return point;
      tell(`The project's starting point was not used: it has seen ${exposed}. Make a new one.`);
      return undefined;
    }
  }

  async #begin({ project, isolation }: Place, script: Script): Promise<void> {
    const { db, chat, gate } = this.#context;
    // As a draft, it is never one that was warmed already, and a crash before the next step leaves no task.
    const task = await this.#tasks.create({ folders: script.folders, isolation }, true);
    const run = new Run(this.#context, task, project, isolation);
    db.transaction(() => {
      db.run('UPDATE tasks SET title = ?, draft = 0 WHERE id = ?', SET_UP_TITLE, task.id);
      db.run(
        "INSERT OR REPLACE INTO set_up_runs VALUES (?, ?, ?, 'running', '', '', 0, ?)",
        ...[project, isolation, task.id, Date.now()],
      );
      chat.addNotice(task.id, 'notice', ABOUT);
      db.emit({ type: 'projects/updated' });
    });
    task.publish();
    const carryOut = async (): Promise<void> => {
      const { state, detail } = await run.carryOut(script.text, this.points);
      // The user may have removed it already.
      if (hasTask(db, task.id)) await task.delete().catch(console.error);
      const sql = 'UPDATE set_up_runs SET state = ?, detail = ?, output = ?, length = ? WHERE task = ?';
      db.run(sql, state, detail, run.log.tail, run.log.length, task.id);
      const facts = { state, project, scriptHash: sha256(script.text) };
      gate.audit.append({ task: task.id, action: null, event: 'outcome', actor: GATE, tool: 'set-up', detail: facts });
    };
    const ended = Promise.resolve()
      .then(carryOut)
      .catch(console.error)
      .finally(() => {
        this.#live.delete(run);
        db.emit({ type: 'projects/updated' });
      });
    this.#live.set(run, ended);
  }

  async #stop(project: string, reason: string, isolation?: Isolation): Promise<void> {
    const runs = this.#runsAt(project, isolation);
    for (const [run] of runs) run.stop(reason);
    await Promise.all(runs.map(([, ended]) => ended));
  }

  #runsAt(project: string, isolation?: Isolation): [Run, Promise<void>][] {
    return [...this.#live].filter(([run]) => run.project === project && run.isolation === (isolation ?? run.isolation));
  }

  #lastRun({ project, isolation }: Place): SetUpRun | undefined {
    return this.view(project).runs.find((run) => run.isolation === isolation);
  }

  #forgetRun({ project, isolation }: Place): void {
    const { db } = this.#context;
    db.run("DELETE FROM set_up_runs WHERE project = ? AND isolation = ? AND state != 'running'", project, isolation);
    db.emit({ type: 'projects/updated' });
  }

  #scriptOf(project: string): Script | undefined {
    const sql = 'SELECT script, folders FROM set_up_scripts WHERE project = ?';
    const row = this.#context.db.get<{ script: string; folders: string }>(sql, project);
    return row && { text: row.script, folders: JSON.parse(row.folders) };
  }

  #scriptFor(project: string, given: string): Script {
    const { db } = this.#context;
    // Bash would take a Windows line ending for part of the command.
    const text = given
      .toWellFormed()
      .replace(/^\ufeff/, '')
      .replaceAll('\r\n', '\n');
    if (!text.trim()) throw new Failure('usage', 'The set-up script is empty.');
    if (text.includes('\0')) throw new Failure('usage', 'The set-up script is not text: it holds a zero byte.');
    const newest = db.get<{ id: string }>(
      'SELECT id FROM tasks WHERE project = ? AND trash IS NULL ORDER BY rowid DESC',
      project,
    );
    const folders = newest ? listTaskFolders(db, newest.id) : this.#scriptOf(project)?.folders;
    if (!folders) throw new Failure('usage', 'This project has no task. Make one with its folders first.');
    return { text, folders };
  }
}
