import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { FULL_ACCESS_MODE } from '../../../protocol/isolation.ts';
import type { Params, Result } from '../../../protocol/methods.ts';
import type { ModelVariables } from '../../../protocol/models.ts';
import { DEFAULT_MODE } from '../../../protocol/modes.ts';
import type { Folder, Isolation } from '../../../protocol/task.ts';
import { addCheckpoint } from '../../folders/checkpoints.ts';
import { checkFolder, nameFolder, type OwnPlaces } from '../../folders/connect.ts';
import { checkSize } from '../../folders/host/count.ts';
import { HostFolder } from '../../folders/host/folder.ts';
import { overridesOf } from '../../folders/host/overrides.ts';
import { isOpen, toPublic } from '../../gate/actions.ts';
import { GATE } from '../../gate/gate.ts';
import { sweepMachine } from '../../sandbox/leftovers.ts';
import { newId } from '../../store/database.ts';
import { insertCopy } from '../../store/tables/copies.ts';
import { isTemporary, leftoversIn, markTemporary, unmarkTemporary } from '../../store/temporary.ts';
import type { Services } from '../services.ts';
import { deleteDirectory } from '../machine/directory.ts';
import { Drafts } from './drafts.ts';
import { recordFullAccess } from '../operations/isolate.ts';
import type { Machine } from '../machine/machine.ts';
import { changeModel, chooseFirstModel } from '../session/model-choice.ts';
import { distrustRecords } from './replaced-database.ts';
import { Preparations } from '../templates/setup-scripts.ts';
import { hasTask, projectFor, recordOf } from '../policy.ts';
import { Task } from '../task.ts';
import { Trash } from './trash.ts';
import { oweMachine } from '../machine/disk.ts';

const TIDY_INTERVAL_MS = 60 * 60 * 1000;

/** Who is asking. */
export interface Caller {
  client: string;
  variables: ModelVariables;
}

/** All tasks. */
export class TaskRegistry {
  readonly own: OwnPlaces;
  readonly preparations: Preparations;
  readonly drafts: Drafts;
  readonly trash: Trash;
  readonly #context: Services;
  readonly #loaded = new Map<string, Task>();
  /** A fence takes none of the memory that virtual machines queue for. */
  readonly #running: Record<Isolation, Set<Machine>> = { vm: new Set(), fence: new Set(), none: new Set() };

  constructor(context: Services, own: OwnPlaces) {
    this.#context = context;
    this.own = own;
    this.preparations = new Preparations(context, this);
    this.trash = new Trash(context, (id) => this.get(id));
    this.drafts = new Drafts(context.db, context.idleMs, {
      create: (wish) => this.create(wish, true),
      admit: (path) => checkFolder(path, own),
    });
  }

