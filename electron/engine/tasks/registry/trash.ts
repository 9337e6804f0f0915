import { join } from 'node:path';
import pLimit from 'p-limit';
import type { Params } from '../../../protocol/methods.ts';
import type { Restored, TrashEntry } from '../../../protocol/trash.ts';
import { unconfirmed } from '../../../protocol/upkeep.ts';
import { deleteHandoversWith } from '../../agent/handovers.ts';
import { loadCopies } from '../../folders/copy.ts';
import { isNearlyFull } from '../../store/disk-space.ts';
import { deleteTrashEntry, expiredTrash, listTrash, trashEntries, trashEntry } from '../../store/tables/trash.ts';
import { markTemporary } from '../../store/temporary.ts';
import type { Services } from '../services.ts';
import { deleteDirectory, deleteMachineFiles, FILES_DIRECTORY, hasMachineFiles } from '../machine/directory.ts';
import { deleteRewind, lastCheckpointIn } from '../operations/rewind.ts';
import type { Task } from '../task.ts';
import { measureDisks } from '../machine/disk-usage.ts';
import { giveUpMachine } from '../machine/disk.ts';

const SANDBOX_GONE =
  'The sandbox was deleted to make room while this task was in the trash, so installed programs and ignored files are gone.';

function describe({ kind, title, taskTitle, task }: TrashEntry): string {
  return kind === 'task'
    ? `The task "${title}", with its chat, its changes, its sandbox and its undo`
    : `${title}, of the task "${taskTitle || task}"`;
}

/** Takes things out of the trash: back to their task, or for good. */
export class Trash {
  readonly #context: Services;
  readonly #taskOf: (id: string) => Task;
  /** A task is not restored while its sandbox is being deleted. */
  readonly #queue = pLimit(1);

  constructor(context: Services, taskOf: (id: string) => Task) {
    this.#context = context;
    this.#taskOf = taskOf;
  }

  /** The directories of the removed tasks, newest first. */
  directories(): string[] {
    return this.#removedTasks().map((task) => join(this.#context.tasksDirectory, task));
  }

  /** A removed folder is restored by `Projects`, since all tasks of a project have the same folders. */
  async restore({ id, task, kind }: TrashEntry): Promise<Restored> {
    if (kind === 'task') {
      await this.#queue(() => this.#restoreTask(id));
      return { task, kind, restored: [], held: [] };
    }
    const { restored, held } =
      kind === 'rewind'
        ? await this.#taskOf(task).rewind(lastCheckpointIn(this.#context.db, task, id))
        : await this.#taskOf(task).reviewer.restore(id);
    return { task, kind, restored, held };
  }

  /** Returns the ids of the entries that it deleted. */
  empty({ ids, yes }: Params<'trash/empty'>): Promise<string[]> {
    return this.#queue(async () => {
      const { db, folders } = this.#context;
      const entries = ids ? ids.flatMap((id) => trashEntries(db, id)) : listTrash(db);
      if (!yes && entries.length > 0)
        throw unconfirmed([{ heading: 'This deletes for good', items: entries.map(describe) }]);
      for (const entry of entries) await this.#delete(entry);
      // The log still has the pages as they were.
      db.execute('PRAGMA wal_checkpoint(TRUNCATE)');
      folders.cleanSoon();
      return entries.map(({ id }) => id);
    });
  }

  /** Deletes what has expired, and then the oldest sandboxes of removed tasks that the quota has no room for. */
  async tidy(): Promise<void> {
    const { db, folders } = this.#context;
    await this.#queue(async () => {
      for (const entry of expiredTrash(db)) await this.#delete(entry);
    });
    const { quota, history } = await folders.clean();
    await this.#queue(() => this.#fitSandboxes(quota - history));
  }

  tidySoon(): void {
    this.tidy().catch((error) => console.error('Tidying the trash failed:', error));
  }

  /** Whoever removes a task on a full disk needs the room now. */
  async afterRemoval(): Promise<void> {
    if (isNearlyFull(this.#context.tasksDirectory)) await this.#queue(() => this.#fitSandboxes(0));
    this.tidySoon();
  }

  #removedTasks(): string[] {
    return listTrash(this.#context.db).flatMap(({ kind, task }) => (kind === 'task' ? task : []));
  }

  #restoreTask(entry: string): void {
    const { db } = this.#context;
    const { task: id } = trashEntry(db, entry);
    db.transaction(() => {
      db.run('UPDATE tasks SET trash = NULL WHERE id = ?', id);
      deleteTrashEntry(db, entry);
      db.emit({ type: 'rules/updated' });
      db.emit({ type: 'projects/updated' });
    });
    const task = this.#taskOf(id);
    task.publish();
    task.applies.offer();
  }

  async #delete({ id, task, kind }: TrashEntry): Promise<void> {
    const { db, tasksDirectory: disks } = this.#context;
    const directory = join(disks, task);
    // It may have been restored meanwhile, or gone with another entry.
    if (!db.get('SELECT 1 FROM trash WHERE id = ?', id)) return;
    if (kind === 'rewind')
      return deleteHandoversWith(db, task, join(directory, FILES_DIRECTORY), () => deleteRewind(db, task, id));
    if (kind === 'task') markTemporary(directory);
    deleteTrashEntry(db, id);
    if (kind === 'task') await deleteDirectory(directory);
  }

  async #fitSandboxes(room: number): Promise<void> {
    const { db, chat, tasksDirectory: disks, folders } = this.#context;
    let left = room;
    for (const task of this.#removedTasks()) {
      const directory = join(disks, task);
      if (!hasMachineFiles(directory)) continue;
      const [bytes = 0] = (await measureDisks([], [directory])).tasks;
      if (bytes <= left) {
        left -= bytes;
        continue;
      }
      db.transaction(() => {
        giveUpMachine(db, task, loadCopies(folders.stores, task));
        chat.addNotice(task, 'notice', SANDBOX_GONE, SANDBOX_GONE);
      });
      await deleteMachineFiles(directory);
    }
  }
}
