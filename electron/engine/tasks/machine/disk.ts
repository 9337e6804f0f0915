import { join } from 'node:path';
import { getErrorMessage } from '../../../protocol/failure.ts';
import type { Isolation } from '../../../protocol/task.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import { removeWithRetry } from '../../base/held-files.ts';
import type { Copy } from '../../folders/copy.ts';
import { copyReference } from '../../folders/image/reference.ts';
import { type KeptPath, restoreKeptPaths } from '../../folders/templates/kept-paths.ts';
import { copySeenFromTemplate, forgetSeenByTask } from '../../folders/templates/seen-files.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { getSandboxSelector } from '../../sandbox/layout.ts';
import type { Database } from '../../store/database.ts';
import { forgetRemovedCopies } from '../../store/tables/removed-copies.ts';
import { getTask, listTasksOfIsolation, updateTask } from '../../store/tables/tasks.ts';
import type { Services } from '../services.ts';
import { listNames } from '../wording.ts';
import { deleteMachineFiles, FILES_DIRECTORY } from './directory.ts';

// A task has a row in `owed_machines` until its disk is provisioned. While `kept` is null, the disk is still to be made.
// Once a template has been cloned, `kept` lists the template's files that are still to be moved into the copies.

/** A prepared disk that new tasks of a project begin from. Users know it as the project's starting point. */
export interface DiskTemplate {
  id: string;
  /** The set-up script that made it. Null when it was made from a task. */
  script: string | null;
  /** The title of that task. */
  title: string;
  /** Withheld paths, such as node_modules, that it brings into the copies. */
  kept: KeptPath[];
  /** Returns false when the template has been removed meanwhile. */
  cloneTo(directory: string): Promise<boolean>;
}

export interface StartListeners {
  onProgress(step: string): void;
  /** For people only, since the names in these notices were chosen by another task's agent. */
  onNotice(text: string): void;
}

export interface TemplateSource {
  /** The template for a task's new disk, if there is one. This may first run the project's set-up script. */
  findTemplate(task: string, signal: AbortSignal, listeners: StartListeners): Promise<DiskTemplate | undefined>;
}

/** Marks the task's disk as invalid. The next start deletes it and makes a new one. */
export function markUnprovisioned(db: Database, task: string): void {
  db.run('INSERT OR REPLACE INTO owed_machines VALUES (?, NULL)', task);
}

export function markProvisioned(db: Database, task: string): void {
  db.run('DELETE FROM owed_machines WHERE task = ?', task);
}

/** Lists the tasks of an isolation that have been given a disk, those in the trash too. Each has a directory. */
export function listProvisionedTasks(db: Database, isolation: Isolation): string[] {
  const owed = new Set(db.column<string>('SELECT task FROM owed_machines'));
  return listTasksOfIsolation(db, isolation).filter((id) => !owed.has(id));
}

/** Forgets all that the host knew of a disk that is about to be deleted. The collected changes go into the next one. */
export function forgetDisk(db: Database, task: string, copies: readonly Copy[]): void {
  db.transaction(() => {
    markUnprovisioned(db, task);
    updateTask(db, task, { uncollected: false, used: false, signed_in: false, loose_files: null });
    forgetRemovedCopies(db, task);
    forgetSeenByTask(db, task);
    for (const copy of copies) copy.forgetSandbox();
  });
}

type DiskServices = Pick<Services, 'db' | 'containers' | 'isolations' | 'tasksDirectory'>;

/** One task's disk: made before the first start, from the project's template if there is one, and cloned or discarded. */
export class MachineDisk {
  readonly directory: string;
  readonly #services: DiskServices;
  readonly #workspace: Workspace;
  readonly #templates: TemplateSource;
  readonly #listeners: StartListeners;

  constructor(services: DiskServices, workspace: Workspace, templates: TemplateSource, listeners: StartListeners) {
    this.#services = services;
    this.#workspace = workspace;
    this.#templates = templates;
    this.#listeners = listeners;
    this.directory = join(services.tasksDirectory, workspace.task);
  }

  /** False until the first start, and after a reset. */
  get exists(): boolean {
    return this.#provisioning()?.kept !== null;
  }

  /** Call it inside `Machine.whileOff`. The task's attachments and offered files are not part of the clone. */
  async cloneTo(directory: string): Promise<void> {
    const { db, isolations } = this.#services;
    const { task } = this.#workspace;
    await isolations
      .getBackend(getTask(db, task).isolation, getSandboxSelector(db, task))
      .clone(this.directory, directory);
    // A back end copies nothing of a sandbox whose first start failed.
    await makePrivateDirectory(directory);
    copyReference(this.directory, directory);
    await removeWithRetry(join(directory, FILES_DIRECTORY), { recursive: true, force: true });
  }

  /** Call it inside `Machine.whileOff`. With `skipTemplate`, the next disk does not begin from the project's template. */
  async discard({ skipTemplate = false } = {}): Promise<void> {
    const { db } = this.#services;
    const workspace = this.#workspace;
    await workspace.withLock(async () => forgetDisk(db, workspace.task, workspace.copies));
    await deleteMachineFiles(this.directory);
    this.#services.containers.cleanUpSoon();
    if (skipTemplate) markProvisioned(db, workspace.task);
    await workspace.folders.images.sweep();
  }

  /** Runs before each start, and refuses folders that do not fit. A new disk is cloned from the project's template. */
  async prepare(signal: AbortSignal): Promise<void> {
    await this.#workspace.checkBeforeStart(!this.exists, signal);
    if (this.exists) return;
    const { db } = this.#services;
    const { task } = this.#workspace;
    const template = await this.#templates.findTemplate(task, signal, this.#listeners);
    await deleteMachineFiles(this.directory);
    if (!template || !(await this.#clone(template))) return markProvisioned(db, task);
    const names = template.kept.map(({ name }) => name);
    const brought = names.length > 0 ? `, and ${listNames(names)}` : '';
    const source = template.script === null ? `the task "${template.title || 'Untitled task'}"` : 'its set-up script';
    db.transaction(() => {
      db.run('UPDATE owed_machines SET kept = ? WHERE task = ?', JSON.stringify(template.kept), task);
      copySeenFromTemplate(db, task, template.id);
      this.#listeners.onNotice(
        `This sandbox begins from the project's starting point, with what ${source} installed${brought}.`,
      );
    });
  }

  /** Runs after each start, once the copies are in the sandbox and before anyone may use it. */
  async restoreTemplateFiles(signal: AbortSignal): Promise<void> {
    const kept: KeptPath[] | null = JSON.parse(this.#provisioning()?.kept ?? 'null');
    if (!kept) return;
    const workspace = this.#workspace;
    await workspace.withLock(async () => {
      await restoreKeptPaths(
        workspace.guestSync.files,
        workspace.copies,
        kept,
        (copy) => workspace.getRules(copy),
        signal,
      );
      markProvisioned(this.#services.db, workspace.task);
    });
  }

  async #clone(template: DiskTemplate): Promise<boolean> {
    const { onProgress, onNotice } = this.#listeners;
    onProgress("Taking the project's starting point");
    try {
      return await template.cloneTo(this.directory);
    } catch (error) {
      await deleteMachineFiles(this.directory);
      onNotice(`The project's starting point could not be used, so this sandbox lacks it: ${getErrorMessage(error)}`);
      return false;
    }
  }

  #provisioning(): { kept: string | null } | undefined {
    return this.#services.db.get('SELECT kept FROM owed_machines WHERE task = ?', this.#workspace.task);
  }
}
