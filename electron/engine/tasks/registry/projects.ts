import { sep } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { ISOLATIONS } from '../../../protocol/isolation.ts';
import { confirmationRequired, type ImpactPreview } from '../../../protocol/maintenance.ts';
import type { Params } from '../../../protocol/methods.ts';
import { TRASH_DAYS, type TrashEntry } from '../../../protocol/trash.ts';
import { withdrawOutdatedProposals } from '../../agent/memory/proposals.ts';
import { nameFolder } from '../../folders/connect.ts';
import { loadCopies } from '../../folders/copy.ts';
import { CollectionError } from '../../folders/guest-sync.ts';
import { HostFolder } from '../../folders/host/folder.ts';
import { saveOverride } from '../../folders/host/withholding/overrides.ts';
import { checkFoldersFit } from '../../folders/space/fit.ts';
import { readGuestRoom } from '../../folders/space/room.ts';
import { recordCopySeen } from '../../folders/templates/seen-files.ts';
import { GATE_ACTOR } from '../../gate/gate.ts';
import { findMachineName } from '../../sandbox/container/placement.ts';
import { getSandboxSelector } from '../../sandbox/layout.ts';
import { copyContainerSettings } from '../../store/tables/container-settings.ts';
import { insertCopy, listTaskFolders, listTrashedCopies, reassignCopy } from '../../store/tables/copies.ts';
import { copyNotes } from '../../store/tables/memory.ts';
import { findOrCreateProject } from '../../store/tables/projects.ts';
import { addRemovedCopy } from '../../store/tables/removed-copies.ts';
import { addHolder, getTask, listProjectTasks, updateTask } from '../../store/tables/tasks.ts';
import { addToTrash, deleteTrashEntry } from '../../store/tables/trash.ts';
import { listLosses } from '../operations/losses.ts';
import { checkCanChangeProject } from '../operations/sign-in-guards.ts';
import { findUnsavedWork } from '../operations/unsaved-work.ts';
import type { Services } from '../services.ts';
import type { Task } from '../task.ts';
import type { TaskRegistry } from './registry.ts';

const PAUSED_FOR_REMOVAL = 'The sandbox was paused so that a folder could be removed.';
const ON_REMOVAL = `The trash keeps changes for ${TRASH_DAYS} days at most, and what is only in the sandbox goes for good`;

/** It is called in the transaction that removes the folder. `project` has the paths that the project had until then. */
type FolderRemovalListener = (path: string, project: readonly string[]) => void;

/** Changes which folders a project has, and what of them goes in. */
export class Projects {
  readonly #services: Services;
  readonly #tasks: TaskRegistry;
  readonly #onFolderRemoved: FolderRemovalListener;

  constructor(services: Services, tasks: TaskRegistry, onFolderRemoved: FolderRemovalListener) {
    this.#services = services;
    this.#tasks = tasks;
    this.#onFolderRemoved = onFolderRemoved;
  }