  /** Takes over from the last engine, however that ended. `wasReplaced`: that engine had another database. */
  recover(variables: ModelVariables, wasReplaced = false): void {
    const { db, chat, tasksDirectory: disks } = this.#context;
    if (wasReplaced) distrustRecords(this.#context);
    chat.dropDrafts();
    this.preparations.recover();
    db.run('DELETE FROM tasks WHERE draft');
    const tasks = this.all();
    for (const task of tasks) {
      sweepMachine(join(disks, task.id));
      task.applies.recover();
      task.handovers.sweep();
      task.visits.recover();
      task.turns.recover(variables);
    }
    for (const directory of leftoversIn(disks, (name) => this.#isKnown(name)))
      deleteDirectory(directory).catch(console.error);
    db.listen((event) => {
      if (event.type === 'task/removed') this.#loaded.delete(event.task);
      if (event.type !== 'action/updated' || !hasTask(db, event.action.task)) return;
      const task = this.get(event.action.task);
      // A turn that an earlier engine left waiting goes on with the first decision, whoever or whatever makes it.
      if (event.action.kind === 'tool' && event.action.state !== 'pending') task.turns.resume();
      task.publish();
    });
    this.trash.tidySoon();
    setInterval(() => this.trash.tidySoon(), TIDY_INTERVAL_MS).unref();
  }

  /** The directories of tasks that this database does not know. Another may, so they are never deleted. */
  unknownDirectories(): string[] {
    const { tasksDirectory: disks } = this.#context;
    return readdirSync(disks)
      .filter((name) => /^t_[0-9a-f]+$/.test(name) && !this.#isKnown(name))
      .map((name) => join(disks, name))
      .filter((directory) => !isTemporary(directory));
  }

  #isKnown(id: string): boolean {
    return this.#context.db.get('SELECT 1 FROM tasks WHERE id = ?', id) !== undefined;
  }

  get(id: string): Task {
    let task = this.#loaded.get(id);
    if (!task) {
      recordOf(this.#context.db, id);
      task = new Task(id, this.#context, this.#running, this.preparations);
      this.#loaded.set(id, task);
    }
    return task;
  }

  /** Newest first. */
  all(): Task[] {
    return this.#context.db
      .all<{ id: string }>('SELECT id FROM tasks WHERE NOT draft AND trash IS NULL ORDER BY rowid DESC')
      .map(({ id }) => this.get(id));
  }

  /** Whether leaving now would cut anything off. */
  get isBusy(): boolean {
    const isWorking = ({ turns, machine }: Task): boolean => turns.state === 'running' || machine.isLeaving;
    return (
      Object.values(this.#running).some(({ size }) => size > 0) ||
      this.preparations.isBusy ||
      [...this.#loaded.values()].some(isWorking)
    );
  }

  /** The real path of a folder that may be connected, and is not too large. */
  async admitFolder(path: string): Promise<string> {
    const real = await checkFolder(path, this.own);
    await checkSize(new HostFolder(real), overridesOf(this.#context.db, real));
    return real;
  }

  async create(
    params: Params<'task/create'>,
    asDraft = false,
    actor = GATE,
    variables: ModelVariables = {},
  ): Promise<Task> {
    const { db, models, isolations, tasksDirectory: disks } = this.#context;
    const { isolation = 'vm', mode = isolation === 'none' ? FULL_ACCESS_MODE : DEFAULT_MODE } = params;
    if (asDraft && isolation === 'none')
      throw new Failure('usage', 'A task with full access is not made ahead of time.');
    await isolations.check(isolation);
    const { model, place } = chooseFirstModel(this.#context, params, variables);
    const warmed = asDraft ? null : await this.drafts.take(params);
    if (warmed) {
      // A new row number puts it among the newest.
      const sql =
        'UPDATE tasks SET draft = 0, mode = ?, model = ?, created_at = ?, rowid = (SELECT max(rowid) + 1 FROM tasks) WHERE id = ?';
      db.transaction(() => {
        db.run(sql, mode, model, Date.now(), warmed.id);
        models.destinations.set(warmed.id, place);
      });
      unmarkTemporary(join(disks, warmed.id));
      warmed.publish();
      return warmed;
    }
    const folders: Folder[] = [];
    for (const { path, readOnly } of params.folders)
      folders.push(nameFolder(await this.admitFolder(path), readOnly ?? false, folders));
    const id = newId('t');
    if (asDraft) markTemporary(join(disks, id));
    db.transaction(() => {
      const sql = 'INSERT INTO tasks (id, project, mode, model, isolation, created_at) VALUES (?, ?, ?, ?, ?, ?)';
      db.run(sql, id, projectFor(db, folders), mode, model, isolation, Date.now());
      models.destinations.set(id, place);
      if (isolation === 'none') recordFullAccess(this.#context, id, actor);
      if (asDraft) db.run('UPDATE tasks SET draft = 1 WHERE id = ?', id);
      for (const folder of folders) insertCopy(db, id, folder);
      addCheckpoint(db, id, 'Start');
      oweMachine(db, id);
    });
    const task = this.get(id);
    task.publish();
    return task;
  }

  configure({ task: id, mode, ...choice }: Params<'task/configure'>, caller: Caller): Task {
    const { db, gate } = this.#context;
    const task = this.get(id);
    const before = recordOf(db, id);
    gate.changePolicy(() => {
      if (Object.values(choice).some((given) => given !== undefined))
        changeModel(this.#context, id, choice, caller.variables);
      task.turns.takeVariables(caller.variables, false);
      db.run('UPDATE tasks SET mode = ? WHERE id = ?', mode ?? before.mode, id);
      if (!mode || mode === before.mode) return;
      gate.audit.append({
        task: id,
        action: null,
        event: 'mode',
        actor: caller.client,
        tool: null,
        detail: { from: before.mode, to: mode },
      });
    });
    task.publish();
    return task;
  }

  async send({ task: id, prompt, attachments }: Params<'task/send'>, caller: Caller): Promise<Task> {
    const { db, models } = this.#context;
    const task = this.get(id);
    this.preparations.checkOrdinary(id);
    const attached = attachments?.length ? await task.handovers.attaching(attachments) : null;
    if (!prompt.trim() && !attached) throw new Failure('usage', 'The message is empty.');
    db.run('UPDATE tasks SET model = coalesce(model, ?), archived = 0 WHERE id = ?', models.preferred, id);
    task.turns.takeVariables(caller.variables, true);
    const text = prompt.trim() ? prompt.toWellFormed() : `Attached: ${attached?.names.join(', ')}`;
    task.turns.send(text, attached ? `${text}\n\n${attached.note}` : text, attached?.save);
    return task;
  }

  async continue(id: string, caller: Caller): Promise<Task> {
    const { db, models } = this.#context;
    const task = this.get(id);
    const { model } = recordOf(db, id);
    // The task stays paused if this fails. A turn that failed instead would end its subagents.
    if (model && task.turns.state === 'paused') await models.checkAccess(id, model, caller.variables);
    const { state } = task.turns;
    if (state !== 'paused') throw new Failure('usage', `The task is ${state}. Only a paused one can be continued.`);
    db.run('UPDATE tasks SET archived = 0 WHERE id = ?', id);
    task.turns.takeVariables(caller.variables, true);
    task.turns.continue();
    return task;
  }

  async decide(decision: Params<'approval/decide'>, caller: Caller): Promise<Result<'approval/decide'>> {
    const { gate, chat } = this.#context;
    const seen = gate.actions.get(decision.id);
    const task = this.get(seen.task);
    if (isOpen(seen.state)) task.turns.takeVariables(caller.variables, false);
    if (seen.kind !== 'apply') {
      const { action, rules } = gate.decide(decision, caller.client);
      return { action: toPublic(action), rules, apply: null };
    }
    const { action, result } = await task.applies.decide(decision, caller.client);
    if (action.state === 'rejected' && !task.visits.takesRejection(action.reason)) {
      const told = 'The user did not apply your changes. They are still in your copy.';
      if (action.reason) task.turns.send(action.reason, `[Guesthouse] ${told} Their reason: ${action.reason}`);
      else chat.addNotice(task.id, 'notice', '', told);
    }
    return { action: toPublic(action), rules: [], apply: result };
  }

  async remove(id: string, yes: boolean): Promise<void> {
    if (this.preparations.runIn(id)) return this.get(id).delete();
    await this.get(id).remove(yes);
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
    const leave = async (task: Task): Promise<void> => {
      await Promise.all([task.visits.close(), task.turns.suspend()]);
      await task.machine.retire(true, 'Guesthouse was closed.');
      // An apply that has begun is let finish.
      await task.workspace.exclusive(async () => {});
    };
    await Promise.allSettled([this.preparations.shutDown(), ...[...this.#loaded.values()].map(leave)]);
    await this.drafts.drop().catch(() => {});
    // A preparation or a draft may have made a task meanwhile.
    await Promise.allSettled([...this.#loaded.values()].map(leave));
  }
}
