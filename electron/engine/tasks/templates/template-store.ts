import { mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { Failure } from '../../../protocol/failure.ts';
import { findExposure, forgetSeenByOtherTemplates, forgetSeenByTemplate } from '../../folders/templates/seen-files.ts';
import type { Backend } from '../../sandbox/sandbox.ts';
import { newId } from '../../store/database.ts';
import { findProjectPaths } from '../../store/tables/projects.ts';
import { getTask } from '../../store/tables/tasks.ts';
import { findLeftovers, markTemporary, unmarkTemporary } from '../../store/temporary.ts';
import { deleteDirectory } from '../machine/directory.ts';
import type { DiskTemplate } from '../machine/disk.ts';
import type { Services } from '../services.ts';
import type { Task } from '../task.ts';
import { createTemplate } from './create-template.ts';
import type { TemplateKey } from './setup-table.ts';

export interface Template extends Omit<DiskTemplate, 'cloneTo'>, TemplateKey {
  createdAt: number;
}

/** This folder of the data folder holds the templates' machines. */
export const TEMPLATES_DIRECTORY = 'starting-points';

type StoreServices = Pick<Services, 'db' | 'containers' | 'folders' | 'isolations' | 'tasksDirectory'>;

/**
 * The projects' templates, which users know as starting points: disks that never run and hold no copy of any folder. A
 * template exists once its row in `starting_points` does.
 */
export class TemplateStore {
  readonly #services: StoreServices;
  readonly #root: string;
  /** Keeps a template from being deleted while it is being cloned. */
  readonly #queue = pLimit(1);

  constructor(services: StoreServices) {
    this.#services = services;
    this.#root = join(dirname(services.tasksDirectory), TEMPLATES_DIRECTORY);
  }

  /** At the engine's start: deletes the templates that a crash left half made or half deleted. */
  recover(): void {
    mkdirSync(this.#root, { recursive: true, mode: 0o700 });
    const known = this.list().map(({ id }) => id);
    forgetSeenByOtherTemplates(this.#services.db, known);
    for (const directory of findLeftovers(this.#root, (name) => known.includes(name)))
      deleteDirectory(directory).catch(console.error);
  }

  /** Those of one project, or of all. */
  list(project: string | null = null): Template[] {
    const sql = `SELECT id, project, isolation, script, title, kept, created_at AS createdAt FROM starting_points
      WHERE project = coalesce(?, project) ORDER BY rowid`;
    return this.#services.db
      .all<Omit<Template, 'kept'> & { kept: string }>(sql, project)
      .map((row) => ({ ...row, kept: JSON.parse(row.kept) }));
  }

  find({ project, isolation }: TemplateKey): Template | undefined {
    return this.list(project).find((template) => template.isolation === isolation);
  }

  directoryOf({ id }: Pick<Template, 'id'>): string {
    return join(this.#root, id);
  }

  /** Replaces the template of the task's project. The previous one stays until the new one is whole. */
  async createFrom(task: Task, script: string | null, without: readonly string[], signal: AbortSignal): Promise<void> {
    const { db } = this.#services;
    const { project, isolation, title } = getTask(db, task.id);
    const id = newId('s');
    const directory = this.directoryOf({ id });
    let previous: Template | undefined;
    markTemporary(directory);
    try {
      const options = { id, directory, isFromScript: script !== null, without, signal };
      const kept = await createTemplate(this.#services, task, options);
      signal.throwIfAborted();
      db.transaction(() => {
        if (getTask(db, task.id).project !== project)
          throw new Failure('usage', "The project's folders changed meanwhile, so nothing was kept. Try again.");
        previous = this.find({ project, isolation });
        if (previous) this.#deleteRows(previous);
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
    unmarkTemporary(directory);
    if (previous) await this.remove(previous);
    if (!this.find({ project, isolation })) throw new Failure('stopped', 'It was removed as it was made.');
  }

  /** It does nothing if that project has a template of its own for this isolation. */
  moveToProject({ id }: Template, project: string): void {
    this.#services.db.run('UPDATE OR IGNORE starting_points SET project = ? WHERE id = ?', project, id);
  }

  /** The rows are deleted at once, in the caller's transaction if there is one. The files follow. */
  remove(template: Pick<Template, 'id'>): Promise<void> {
    this.#deleteRows(template);
    return this.#queue(async () => {
      await deleteDirectory(this.directoryOf(template));
      this.#services.containers.cleanUpSoon();
    });
  }

  /** Returns false when the template has been removed meanwhile. */
  cloneTo(template: Template, directory: string): Promise<boolean> {
    return this.#queue(async () => {
      if (!this.list().some(({ id }) => id === template.id)) return false;
      // A back end would take an empty directory for a machine that has yet to start.
      if (readdirSync(this.directoryOf(template)).length === 0) throw new Error('Its files are missing.');
      await this.#getBackend(template).clone(this.directoryOf(template), directory);
      return true;
    });
  }

  /** Names a file that the template's sandbox has seen and that is now withheld. Such a template must not be used. */
  findExposure({ id, project }: Template): Promise<string | null> {
    const { db } = this.#services;
    return findExposure(db, { point: id }, findProjectPaths(db, project) ?? []);
  }

  /** Says why the template no longer suits its project's settings, or returns null. */
  findMismatch(template: Template): string | null {
    return this.#getBackend(template).findMismatch?.(this.directoryOf(template)) ?? null;
  }

  #getBackend({ isolation, project }: Template): Backend {
    return this.#services.isolations.getBackend(isolation, { project });
  }

  #deleteRows({ id }: Pick<Template, 'id'>): void {
    const { db } = this.#services;
    markTemporary(this.directoryOf({ id }));
    db.transaction(() => {
      forgetSeenByTemplate(db, id);
      if (db.run('DELETE FROM starting_points WHERE id = ?', id) > 0) db.emit({ type: 'projects/updated' });
    });
  }
}
