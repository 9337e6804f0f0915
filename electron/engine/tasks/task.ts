import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../protocol/failure.ts';
import type { Result } from '../../protocol/methods.ts';
import type { Task as TaskView } from '../../protocol/task.ts';
import { foldersOf } from '../folders/copy.ts';
import { rewindHead } from '../folders/git/heads.ts';
import { checkpointsOf, rewindCopy } from '../folders/history.ts';
import { nameIn } from '../folders/review.ts';
import { Workspace } from '../folders/workspace.ts';
import { Egress } from '../network/egress.ts';
import type { GuestProcess, TerminalSize } from '../sandbox/sandbox.ts';
import { Applies } from './applies.ts';
import type { Context } from './context.ts';
import { checkNothingIsLost } from './loss.ts';
import { Machine } from './machine.ts';
import { recordOf, settingOf } from './records.ts';
import { Reviewer } from './review.ts';
import { Turns } from './turns.ts';
import { Visits } from './visits.ts';

const COLLECT_INTERVAL_MS = 2000;

/** The parts of one task, wired together. */
export class Task {
  readonly id: string;
  readonly workspace: Workspace;
  readonly egress: Egress;
  readonly machine: Machine;
  readonly applies: Applies;
  readonly reviewer: Reviewer;
  readonly turns: Turns;
  readonly visits: Visits;
  readonly #context: Context;
  #processes = 0;
  #collecting = false;
  #published = '';
  #removed = false;

