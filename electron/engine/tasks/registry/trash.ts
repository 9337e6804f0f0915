import { join } from 'node:path';
import pLimit from 'p-limit';
import { confirmationRequired } from '../../../protocol/maintenance.ts';
import type { Params } from '../../../protocol/methods.ts';
import type { TrashEntry, TrashRestoreResult } from '../../../protocol/trash.ts';
import { deleteTaskFilesWith } from '../../agent/tools/task-files.ts';
import { loadCopies } from '../../folders/copy.ts';
import { findDiskRecord } from '../../sandbox/container/record.ts';
import { isNearlyFull } from '../../store/disk-space.ts';
import { listTasks, updateTask } from '../../store/tables/tasks.ts';
import {
  deleteTrashEntry,
  findTrashEntries,
  getTrashEntry,
  hasTrashEntry,
  listExpiredTrash,
  listTrash,
} from '../../store/tables/trash.ts';
import { markTemporary } from '../../store/temporary.ts';
import { deleteDirectory, deleteMachineFiles, FILES_DIRECTORY, hasMachineFiles } from '../machine/directory.ts';
import { forgetDisk } from '../machine/disk.ts';
import { measureDisks } from '../machine/disk-usage.ts';
import { deleteRewind, findLastCheckpointIn } from '../operations/checkpoint-moves.ts';
import { rewindTask } from '../operations/rewind.ts';
import type { Services } from '../services.ts';
import type { TaskLookup } from '../task.ts';

const SANDBOX_GONE =
  'The sandbox was deleted to make room while this task was in the trash, so installed programs and ignored files are gone.';

function describe({ kind, title, taskTitle, task }: TrashEntry): string {
  return kind === 'task'
    ? `The task "${title}", with its chat, its changes, its sandbox and its undo`
    : `${title}, of the task "${taskTitle || task}"`;
}

/** Restores entries of the trash, and deletes them for good. */
export class Trash {
  readonly #services: Services;
  readonly #tasks: TaskLookup;
  /** A task is not restored while its sandbox is being deleted. */
  readonly #queue = pLimit(1);

  constructor(services: Services, tasks: TaskLookup) {
    this.#services = services;
    this.#tasks = tasks;
  }

  /** The directories of the removed tasks, newest first. */
  listTaskDirectories(): string[] {
    return this.#removedTasks().map((task) => join(this.#services.tasksDirectory, task));
  }

  /** A removed folder is restored by `Projects`, since all tasks of a project have the same folders. */
  async restore({ id, task, kind }: TrashEntry): Promise<TrashRestoreResult> {
    if (kind === 'task') {
      await this.#queue(() => this.#restoreTask(id));
      return { task, kind, restored: [], held: [] };
    }
    const { restored, held } =
      kind === 'rewind'
        ? await rewindTask(this.#services, this.#tasks.get(task), findLastCheckpointIn(this.#services.db, task, id))
        : await this.#tasks.get(task).reviewer.restore(id);
    return { task, kind, restored, held };
  }

  /** Returns the ids of the entries that it deleted. */
  empty({ ids, yes }: Params<'trash/empty'>): Promise<string[]> {
    return this.#queue(async () => {
      const { db, folders } = this.#services;
      const entries = ids ? ids.flatMap((id) => findTrashEntries(db, id)) : listTrash(db);
      if (!yes && entries.length > 0)
        throw confirmationRequired([{ heading: 'This deletes for good', items: entries.map(describe) }]);
      for (const entry of entries) await this.#delete(entry);
      // The write-ahead log would still hold the deleted text.
      db.execute('PRAGMA wal_checkpoint(TRUNCATE)');
      folders.cleanSoon();
      this.#services.containers.cleanUpSoon();
      return entries.map(({ id }) => id);
    });
  }

  /** Deletes what has expired, and then the oldest sandboxes of removed tasks that the quota has no room for. */
  async sweep(): Promise<void> {
    const { db, folders } = this.#services;
    await this.#queue(async () => {
      for (const entry of listExpiredTrash(db)) await this.#delete(entry);
    });
    const { quota, history } = await folders.clean();
    await this.#queue(() => this.#trimDisksTo(quota - history));
    this.#services.containers.cleanUpSoon();
    await folders.images.sweep();
  }

  sweepSoon(): void {
    this.sweep().catch((error) => console.error('Tidying the trash failed:', error));
  }

  /** Whoever removes a task on a full disk needs the room now. */
  async afterRemoval(): Promise<void> {
    if (isNearlyFull(this.#services.tasksDirectory)) await this.#queue(() => this.#trimDisksTo(0));
    this.sweepSoon();
  }

  #removedTasks(): string[] {
    return listTrash(this.#services.db).flatMap(({ kind, task }) => (kind === 'task' ? task : []));
  }

  #restoreTask(entry: string): void {
    const { db } = this.#services;
    const { task: id } = getTrashEntry(db, entry);
    db.transaction(() => {
      updateTask(db, id, { trash: null });
      deleteTrashEntry(db, entry);
      db.emit({ type: 'rules/updated' });
      db.emit({ type: 'projects/updated' });
    });
    const task = this.#tasks.get(id);
    task.publish();
    task.approvals.offer();
  }

  async #delete({ id, task, kind }: TrashEntry): Promise<void> {
    const { db, tasksDirectory } = this.#services;
    const directory = join(tasksDirectory, task);
    // It may have been restored meanwhile, or gone with another entry.
    if (!hasTrashEntry(db, id)) return;
    if (kind === 'rewind')
      return deleteTaskFilesWith(db, task, join(directory, FILES_DIRECTORY), () => deleteRewind(db, task, id));
    if (kind === 'task') markTemporary(directory);
    deleteTrashEntry(db, id);
    if (kind === 'task') await deleteDirectory(directory);
  }

  async #trimDisksTo(maxBytes: number): Promise<void> {
    const { db, chat, tasksDirectory, folders } = this.#services;
    let left = maxBytes;
    // A folder image counts only if no task outside the trash has it, and then only once.
    const counted = new Set(listTasks(db).flatMap((task) => folders.images.listFilesOf(join(tasksDirectory, task))));
    for (const task of this.#removedTasks()) {
      const directory = join(tasksDirectory, task);
      // Removing a sandbox on another machine frees nothing here.
      if (!hasMachineFiles(directory) || findDiskRecord(directory)?.target.isNamed) continue;
      const image = folders.images.listFilesOf(directory).filter((file) => !counted.has(file));
      const [bytes = 0] = (await measureDisks([], [directory], { listFilesOf: () => image })).tasks;
      if (bytes <= left) {
        for (const file of image) counted.add(file);
        left -= bytes;
        continue;
      }
      db.transaction(() => {
        forgetDisk(db, task, loadCopies(folders.stores, task));
        chat.addNotice(task, 'notice', SANDBOX_GONE, SANDBOX_GONE);
      });
      await deleteMachineFiles(directory);
    }
  }
}
