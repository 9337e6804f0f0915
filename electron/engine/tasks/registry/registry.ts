import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { FULL_ACCESS_MODE, hasFullAccess } from '../../../protocol/isolation.ts';
import type { Params } from '../../../protocol/methods.ts';
import type { ModelVariables } from '../../../protocol/models.ts';
import { DEFAULT_MODE } from '../../../protocol/modes.ts';
import type { Folder } from '../../../protocol/task.ts';
import { checkAgentIsolation, chooseAgent } from '../../agent/acp/choice.ts';
import { checkConnectable, nameFolder, type ReservedPaths } from '../../folders/connect.ts';
import { addCheckpoint } from '../../folders/history/checkpoints.ts';
import { HostFolder } from '../../folders/host/folder.ts';
import { checkFoldersFit } from '../../folders/space/fit.ts';
import { estimateFolderSize } from '../../folders/space/measure.ts';
import { GATE_ACTOR } from '../../gate/gate.ts';
import { checkCanPlan, setPlanning } from '../../gate/planning.ts';
import { removeMachineLeftovers } from '../../sandbox/vm/leftovers.ts';
import { newId } from '../../store/database.ts';
import { insertCopy } from '../../store/tables/copies.ts';
import { findOrCreateProject, findProject } from '../../store/tables/projects.ts';
import {
  deleteDrafts,
  findTask,
  getTask,
  hasTaskRow,
  insertTask,
  listTasks,
  listTasksInTurn,
  promoteDraft,
  updateTask,
} from '../../store/tables/tasks.ts';
import { findLeftovers, isTemporary, markTemporary, unmarkTemporary } from '../../store/temporary.ts';
import { deleteDirectory } from '../machine/directory.ts';
import { markUnprovisioned } from '../machine/disk.ts';
import { auditIsolation } from '../operations/isolate.ts';
import { deleteUnseenTask, removeTask } from '../operations/remove.ts';
import type { Caller, Services } from '../services.ts';
import { chooseFirstModel } from '../session/model-choice.ts';
import { type DraftFactory, type RunningMachines, Task, type TaskLookup } from '../task.ts';
import { InstallWatch } from '../templates/install-watch.ts';
import { SetupScripts } from '../templates/setup-scripts.ts';
import { offerTemplate } from '../templates/template-offers.ts';
import { TemplateStore } from '../templates/template-store.ts';
import { Drafts } from './drafts.ts';
import { distrustSandboxRecords } from './replaced-database.ts';
import { Trash } from './trash.ts';

const TRASH_SWEEP_INTERVAL_MS = 60 * 60 * 1000;

/** Creates, finds and removes tasks, and takes all of them through the engine's start and end. */
export class TaskRegistry implements TaskLookup, DraftFactory {
  readonly templates: TemplateStore;
  readonly setupScripts: SetupScripts;
  readonly installs: InstallWatch;
  readonly drafts: Drafts;
  readonly trash: Trash;
  readonly #services: Services;
  /** The app's own folders, which cannot be connected. */
  readonly #ownFolders: ReservedPaths;
  readonly #loaded = new Map<string, Task>();
  readonly #running: RunningMachines = { vm: new Set(), container: new Set(), fence: new Set(), none: new Set() };

  constructor(services: Services, ownFolders: ReservedPaths) {
    this.#services = services;
    this.#ownFolders = ownFolders;
    this.templates = new TemplateStore(services);
    this.setupScripts = new SetupScripts(services, this.templates, this);
    this.installs = new InstallWatch({
      longMs: services.longInstallMs,
      hasFetchedPackages: (id, since) => this.#loaded.get(id)?.hasFetchedPackages(since) ?? false,
      onLongInstall: (id) => offerTemplate(services.db, this.templates, id),
    });
    this.trash = new Trash(services, this);
    this.drafts = new Drafts(services, this);
  }

