import { join } from 'node:path';
import { Failure } from '../../protocol/failure.ts';
import type { Result } from '../../protocol/methods.ts';
import type { Isolation, Task as TaskView } from '../../protocol/task.ts';
import { TRASH_DAYS } from '../../protocol/trash.ts';
import { Handovers } from '../agent/handovers.ts';
import { endDelegations, isDelegating } from '../agent/pause.ts';
import { Workspace } from '../folders/workspace.ts';
import { GATE } from '../gate/gate.ts';
import { Egress } from '../network/egress.ts';
import { isolationOf } from '../sandbox/layout.ts';
import type { GuestProcess } from '../sandbox/sandbox.ts';
import { listTaskFolders } from '../store/tables/copies.ts';
import { addToTrash } from '../store/tables/trash.ts';
import { Activity } from './processes/processes.ts';
import { Applies } from './changes/applier.ts';
import { openBench } from './session/tool-context.ts';
import { Branches } from './changes/branches.ts';
import type { Services } from './services.ts';
import { deleteDirectory, FILES_DIRECTORY } from './machine/directory.ts';
import { checkNothingIsLost, holdingsOf } from './operations/unsaved-work.ts';
import { Machine } from './machine/machine.ts';
import type { Preparations } from './templates/setup-scripts.ts';
import { hasTask, recordOf } from './policy.ts';
import { Reviewer } from './changes/reviewer.ts';
import { moveToCheckpoint, routeOf } from './operations/rewind.ts';
import { Turns } from './session/turns.ts';
import { Footing } from './machine/disk.ts';
import { Visits } from './session/external-calls.ts';

/** The parts of one task, wired together. */
export class Task {
  readonly id: string;
  readonly workspace: Workspace;
  readonly egress: Egress;
  readonly footing: Footing;
  readonly machine: Machine;
  readonly activity: Activity;
  readonly applies: Applies;
  readonly branches: Branches;
  readonly reviewer: Reviewer;
  readonly turns: Turns;
  readonly handovers: Handovers;
  readonly visits: Visits;
  readonly #context: Services;
  #published = '';
  #removed = false;

