import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { messageOf } from '../../../protocol/failure.ts';
import { unlessAborted } from '../../base/abort.ts';
import type { Copy } from '../../folders/copy.ts';
import { type Kept, restoreKept } from '../../folders/kept.ts';
import { forgetSeen, inheritSeen } from '../../folders/seen.ts';
import type { Database } from '../../store/database.ts';
import type { Services } from '../services.ts';
import { deleteMachineFiles, FILES_DIRECTORY } from './directory.ts';
import { listNames } from '../wording.ts';
import type { Preparations } from '../templates/setup-scripts.ts';
import { backendOf, recordOf } from '../policy.ts';
import type { Task } from '../task.ts';

/** From now on, whatever is in the task's folder is no machine. The next start makes one. */
export function oweMachine(db: Database, task: string): void {
  db.run('INSERT OR REPLACE INTO owed_machines VALUES (?, NULL)', task);
}

/** For a machine whose files are about to be deleted. The collected changes go into the next one. */
export function giveUpMachine(db: Database, task: string, copies: readonly Copy[]): void {
  db.transaction(() => {
    oweMachine(db, task);
    db.run('UPDATE tasks SET uncollected = 0, used = 0, loose_files = NULL WHERE id = ?', task);
    db.run('DELETE FROM removed_copies WHERE task = ?', task);
    forgetSeen(db, task);
    for (const copy of copies) copy.forgetSandbox();
  });
}

/** Where one task's machine comes from, and the work on it that needs it to be off. */
export class Footing {
  readonly directory: string;
  readonly #context: Services;
  readonly #task: Task;
  readonly #preparations: Preparations;
  readonly #queue = pLimit(1);

  constructor(context: Services, task: Task, preparations: Preparations) {
    this.#context = context;
    this.#task = task;
    this.#preparations = preparations;
    this.directory = join(context.tasksDirectory, task.id);
  }

  /** False until the first start, and after a reset. */
  get hasMachine(): boolean {
    return this.#owed()?.kept !== null;
  }

  /** Suspends the machine, or with `cold` stops it. A start that is asked for meanwhile waits until `work` is over. */
  whileOff<T>(reason: string, work: () => Promise<T>, cold = false): Promise<T> {
    return this.#queue(async () => {
      const { machine } = this.#task;
      await (cold ? machine.stop(true, reason) : machine.suspend(reason));
      return work();
    });
  }

  /** For use inside `whileOff`. */
  async cloneTo(directory: string): Promise<void> {
    const { isolation } = recordOf(this.#context.db, this.#task.id);
    await backendOf(this.#context, isolation).clone(this.directory, directory);
    await rm(join(directory, FILES_DIRECTORY), { recursive: true, force: true });
  }

  /**
   * For use inside `whileOff`. The collected changes are on the host, and go into the next machine. With `plain`, that
   * does not begin from the project's starting point.
   */
  async discard(plain = false): Promise<void> {
    const { db } = this.#context;
    const { id, workspace } = this.#task;
    await workspace.exclusive(async () => giveUpMachine(db, id, workspace.copies));
    await deleteMachineFiles(this.directory);
    if (plain) this.#settle();
  }

  /** Called before each start, and before that takes up any memory. */
  async beforeStart(signal: AbortSignal): Promise<void> {
    const { db, chat } = this.#context;
    const { id, machine } = this.#task;
    await unlessAborted(
      this.#queue(() => {}),
      signal,
    );
    if (this.hasMachine) return;
    // For people only: the names in it were chosen by another task's agent.
    const tell = (text: string): void => chat.addNotice(id, 'notice', text);
    const point = await this.#preparations.pointFor(this.#task, signal, tell);
    await deleteMachineFiles(this.directory);
    if (!point) return this.#settle();
    machine.showProgress("Taking the project's starting point");
    const taken = await this.#preparations.points.cloneTo(point, this.directory).catch(async (error: unknown) => {
      await deleteMachineFiles(this.directory);
      tell(`The project's starting point could not be used, so this sandbox lacks it: ${messageOf(error)}`);
      return false;
    });
    if (!taken) return this.#settle();
    const names = point.kept.map(({ name }) => name);
    const brought = names.length > 0 ? `, and ${listNames(names)}` : '';
    const source = point.script === null ? `the task "${point.title || 'Untitled task'}"` : 'its set-up script';
    db.transaction(() => {
      db.run('UPDATE owed_machines SET kept = ? WHERE task = ?', JSON.stringify(point.kept), id);
      inheritSeen(db, id, point.id);
      tell(`This sandbox begins from the project's starting point, with what ${source} installed${brought}.`);
    });
  }

  /** Called when the copies are in a sandbox that has started, before anyone may use it. */
  async afterFill(signal: AbortSignal): Promise<void> {
    const kept: Kept[] | null = JSON.parse(this.#owed()?.kept ?? 'null');
    if (!kept) return;
    const { workspace } = this.#task;
    await workspace.exclusive(async () => {
      await restoreKept(workspace.link.files, workspace.copies, kept, (copy) => workspace.rulesOf(copy), signal);
      this.#settle();
    });
  }

  #owed(): { kept: string | null } | undefined {
    return this.#context.db.get('SELECT kept FROM owed_machines WHERE task = ?', this.#task.id);
  }

  #settle(): void {
    this.#context.db.run('DELETE FROM owed_machines WHERE task = ?', this.#task.id);
  }
}
