import { sep } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import type { Params } from '../../../protocol/methods.ts';
import { TRASH_DAYS, type TrashEntry } from '../../../protocol/trash.ts';
import { type Outlook, unconfirmed } from '../../../protocol/upkeep.ts';
import { checkFolder, nameFolder } from '../../folders/connect.ts';
import { loadCopies } from '../../folders/copy.ts';
import { HostFolder } from '../../folders/host/folder.ts';
import { saveOverride } from '../../folders/host/overrides.ts';
import { noteCopySeen } from '../../folders/seen.ts';
import { GATE } from '../../gate/gate.ts';
import { insertCopy, listTaskFolders } from '../../store/tables/copies.ts';
import { addHolder } from '../../store/tables/tasks.ts';
import { addToTrash, deleteTrashEntry } from '../../store/tables/trash.ts';
import type { Services } from '../services.ts';
import { holdingsOf } from '../operations/unsaved-work.ts';
import { listLosses } from '../operations/losses.ts';
import { projectFor, recordOf } from '../policy.ts';
import type { Task } from '../task.ts';
import type { TaskRegistry } from './registry.ts';

const ON_REMOVAL = `The trash keeps changes for ${TRASH_DAYS} days at most, and what is only in the sandbox goes for good`;

/** Changes which folders a project has, and what of them goes in. */
export class Projects {
  readonly #context: Services;
  readonly #tasks: TaskRegistry;

  constructor(context: Services, tasks: TaskRegistry) {
    this.#context = context;
    this.#tasks = tasks;
  }

