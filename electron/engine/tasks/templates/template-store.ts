import { mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { Failure } from '../../../protocol/failure.ts';
import type { Isolation } from '../../../protocol/task.ts';
import type { Kept } from '../../folders/kept.ts';
import { exposedBy, handOnSeen } from '../../folders/seen.ts';
import { newId } from '../../store/database.ts';
import { leftoversIn, markTemporary, unmarkTemporary } from '../../store/temporary.ts';
import type { Services } from '../services.ts';
import { deleteDirectory } from '../machine/directory.ts';
import { backendOf, recordOf } from '../policy.ts';
import type { Task } from '../task.ts';
import { distil } from './create-template.ts';

export interface Point {
  id: string;
  project: string;
  isolation: Isolation;
  /** The set-up script that made it; null when it was kept from a task. */
  script: string | null;
  /** Of that task. */
  title: string;
  kept: Kept[];
  createdAt: number;
}

/** The projects' starting points: machines that never run, and hold no copy of any folder. One exists once its row does. */
export class Points {
  readonly #context: Services;
  readonly #root: string;
  /** None is deleted while it is being cloned. */
  readonly #queue = pLimit(1);

  constructor(context: Services) {
    this.#context = context;
    this.#root = join(dirname(context.tasksDirectory), 'starting-points');
  }

  /** For a new engine: deletes what was half made or half deleted. */
  sweep(): void {
    mkdirSync(this.#root, { recursive: true, mode: 0o700 });
    this.#context.db.run('DELETE FROM starting_paths WHERE point NOT IN (SELECT id FROM starting_points)');
    const known = new Set(this.all().map(({ id }) => id));
    for (const directory of leftoversIn(this.#root, (name) => known.has(name)))
      deleteDirectory(directory).catch(console.error);
  }

  all(): Point[] {
    const sql = 'SELECT id, project, isolation, script, title, kept, created_at AS createdAt FROM starting_points';
    return this.#context.db
      .all<Omit<Point, 'kept'> & { kept: string }>(`${sql} ORDER BY rowid`)
      .map((row) => ({ ...row, kept: JSON.parse(row.kept) }));
  }

  find(project: string, isolation: Isolation): Point | undefined {
    return this.all().find((point) => point.project === project && point.isolation === isolation);
  }

  directoryOf({ id }: Pick<Point, 'id'>): string {
    return join(this.#root, id);
  }

  /** Replaces the starting point of the task's project. The one before it stands until this one is whole. */
  async makeFrom(task: Task, script: string | null, without: readonly string[], signal: AbortSignal): Promise<Point> {
    const { db } = this.#context;
    const { project, isolation, title } = recordOf(db, task.id);
    const id = newId('s');
    let before: Point | undefined;
    markTemporary(this.directoryOf({ id }));
    try {
      const kept = await distil(this.#context, task, this.directoryOf({ id }), {
        ofScript: script !== null,
        without,
        signal,
        onCloned: () => handOnSeen(db, task.id, id),
      });
      signal.throwIfAborted();
      db.transaction(() => {
        if (recordOf(db, task.id).project !== project)
          throw new Failure('usage', "The project's folders changed meanwhile, so nothing was kept. Try again.");
        before = this.find(project, isolation);
        if (before) this.#deleteRows(before);
        db.run(
          'INSERT INTO starting_points VALUES (?, ?, ?, ?, ?, ?, ?)',
          ...[id, project, isolation, script, title, JSON.stringify(kept), Date.now()],
        );
        db.emit({ type: 'projects/updated' });
      });
    } catch (error) {
      await this.remove({ id });
      throw error;
    }
    unmarkTemporary(this.directoryOf({ id }));
    if (before) await this.remove(before);
    return this.find(project, isolation) ?? Promise.reject(new Failure('stopped', 'It was removed as it was made.'));
  }

  /** Its rows go at once, in the caller's transaction if there is one. */
  remove(point: Pick<Point, 'id'>): Promise<void> {
    this.#deleteRows(point);
    return this.#queue(() => deleteDirectory(this.directoryOf(point)));
  }

  /** False when it has been removed meanwhile. */
  cloneTo(point: Point, directory: string): Promise<boolean> {
    return this.#queue(async () => {
      if (!this.#context.db.get('SELECT 1 FROM starting_points WHERE id = ?', point.id)) return false;
      // A back end would take an empty folder for a machine that is yet to start.
      if (readdirSync(this.directoryOf(point)).length === 0) throw new Error('Its files are missing.');
      await backendOf(this.#context, point.isolation).clone(this.directoryOf(point), directory);
      return true;
    });
  }

  /** What its machine has seen that a new task must not get. It is of no use while there is such a thing. */
  exposedBy({ id, project }: Point): Promise<string | null> {
    const { db } = this.#context;
    const paths = db.get<{ paths: string }>('SELECT paths FROM projects WHERE id = ?', project)?.paths ?? '[]';
    return exposedBy(db, { point: id }, JSON.parse(paths));
  }

  #deleteRows({ id }: Pick<Point, 'id'>): void {
    const { db } = this.#context;
    markTemporary(this.directoryOf({ id }));
    db.transaction(() => {
      db.run('DELETE FROM starting_paths WHERE point = ?', id);
      if (db.run('DELETE FROM starting_points WHERE id = ?', id) > 0) db.emit({ type: 'projects/updated' });
    });
  }
}