  constructor(id: string, context: Context, running: Set<Machine>) {
    const { db, chat, folders, backend, idleMs } = context;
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
      },
    });
    this.egress = new Egress({ ...context, task: id, onWaiting: publish });
    const { workspace, egress } = this;
    const isWanted = (): boolean => !this.#removed && (this.turns.state === 'running' || egress.isHeld);
    this.machine = new Machine({
      egress,
      backend,
      directory: this.#directory,
      idleMs,
      workspace,
      running,
      isWanted,
      onStatus: publish,
      onNotice,
    });
    this.applies = new Applies(context, workspace, () => recordOf(db, id).turn === null);
    this.reviewer = new Reviewer(context, workspace, this.machine, this.applies);
    this.visits = new Visits(context, this);
    this.turns = new Turns(id, context, {
      workspace,
      egress,
      machine: this.machine,
      applies: this.applies,
      onState: publish,
    });
  }

  get #directory(): string {
    return join(this.#context.disks, this.id);
  }

  view(): TaskView {
    const { db } = this.#context;
    const { turn: _turn, error, ...record } = recordOf(db, this.id);
    return {
      ...record,
      folders: foldersOf(db, this.id),
      state: this.visits.stateWith(this.turns.state),
      error: error ? JSON.parse(error) : null,
      sandbox: this.machine.status,
    };
  }

  /** Tells clients, if anything that they see of the task is different. */
  publish(): void {
    if (this.#removed) return;
    // Every action's end comes by here, and may have left something running.
    void this.#collectNowAndThen();
    const task = this.view();
    if (JSON.stringify(task) === this.#published) return;
    this.#published = JSON.stringify(task);
    this.#context.db.emit({ type: 'task/updated', task });
  }

  /** The user's own process. Its `exit` settles only once its changes have been collected. */
  async open(argv: readonly string[] | undefined, terminal: TerminalSize | undefined): Promise<GuestProcess> {
    const awake = this.machine.hold();
    let working: Disposable | undefined;
    try {
      const wasReady = this.machine.status.state === 'ready';
      const sandbox = await this.machine.ensure();
      await this.workspace.sync({ host: wasReady ? 'all' : 'hints', collect: wasReady });
      working = this.workspace.working();
      const process = await sandbox.spawn(argv ?? ['bash'], settingOf(this.#context.db, this.id).cwd, terminal);
      this.#processes++;
      void this.#collectNowAndThen();
      const exit = process.exit.finally(async () => {
        this.#processes--;
        working?.[Symbol.dispose]();
        await this.#collect();
        void this.#collectNowAndThen();
        awake[Symbol.dispose]();
      });
      return { ...process, exit };
    } catch (error) {
      working?.[Symbol.dispose]();
      awake[Symbol.dispose]();
      throw error;
    }
  }

  async rewind(number: number): Promise<Result<'checkpoint/rewind'>> {
    const { db, gate } = this.#context;
    const checkpoint = checkpointsOf(db, this.id).find((each) => each.number === number);
    if (!checkpoint)
      throw new Failure('not_found', `There is no checkpoint ${number}. "guesthouse checkpoints" lists them.`);
    await this.visits.stop();
    await this.turns.stop();
    if (this.workspace.hasUncollected) await this.machine.ensure();
    return this.workspace.exclusive(async () => {
      const { copies } = this.workspace;
      await this.workspace.bringUpToDate({ host: 'all', collect: true });
      if (recordOf(db, this.id).turn !== null)
        throw new Failure('usage', 'A new turn has begun. Stop it, then rewind.');
      const result: Result<'checkpoint/rewind'> = { restored: [], held: [] };
      db.transaction(() => {
        for (const copy of copies) {
          rewindHead(copy, number);
          const { restored, held } = rewindCopy(copy, number);
          for (const path of restored) result.restored.push(nameIn(copies, copy, path));
          for (const { path, reason } of held) result.held.push({ path: nameIn(copies, copy, path), reason });
        }
        for (const action of gate.actions.open(this.id)) gate.abandon(action, 'superseded', 'The task was rewound.');
        // Applies stay in the chat, since the real folder stays as they left it.
        db.run("DELETE FROM actions WHERE task = ? AND position > ? AND kind != 'apply'", this.id, checkpoint.position);
        db.run('DELETE FROM messages WHERE task = ? AND position > ?', this.id, checkpoint.position);
        db.run('DELETE FROM checkpoints WHERE task = ? AND number > ?', this.id, number);
        db.run('UPDATE tasks SET error = NULL WHERE id = ?', this.id);
        db.emit({ type: 'task/rewound', task: this.id });
      });
      this.publish();
      await this.workspace.bringUpToDate({ host: 'none', collect: false });
      this.applies.offer();
      return result;
    });
  }

  async remove(yes: boolean): Promise<void> {
    const { db, gate, folders } = this.#context;
    await this.#context.servers.rest(this.id);
    if (!yes)
      await checkNothingIsLost(
        this,
        this.workspace.copies,
        'Removing it loses that for good, along with its chat and its undo.',
      );
    await this.visits.close('the task was removed');
    await this.turns.stop();
    await this.turns.suspend();
    await this.machine.stop(false);
    await this.workspace.exclusive(async () => {
      db.transaction(() => {
        for (const action of gate.actions.open(this.id)) gate.abandon(action, 'cancelled', 'The task was removed.');
        db.run('DELETE FROM tasks WHERE id = ?', this.id);
        this.#removed = true;
        db.emit({ type: 'task/removed', task: this.id });
        db.emit({ type: 'rules/updated' });
      });
      await this.workspace.reload();
    });
    await rm(this.#directory, { recursive: true, force: true });
    folders.cleanSoon();
  }

  /** A failure here shows again, with its reason, in the next listing. */
  async #collect(): Promise<void> {
    await this.workspace.sync({ host: 'none', collect: true }).catch(() => {});
  }

  async #collectNowAndThen(): Promise<void> {
    const isNeeded = (): boolean => !this.#removed && (this.#processes > 0 || this.workspace.hasBackgroundWork);
    if (this.#collecting) return;
    this.#collecting = true;
    // On a large folder it rests four times as long as it works.
    for (let rest = COLLECT_INTERVAL_MS; isNeeded(); ) {
      await sleep(rest, undefined, { ref: false });
      if (!isNeeded()) break;
      const started = Date.now();
      await this.#collect();
      rest = Math.max(COLLECT_INTERVAL_MS, 4 * (Date.now() - started));
    }
    this.#collecting = false;
  }
}