  constructor(id: string, context: Services, running: Record<Isolation, Set<Machine>>, preparations: Preparations) {
    const { db, chat, folders, isolations, idleMs } = context;
    this.id = id;
    this.#context = context;
    const onNotice = (text: string): void => chat.addNotice(id, 'notice', text);
    const publish = (): void => this.publish();
    this.workspace = new Workspace(id, folders, {
      onNotice,
      onProgress: (step) => this.machine.showProgress(step),
      onChange: () => {
        if (this.#removed) return;
        this.applies.refreshOffer();
        db.emit({ type: 'changes/updated', task: id });
        publish();
      },
    });
    this.egress = new Egress({ ...context, task: id, onWaiting: publish, onNotice });
    const { workspace, egress } = this;
    const isWanted = (): boolean =>
      !this.#removed && (this.turns.state === 'running' || egress.isHeld || this.activity.isWanted);
    this.footing = new Footing(context, this, preparations);
    this.machine = new Machine({
      task: id,
      log: context.machineLog,
      footing: this.footing,
      egress,
      get backend() {
        return isolations.backendOf(isolationOf(db, id));
      },
      directory: this.#directory,
      idleMs,
      workspace,
      get running() {
        return running[isolationOf(db, id)];
      },
      isWanted,
      onStatus: publish,
      onNotice,
      onGoing: (reason) => this.activity.cutOff(reason),
    });
    this.handovers = new Handovers(db, id, join(this.#directory, FILES_DIRECTORY));
    this.activity = new Activity(id, context, {
      handovers: this.handovers,
      workspace,
      egress,
      machine: this.machine,
      isRemoved: () => this.#removed,
      onChange: publish,
    });
    this.applies = new Applies(context, workspace, () => recordOf(db, id).turn === null);
    this.branches = new Branches(context, workspace);
    this.reviewer = new Reviewer(context, workspace, this.machine, this.applies, this.branches);
    this.visits = new Visits(context, this);
    this.turns = new Turns(id, context, {
      openBench: (signal) => openBench(context, this, 'hints', signal),
      workspace,
      egress,
      machine: this.machine,
      applies: this.applies,
      onState: publish,
    });
  }

  get #directory(): string {
    return join(this.#context.tasksDirectory, this.id);
  }

  view(): TaskView {
    const { db } = this.#context;
    const { turn: _turn, error, ...record } = recordOf(db, this.id);
    return {
      ...record,
      archived: record.archived === 1,
      folders: listTaskFolders(db, this.id),
      state: this.visits.stateWith(this.turns.state),
      error: error ? JSON.parse(error) : null,
      delivered: this.branches.delivered(),
      sandbox: this.machine.status,
      ...this.turns.modelUse,
      terminals: this.activity.terminals.all.map(({ view }) => view),
      jobs: this.activity.jobs.list(),
    };
  }

  /** Tells clients, if anything that they see of the task is different. */
  publish(): void {
    if (this.#removed || this.#context.db.get('SELECT 1 FROM tasks WHERE id = ? AND draft', this.id)) return;
    // Every action's end comes by here, and may have left something running.
    this.activity.review();
    const task = this.view();
    if (JSON.stringify(task) === this.#published) return;
    this.#published = JSON.stringify(task);
    this.#context.db.emit({ type: 'task/updated', task });
  }

  /** The user's own process. Its `exit` settles only once its changes have been collected. */
  async open(argv: readonly string[]): Promise<GuestProcess> {
    const awake = this.machine.hold();
    const release = (): void => awake[Symbol.dispose]();
    try {
      const process = await this.activity.spawn(argv);
      process.exit.then(release, release);
      return process;
    } catch (error) {
      release();
      throw error;
    }
  }

  async rewind(number: number): Promise<Result<'checkpoint/rewind'>> {
    const { db, chat, gate } = this.#context;
    const { fork } = routeOf(db, this.id, number);
    await this.visits.stop();
    await this.turns.stop();
    await this.activity.jobs.rewind(fork.position);
    if (this.workspace.hasUncollected) await this.machine.ensure();
    return this.workspace.exclusive(async () => {
      await this.workspace.bringUpToDate({ host: 'all', collect: true });
      if (recordOf(db, this.id).turn !== null)
        throw new Failure('usage', 'A new turn has begun. Stop it, then rewind.');
      await endDelegations(gate, chat, this.id);
      const result = db.transaction(() => {
        for (const action of gate.actions.open(this.id)) gate.abandon(action, 'superseded', 'The task was rewound.');
        const moved = moveToCheckpoint(db, this.id, this.workspace.copies, number);
        gate.grants.endRewound(this.id, GATE);
        db.run('UPDATE tasks SET error = NULL, outcome = NULL WHERE id = ?', this.id);
        db.emit({ type: 'task/rewound', task: this.id });
        return moved;
      });
      this.publish();
      if (this.machine.sandbox) await this.handovers.deliver(this.machine.sandbox).catch(() => {});
      await this.workspace.bringUpToDate({ host: 'none', collect: false });
      this.applies.offer();
      return result;
    });
  }

  /** Moves it to the trash. */
  async remove(yes: boolean): Promise<void> {
    const { db, gate, servers } = this.#context;
    await servers.rest(this.id);
    const title = recordOf(db, this.id).title || 'Untitled task';
    if (!yes) {
      await this.reviewer.list(true);
      const heading = `The task "${title}" has work that is nowhere else. The trash keeps it for ${TRASH_DAYS} days at most`;
      checkNothingIsLost('removeTask', await holdingsOf(this), heading);
    }
    await this.#close(true, () => {
      // Nobody could see or revoke them in the trash.
      gate.revokeAllOf(this.id, 'The task was removed.');
      db.run('UPDATE tasks SET trash = ? WHERE id = ?', addToTrash(db, this.id, 'task', title), this.id);
    });
  }

  /** For a task that never was the user's: a draft, or one that ran a set-up script. */
  async delete(): Promise<void> {
    const { db, servers, folders } = this.#context;
    await servers.rest(this.id);
    await this.#close(false, () => db.run('DELETE FROM tasks WHERE id = ?', this.id));
    await deleteDirectory(this.#directory);
    folders.cleanSoon();
  }

  /** Ends all that it does, and runs `remove` in the transaction that takes it out of sight. */
  async #close(collect: boolean, remove: () => void): Promise<void> {
    const { db, gate } = this.#context;
    await this.visits.close('the task was removed');
    await this.turns.stop();
    await this.turns.suspend();
    await this.machine.retire(collect, 'The task was removed.');
    await this.workspace.exclusive(async () => {
      if (!hasTask(db, this.id)) return;
      // An apply that was cut off may have left temporary files in the real folder.
      await this.workspace.recoverWrites().catch(() => {});
      db.transaction(() => {
        // A paused task can still be continued once it has been restored.
        for (const action of gate.actions.open(this.id))
          if (!isDelegating(action)) gate.abandon(action, 'cancelled', 'The task was removed.');
        remove();
        this.#removed = true;
        db.emit({ type: 'task/removed', task: this.id });
        db.emit({ type: 'rules/updated' });
      });
    });
  }
}