  /** Takes over from the last engine, however that ended. `isDatabaseReplaced` says that it had another database. */
  recover(variables: ModelVariables, isDatabaseReplaced = false): void {
    const { db, chat, tasksDirectory } = this.#services;
    if (isDatabaseReplaced) distrustSandboxRecords(this.#services);
    chat.dropDrafts();
    this.setupScripts.recover();
    this.templates.recover();
    deleteDrafts(db);
    for (const task of this.all()) {
      removeMachineLeftovers(task.disk.directory);
      task.applier.recover();
      task.files.deleteUnsent();
      task.externalCalls.recover();
      task.turns.recover(variables);
    }
    for (const directory of findLeftovers(tasksDirectory, (name) => hasTaskRow(db, name)))
      deleteDirectory(directory).catch(console.error);
    db.listen((event) => {
      this.installs.observe(event);
      if (event.type === 'task/removed') this.#loaded.delete(event.task);
      if (event.type !== 'action/updated' || !findTask(db, event.action.task)) return;
      const task = this.get(event.action.task);
      // A turn that an earlier engine left waiting goes on with the first decision, whoever or whatever makes it.
      const { kind, state } = event.action;
      if (state !== 'pending' && (kind === 'tool' || (kind === 'network' && task.turns.hostHold.hasAnswer)))
        task.turns.resume();
      task.publish();
    });
    this.trash.sweepSoon();
    setInterval(() => this.trash.sweepSoon(), TRASH_SWEEP_INTERVAL_MS).unref();
  }

  /** The directories of tasks that this database does not know. They may belong to another, so they are never deleted. */
  listUnknownDirectories(): string[] {
    const { db, tasksDirectory } = this.#services;
    return readdirSync(tasksDirectory)
      .filter((name) => /^t_[0-9a-f]+$/.test(name) && !hasTaskRow(db, name))
      .map((name) => join(tasksDirectory, name))
      .filter((directory) => !isTemporary(directory));
  }

  get(id: string): Task {
    let task = this.#loaded.get(id);
    if (!task) {
      task = new Task(getTask(this.#services.db, id).id, this.#services, this.#running, this.setupScripts);
      this.#loaded.set(id, task);
    }
    return task;
  }

  /** Like `get`, but refuses the task of a set-up script. */
  getOrdinary(id: string): Task {
    this.setupScripts.checkOrdinaryTask(id);
    return this.get(id);
  }

  /** Newest first. */
  all(): Task[] {
    return listTasks(this.#services.db).map((id) => this.get(id));
  }

  /** Whether the engine would cut any work off by ending now. */
  get isBusy(): boolean {
    return (
      Object.values(this.#running).some(({ size }) => size > 0) ||
      this.setupScripts.isBusy ||
      [...this.#loaded.values()].some(({ machine }) => machine.isStopping) ||
      // This is asked every second, so it must not read the row of every task.
      listTasksInTurn(this.#services.db).some((id) => this.#loaded.get(id)?.turns.state === 'running')
    );
  }

  resolveFolder(path: string): Promise<string> {
    return checkConnectable(path, this.#ownFolders);
  }

  /** Returns the folders by their real paths, which identify their project. */
  resolveFolders(paths: readonly string[]): Promise<Pick<Folder, 'path'>[]> {
    return Promise.all(paths.map(async (path) => ({ path: await this.resolveFolder(path) })));
  }

  /** Like `resolveFolder`, but also refuses a folder with too many paths. `checkFoldersFit` reuses this walk. */
  async admitFolder(path: string): Promise<string> {
    const real = await this.resolveFolder(path);
    await estimateFolderSize(this.#services.db, new HostFolder(real), { reuse: false });
    return real;
  }

  /** `onSaved` runs in the transaction that saves the task. With it, the draft that the user is typing for is not taken. */
  create(params: Params<'task/create'>, caller: Caller, onSaved?: (id: string) => void): Promise<Task> {
    return this.#create(params, caller, false, onSaved);
  }

  async createDraft(params: Params<'task/create'>): Promise<Task> {
    if (hasFullAccess(params.isolation))
      throw new Failure('usage', 'A task with full access is not made ahead of time.');
    return this.#create(params, { client: GATE_ACTOR, variables: {} }, true);
  }

  async remove(id: string, yes: boolean): Promise<void> {
    if (this.setupScripts.findRun(id)) return deleteUnseenTask(this.#services, this.get(id));
    await removeTask(this.#services, this.get(id), yes);
    await this.trash.afterRemoval();
  }

  /** Kills every sandbox, since one that cannot write hangs, and fails the turns that were using them. */
  async stopForFullDisk(failure: Failure): Promise<void> {
    const running = [...this.#loaded.values()].filter(({ machine }) => machine.status.state !== 'off');
    await Promise.allSettled(
      running.map(({ machine, turns }) => Promise.all([turns.fail(failure), machine.kill(failure.message)])),
    );
  }

  async shutDown(): Promise<void> {
    const shutDownTask = async (task: Task): Promise<void> => {
      await Promise.all([task.externalCalls.close(), task.turns.leaveForNextEngine()]);
      await task.machine.retire('Guesthouse was closed.', { collect: true });
      // This waits for an apply that has begun.
      await task.workspace.withLock(async () => {});
    };
    await Promise.allSettled([this.setupScripts.shutDown(), ...[...this.#loaded.values()].map(shutDownTask)]);
    await this.drafts.drop().catch(() => {});
    // A set-up run or a draft may have made another task meanwhile.
    await Promise.allSettled([...this.#loaded.values()].map(shutDownTask));
  }

  async #create(
    params: Params<'task/create'>,
    caller: Caller,
    draft: boolean,
    onSaved?: (id: string) => void,
  ): Promise<Task> {
    const { db, models, isolations, tasksDirectory } = this.#services;
    const { isolation = 'vm', mode = hasFullAccess(isolation) ? FULL_ACCESS_MODE : DEFAULT_MODE } = params;
    const agent = chooseAgent(db, params);
    checkAgentIsolation(agent, isolation);
    if (params.planning) checkCanPlan(agent);
    const project = findProject(db, await this.resolveFolders(params.folders.map(({ path }) => path)));
    await isolations.assertAvailable(isolation, { project });
    const { model, place } = chooseFirstModel(this.#services, params, caller.variables, agent);
    const warmed = draft || onSaved ? null : await this.drafts.take(params);
    if (warmed) {
      db.transaction(() => {
        promoteDraft(db, warmed.id, mode, model);
        updateTask(db, warmed.id, { agent });
        models.destinations.set(warmed.id, place);
        if (params.planning) setPlanning(this.#services, warmed.id, true, caller.client);
      });
      unmarkTemporary(warmed.disk.directory);
      warmed.publish();
      return warmed;
    }
    const folders: Folder[] = [];
    for (const { path, readOnly } of params.folders)
      folders.push(nameFolder(await this.admitFolder(path), readOnly ?? false, folders));
    await checkFoldersFit(
      db,
      folders.map(({ path }) => new HostFolder(path)),
      { isolation, isNewSandbox: true },
    );
    const id = newId('t');
    if (draft) markTemporary(join(tasksDirectory, id));
    db.transaction(() => {
      insertTask(db, { id, project: findOrCreateProject(db, folders), mode, model, isolation, draft });
      updateTask(db, id, { agent });
      models.destinations.set(id, place);
      if (hasFullAccess(isolation)) auditIsolation(this.#services, id, null, caller.client);
      for (const folder of folders) insertCopy(db, id, folder);
      if (params.planning) setPlanning(this.#services, id, true, caller.client);
      addCheckpoint(db, id, 'Start');
      markUnprovisioned(db, id);
      onSaved?.(id);
    });
    const task = this.get(id);
    task.publish();
    return task;
  }
}
