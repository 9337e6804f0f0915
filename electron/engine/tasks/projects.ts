import { Failure } from '../../protocol/failure.ts';
import type { Params } from '../../protocol/methods.ts';
import { checkFolder, nameFolder } from '../folders/connect.ts';
import { foldersOf, insertCopy } from '../folders/copy.ts';
import { isValidPath } from '../folders/names.ts';
import { GATE } from '../gate/gate.ts';
import type { Context } from './context.ts';
import { checkNothingIsLost } from './loss.ts';
import { projectFor, recordOf } from './records.ts';
import type { Task } from './task.ts';
import type { Tasks } from './tasks.ts';

/** Changes which folders a project has, and what of them goes in. */
export class Projects {
  readonly #context: Context;
  readonly #tasks: Tasks;

  constructor(context: Context, tasks: Tasks) {
    this.#context = context;
    this.#tasks = tasks;
  }

  async addFolder({ task, path, readOnly }: Params<'folder/add'>): Promise<void> {
    const { db } = this.#context;
    const real = await this.#tasks.admitFolder(path);
    const members = await this.#membersAtRest(task);
    await this.#change(members, () => {
      for (const { id } of members) insertCopy(db, id, nameFolder(real, readOnly ?? false, foldersOf(db, id)));
    });
  }

  async removeFolder({ task, name, yes }: Params<'folder/remove'>): Promise<void> {
    const { db } = this.#context;
    this.#tasks.preparations.checkOrdinary(task);
    const folder = foldersOf(db, task).find((each) => each.name === name || each.path === name);
    if (!folder) throw new Failure('not_found', `This task has no folder "${name}".`);
    for (const member of yes ? [] : this.#membersWith(task)) {
      const copies = member.workspace.copies.filter((copy) => copy.folder.path === folder.path);
      await checkNothingIsLost(member, copies, `Removing ${folder.name} loses that for good, along with its undo.`);
    }
    const members = await this.#membersAtRest(task);
    await this.#change(members, () => {
      for (const { id } of members) {
        db.run(
          'INSERT OR IGNORE INTO removed_copies SELECT task, name FROM copies WHERE task = ? AND path = ?',
          id,
          folder.path,
        );
        db.run('DELETE FROM copies WHERE task = ? AND path = ?', id, folder.path);
      }
    });
    this.#context.folders.cleanSoon();
  }

  async override({ path, entry, choice }: Params<'folder/override'>): Promise<void> {
    const { db } = this.#context;
    const real = await checkFolder(path, this.#tasks.own);
    const relative = entry.replace(/^\.\/|\/$/g, '');
    if (!isValidPath(relative)) throw new Failure('usage', `"${entry}" is not a path inside the folder.`);
    if (choice === 'default') db.run('DELETE FROM overrides WHERE folder = ? AND path = ?', real, relative);
    else db.run('INSERT OR REPLACE INTO overrides VALUES (?, ?, ?)', real, relative, choice);
    // What is now kept out must leave running sandboxes at once. The others are put right as they start.
    const running = this.#tasks
      .all()
      .filter(
        (task) =>
          task.machine.status.state !== 'off' && task.workspace.copies.some((copy) => copy.folder.path === real),
      );
    await Promise.all(running.map((task) => task.workspace.sync({ host: 'all', collect: false })));
  }

  /** Tasks with no folder have nothing in common, so such a task stands alone. */
  #membersWith(id: string): Task[] {
    const { db } = this.#context;
    const { project } = recordOf(db, id);
    if (foldersOf(db, id).length === 0) return [this.#tasks.get(id)];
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
        const hadFolders = foldersOf(db, id).length > 0;
        change();
        const project = projectFor(db, foldersOf(db, id));
        // Tasks that are there already never gain a permission by being joined.
        const alone = !db.get('SELECT 1 FROM tasks WHERE project = ?', project) && hadFolders;
        const rules = gate.rules
          .list()
          .filter((rule) => rule.scope === 'project' && rule.project === before && (alone || rule.effect !== 'allow'));
        for (const member of members) db.run('UPDATE tasks SET project = ? WHERE id = ?', project, member.id);
        for (const rule of rules) gate.rules.add({ ...rule, task: id }, GATE);
        this.#context.servers.registry.follow(before, project, alone);
        this.#tasks.preparations.follow(before, project, foldersOf(db, id), alone);
        db.emit({ type: 'rules/updated' });
      });
      for (const member of members) member.publish();
      await Promise.all(members.map((member) => member.workspace.reload()));
    };
    // Every caller takes the tasks in the same order, so two cannot wait for each other.
    await members.reduce((inner, member) => () => member.workspace.exclusive(inner), commit)();
  }
}