  async addFolder({ task, path, readOnly, yes }: Params<'folder/add'>): Promise<void> {
    const { db } = this.#services;
    const real = await this.#tasks.admitFolder(path);
    if (!yes) this.#checkStaysHere(task, real);
    await this.checkFolderFits(task, real);
    const members = await this.#prepareMembers(task);
    await this.#changeFolders(members, () => {
      for (const { id } of members) insertCopy(db, id, nameFolder(real, readOnly ?? false, listTaskFolders(db, id)));
    });
  }

  /** Throws unless a further folder fits into the sandbox of each task of the project. */
  async checkFolderFits(task: string, real: string): Promise<void> {
    const { db } = this.#services;
    for (const { id, machine, disk } of this.#listMembers(task)) {
      const guestRoom = machine.sandbox && (await readGuestRoom(machine.sandbox));
      await checkFoldersFit(db, [new HostFolder(real)], {
        isolation: getTask(db, id).isolation,
        guestRoom,
        isNewSandbox: !disk.exists,
      });
    }
  }

  async removeFolder({ task, name, yes }: Params<'folder/remove'>): Promise<void> {
    const { db } = this.#services;
    this.#tasks.setupScripts.checkOrdinaryTask(task);
    const folder = listTaskFolders(db, task).find((each) => each.name === name || each.path === name);
    if (!folder) throw new Failure('not_found', `This task has no folder "${name}".`);
    checkCanChangeProject(db, this.#listMembers(task));
    const impact: ImpactPreview = [];
    for (const member of this.#listMembers(task)) {
      // What is collected now goes to the trash, and the rest is wiped with the copy.
      await member.reviewer.refresh();
      if (yes) continue;
      const copies = member.workspace.copies.filter((copy) => copy.folder.path === folder.path);
      const heading = `The task "${member.view().title || member.id}" has work in ${folder.name} that is nowhere else. ${ON_REMOVAL}`;
      const items = listLosses('removeFolder', await findUnsavedWork(member, copies));
      if (items.length > 0) impact.push({ heading, items });
    }
    if (impact.length > 0) throw confirmationRequired(impact);
    const members = await this.#prepareMembers(task);
    const remove = async (): Promise<void> => {
      await this.#changeFolders(members, () => {
        this.#onFolderRemoved(
          folder.path,
          listTaskFolders(db, task).map(({ path }) => path),
        );
        for (const { id } of members) this.#moveToTrash(id, folder.path);
      });
      for (const { workspace, disk } of members) workspace.image.dropRemovedFolders(disk.directory, workspace.copies);
    };
    // A drive cannot be taken from a running machine, and root could go on reading the folder from it.
    // A virtual machine that is not ready may be about to get one.
    const withDrive = members.filter(({ id, workspace, disk, machine }) =>
      machine.status.state === 'ready'
        ? workspace.image.hasFolder(disk.directory, folder.path)
        : ISOLATIONS[getTask(db, id).isolation].hasOwnKernel,
    );
    await withDrive.reduce(
      (inner, { machine }) =>
        () =>
          machine.whileOff('suspend', PAUSED_FOR_REMOVAL, inner),
      remove,
    )();
    this.#services.folders.cleanSoon();
  }

  /** Connects a removed folder again. Each task of the project that had it gets its changes and its undo back. */
  async restoreFolder({ id: entry, task }: TrashEntry, yes: boolean): Promise<void> {
    const { db } = this.#services;
    const folder = listTrashedCopies(db, task).find((copy) => copy.entry === entry)?.folder;
    if (!folder) throw new Failure('not_found', `The trash has no ${entry}.`);
    if ((await this.#tasks.admitFolder(folder.path)) !== folder.path)
      throw new Failure('folder_missing', `${folder.path} now leads to another folder. Put the first one back.`);
    if (!yes) this.#checkStaysHere(task, folder.path);
    const members = await this.#prepareMembers(task);
    await this.#changeFolders(members, () => {
      for (const { id } of members) {
        const named = nameFolder(folder.path, folder.readOnly, listTaskFolders(db, id));
        const trashed = listTrashedCopies(db, id).filter((copy) => copy.folder.path === folder.path);
        const own = trashed.find((copy) => copy.entry === entry) ?? trashed[0];
        if (own) {
          reassignCopy(db, own.id, id, named.name);
          deleteTrashEntry(db, own.entry);
        } else insertCopy(db, id, named);
      }
    });
  }

  async setOverride({ path, entry, choice }: Params<'folder/override'>): Promise<void> {
    const { db } = this.#services;
    const real = await this.#tasks.resolveFolder(path);
    await saveOverride(db, new HostFolder(real), { connected: path, entry, choice });
    // What is now kept out must leave running sandboxes at once. The others are synced when they start.
    const overlaps = (other: string): boolean =>
      (other + sep).startsWith(real + sep) || (real + sep).startsWith(other + sep);
    const running = this.#tasks
      .all()
      .filter(
        (task) =>
          task.machine.status.state !== 'off' && task.workspace.copies.some(({ folder }) => overlaps(folder.path)),
      );
    // One task's trouble must not leave the file in another's sandbox.
    const syncs = await Promise.allSettled(
      running.map(async ({ workspace }) => {
        const failures = await workspace.withLock(() => workspace.syncUnderLock({ host: 'all', collect: false }));
        // A folder that does not fit has no copy to take the path out of. The user may be keeping its parts out in turn.
        for (const failure of failures.values())
          if (!failure.oversize && !(failure instanceof CollectionError)) throw failure;
      }),
    );
    for (const sync of syncs) if (sync.status === 'rejected') throw sync.reason;
  }

  /** The folder's copy is wiped from the sandbox. Its changes and its undo data stay on the host, in the trash. */
  #moveToTrash(task: string, path: string): void {
    const { db, folders } = this.#services;
    for (const copy of loadCopies(folders.stores, task).filter(({ folder }) => folder.path === path)) {
      addRemovedCopy(db, task, copy.folder.name);
      recordCopySeen(copy);
      copy.forgetSandbox();
      const holder = addHolder(db, addToTrash(db, task, 'folder', `The folder ${path}`));
      reassignCopy(db, copy.id, holder, copy.folder.name);
    }
  }

  /** A machine was chosen for the project's present folders, so a further one goes there only if the user agrees. */
  #checkStaysHere(task: string, path: string): void {
    const { db } = this.#services;
    const members = this.#listMembers(task).map(({ id }) => getSandboxSelector(db, id));
    const selectors = [...members, { project: getTask(db, task).project }];
    const items = [...new Set(selectors.flatMap((selector) => findMachineName(db, selector) ?? []))];
    if (items.length === 0) return;
    const heading = `This project's containers get a copy of ${path}, which the owner of their machine can read, and they run on`;
    throw confirmationRequired([{ heading, items }]);
  }

  /** The tasks of this task's project. Tasks with no folder have nothing in common, so such a task stands alone. */
  #listMembers(id: string): Task[] {
    const { db } = this.#services;
    const { project } = getTask(db, id);
    if (listTaskFolders(db, id).length === 0) return [this.#tasks.get(id)];
    const { setupScripts } = this.#tasks;
    return this.#tasks
      .all()
      .filter((task) => getTask(db, task.id).project === project && !setupScripts.findRun(task.id));
  }

  /** Lists the members, after it has dropped the draft and stopped the set-up run, which are for the old folders. */
  async #prepareMembers(id: string): Promise<Task[]> {
    const { setupScripts } = this.#tasks;
    setupScripts.checkOrdinaryTask(id);
    // A collection also reports a sign-in that is new.
    for (const { workspace, reviewer } of this.#listMembers(id)) if (workspace.hasUncollected) await reviewer.refresh();
    checkCanChangeProject(this.#services.db, this.#listMembers(id));
    await this.#tasks.drafts.drop();
    await setupScripts.stop(getTask(this.#services.db, id).project, "The project's folders were changed.");
    return this.#listMembers(id);
  }

  /**
   * Makes one change to the folders of all members while none of them is syncing. They move to the project of their new
   * folders, and take its rules along. The old project keeps them too.
   */
  async #changeFolders(members: readonly Task[], change: () => void): Promise<void> {
    const { db, gate } = this.#services;
    const [{ id }] = members as [Task];
    const commit = async (): Promise<void> => {
      gate.changePolicy(() => {
        checkCanChangeProject(db, members);
        const before = getTask(db, id).project;
        const hadFolders = listTaskFolders(db, id).length > 0;
        change();
        const project = findOrCreateProject(db, listTaskFolders(db, id));
        // Allow rules come along only to an empty project, so that no task gains a permission because others joined it.
        const hasNoOtherTask = listProjectTasks(db, project).length === 0 && hadFolders;
        const rules = gate.rules
          .list()
          .filter(
            (rule) =>
              rule.scope === 'project' && rule.project === before && (hasNoOtherTask || rule.effect !== 'allow'),
          );
        for (const member of members) updateTask(db, member.id, { project });
        for (const { effect, kind, pattern, scope, origin } of rules)
          gate.rules.add({ effect, kind, pattern, scope, origin, task: id }, GATE_ACTOR);
        this.#services.servers.registry.followProjectChange(before, project, hasNoOtherTask);
        this.#tasks.setupScripts.followTasks(before, project, listTaskFolders(db, id), hasNoOtherTask);
        if (hasNoOtherTask && listTaskFolders(db, id).length > 0) {
          copyNotes(db, before, project);
          copyContainerSettings(db, before, project);
        }
        withdrawOutdatedProposals(this.#services);
        db.emit({ type: 'rules/updated' });
      });
      for (const member of members) member.publish();
      await Promise.all(members.map((member) => member.workspace.reloadCopies()));
    };
    // This holds every member's lock. All callers take the locks in the same order, so two cannot deadlock.
    await members.reduce((inner, member) => () => member.workspace.withLock(inner), commit)();
  }
}