  async addFolder({ task, path, readOnly }: Params<'folder/add'>): Promise<void> {
    const { db } = this.#context;
    const real = await this.#tasks.admitFolder(path);
    const members = await this.#membersAtRest(task);
    await this.#change(members, () => {
      for (const { id } of members) insertCopy(db, id, nameFolder(real, readOnly ?? false, listTaskFolders(db, id)));
    });
  }

  async removeFolder({ task, name, yes }: Params<'folder/remove'>): Promise<void> {
    const { db } = this.#context;
    this.#tasks.preparations.checkOrdinary(task);
    const folder = listTaskFolders(db, task).find((each) => each.name === name || each.path === name);
    if (!folder) throw new Failure('not_found', `This task has no folder "${name}".`);
    const outlook: Outlook = [];
    for (const member of this.#membersWith(task)) {
      // What is collected now goes to the trash, and the rest is wiped with the copy.
      await member.reviewer.list(true);
      if (yes) continue;
      const copies = member.workspace.copies.filter((copy) => copy.folder.path === folder.path);
      const heading = `The task "${member.view().title || member.id}" has work in ${folder.name} that is nowhere else. ${ON_REMOVAL}`;
      const items = listLosses('removeFolder', await holdingsOf(member, copies));
      if (items.length > 0) outlook.push({ heading, items });
    }
    if (outlook.length > 0) throw unconfirmed(outlook);
    const members = await this.#membersAtRest(task);
    await this.#change(members, () => {
      for (const { id } of members) this.#moveToTrash(id, folder.path);
    });
    this.#context.folders.cleanSoon();
  }

  /** Connects a removed folder again. Each task of the project that had it gets its changes and its undo back. */
  async restoreFolder({ id: entry, task }: TrashEntry): Promise<void> {
    const { db } = this.#context;
    const trashed = 'FROM copies JOIN tasks ON tasks.id = copies.task JOIN trash ON trash.id = tasks.trash';
    const folder = db.get<{ path: string; readOnly: number }>(
      `SELECT path, read_only AS readOnly ${trashed} WHERE trash.id = ?`,
      entry,
    );
    if (!folder) throw new Failure('not_found', `The trash has no ${entry}.`);
    if ((await this.#tasks.admitFolder(folder.path)) !== folder.path)
      throw new Failure('folder_missing', `${folder.path} now leads to another folder. Put the first one back.`);
    const members = await this.#membersAtRest(task);
    await this.#change(members, () => {
      for (const { id } of members) {
        const named = nameFolder(folder.path, folder.readOnly === 1, listTaskFolders(db, id));
        const sql = `SELECT copies.id AS copy, trash.id AS entry ${trashed} WHERE trash.task = ? AND kind = 'folder' AND path = ?
          ORDER BY trash.id = ? DESC, trash.rowid DESC`;
        const own = db.get<{ copy: number; entry: string }>(sql, id, folder.path, entry);
        if (own) {
          db.run('UPDATE copies SET task = ?, name = ? WHERE id = ?', id, named.name, own.copy);
          deleteTrashEntry(db, own.entry);
        } else insertCopy(db, id, named);
      }
    });
  }

  async override({ path, entry, choice }: Params<'folder/override'>): Promise<void> {
    const { db } = this.#context;
    const real = await checkFolder(path, this.#tasks.own);
    await saveOverride(db, new HostFolder(real), { connected: path, entry, choice });
    // What is now kept out must leave running sandboxes at once. The others are put right as they start.
    const overlaps = (other: string): boolean =>
      (other + sep).startsWith(real + sep) || (real + sep).startsWith(other + sep);
    const running = this.#tasks
      .all()
      .filter(
        (task) =>
          task.machine.status.state !== 'off' && task.workspace.copies.some(({ folder }) => overlaps(folder.path)),
      );
    // One task's trouble must not leave the file in another's sandbox.
    const syncs = await Promise.allSettled(running.map((task) => task.workspace.sync({ host: 'all', collect: false })));
    for (const sync of syncs) if (sync.status === 'rejected') throw sync.reason;
  }

  /** Its copy leaves the sandbox. Its changes and its undo data stay on the host. */
  #moveToTrash(task: string, path: string): void {
    const { db, folders } = this.#context;
    for (const copy of loadCopies(folders.stores, task).filter(({ folder }) => folder.path === path)) {
      db.run('INSERT OR IGNORE INTO removed_copies VALUES (?, ?)', task, copy.folder.name);
      noteCopySeen(copy);
      copy.forgetSandbox();
      const holder = addHolder(db, addToTrash(db, task, 'folder', `The folder ${path}`));
      db.run('UPDATE copies SET task = ? WHERE id = ?', holder, copy.id);
    }
  }

  /** Tasks with no folder have nothing in common, so such a task stands alone. */
  #membersWith(id: string): Task[] {
    const { db } = this.#context;
    const { project } = recordOf(db, id);
    if (listTaskFolders(db, id).length === 0) return [this.#tasks.get(id)];
    const { preparations } = this.#tasks;
    return this.#tasks
      .all()
      .filter((task) => recordOf(db, task.id).project === project && !preparations.runIn(task.id));
  }

  /** A set-up that is under way is for the folders as they were, and is stopped. */
  async #membersAtRest(id: string): Promise<Task[]> {
    const { preparations } = this.#tasks;
    preparations.checkOrdinary(id);
    await this.#tasks.drafts.drop();
    await preparations.stop(recordOf(this.#context.db, id).project, "The project's folders were changed.");
    return this.#membersWith(id);
  }

  /**
   * Makes one change to the folders of all members while none of them is syncing. They move to the project of their new
   * folders, and take its rules along. The old project keeps them too.
   */
  async #change(members: readonly Task[], change: () => void): Promise<void> {
    const { db, gate } = this.#context;
    const [{ id }] = members as [Task];
    const commit = async (): Promise<void> => {
      gate.changePolicy(() => {
        const before = recordOf(db, id).project;
        const hadFolders = listTaskFolders(db, id).length > 0;
        change();
        const project = projectFor(db, listTaskFolders(db, id));
        // Tasks that are there already never gain a permission by being joined.
        const alone = !db.get('SELECT 1 FROM tasks WHERE project = ? AND trash IS NULL', project) && hadFolders;
        const rules = gate.rules
          .list()
          .filter((rule) => rule.scope === 'project' && rule.project === before && (alone || rule.effect !== 'allow'));
        for (const member of members) db.run('UPDATE tasks SET project = ? WHERE id = ?', project, member.id);
        for (const rule of rules) gate.rules.add({ ...rule, task: id }, GATE);
        this.#context.servers.registry.follow(before, project, alone);
        this.#tasks.preparations.follow(before, project, listTaskFolders(db, id), alone);
        db.emit({ type: 'rules/updated' });
      });
      for (const member of members) member.publish();
      await Promise.all(members.map((member) => member.workspace.reload()));
    };
    // Every caller takes the tasks in the same order, so two cannot wait for each other.
    await members.reduce((inner, member) => () => member.workspace.exclusive(inner), commit)();
  }
}
